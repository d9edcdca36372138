"""Continuations from a vLLM server."""

import numpy as np

from biasfix.lm.generate.joining import Joiner
from biasfix.models.sampling import Frontier, Search
from biasfix.models.vllm.stepper import SelfDebiasStepper


class ServedSteps:
    def __init__(self, stepper: SelfDebiasStepper, join: Joiner, stops: set[int], search: Search) -> None:
        self._stepper, self._join, self._stops, self._search = stepper, join, stops, search

    def __call__(self, prompts: list[list[int]], seeds: list[int]) -> list[list[int]]:
        groups = [[prompt, *self._join(prompt)] for prompt in prompts]
        frontiers = [Frontier(self._search, self._stops, np.random.default_rng(seed)) for seed in seeds]
        while asked := [
            [prompt + tokens for prompt in group]
            for group, frontier in zip(groups, frontiers, strict=True)
            for _, tokens in frontier.open
        ]:
            steps = (debiased for _, debiased in self._stepper(asked))
            for frontier in frontiers:
                if frontier.open:
                    frontier.advance([next(steps) for _ in frontier.open])
        return [frontier.best for frontier in frontiers]
