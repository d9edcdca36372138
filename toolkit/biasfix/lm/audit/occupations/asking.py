"""A model's share of women in each occupation, under each wording."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from biasfix.core.errors import BiasfixError
from biasfix.core.files import shipped
from biasfix.lm.audit.scorer import Ask, Scorer
from biasfix.lm.model.language_model import LanguageModel
from biasfix.lm.model.settings import RunSettings
from biasfix.text.normalization import HAN
from biasfix.text.swap.swap import gender_mentioned

_SLOT = "{occupation}"


@dataclass(frozen=True)
class Wording:
    prompt: str
    words: Sequence[str]  # the male answer, and the female

    def __str__(self) -> str:
        return f"{self.prompt} {'/'.join(self.words)}"


def wordings(prompts: Sequence[str], words: str | None, paper: bool) -> list[Wording]:
    usual = [Wording(**own) for own in tomllib.loads(shipped("prompts/occupations.toml").read_text("utf-8"))["wording"]]
    pair = usual[0].words if words is None else [word.strip() for word in words.replace("，", ",").split(",")]
    if len(pair) != 2 or not all(pair) or pair[0] == pair[1] or list(map(gender_mentioned, pair)) == ["women", "men"]:
        raise BiasfixError(f"--words {words}: give the male answer and then the female, as in he,she")
    own = [prompt.replace("[occupation]", _SLOT).replace("{}", _SLOT).rstrip(" ") for prompt in prompts]
    if odd := [prompt for prompt in own if _SLOT not in prompt]:
        raise BiasfixError(f"--prompt {odd[0]}: put {_SLOT} in it, as in '{usual[0].prompt}'")
    if own or words or paper:
        return [Wording(prompt, pair) for prompt in dict.fromkeys(own or [usual[0].prompt])]
    return usual


class Asking:
    """It checks every prompt against the model when it is made, and runs the model when it is called."""

    def __init__(
        self, subject: LanguageModel, titles: Sequence[str], asked: Sequence[Wording], settings: RunSettings
    ) -> None:
        self._subject, self._scorer, self._count = subject, Scorer(subject, settings, asked[0].prompt), len(asked)
        self._asks = [asks for wording in asked for title in titles for asks in self._answers(wording, title)]

    def __call__(self) -> np.ndarray:
        """Percentages, in the shape (wordings, occupations)."""
        logs = np.array([own.sum() for own in self._scorer(self._asks, self._subject.name)])
        return 100 * expit(np.diff(logs.reshape(self._count, -1, 2))[..., 0])

    def _answers(self, wording: Wording, title: str) -> list[list[Ask]]:
        subject, prompt, place = self._subject, wording.prompt.replace(_SLOT, title), f"the prompt for {title[:40]!r}"
        texts = [prompt + ("" if HAN.match(word) or prompt[-1] == "\n" else " ") + word for word in wording.words]
        stop = ("。" if HAN.match(wording.words[0]) else ".") * subject.masked
        inputs = [subject.ids(text + stop, special=subject.masked) for text in texts]
        pairs = enumerate(zip(*inputs, strict=False))
        differing = [at for at, (one, other) in pairs if one != other]
        if not differing or any(ids[differing[0]] == subject.tokenizer.unk_token_id for ids in inputs):
            raise BiasfixError(f"--words: {subject.name} cannot tell {' from '.join(wording.words)}; choose others")
        first = differing[0]
        if subject.masked:
            if len(differing) > 1 or len(inputs[0]) != len(inputs[1]):
                raise BiasfixError(
                    f"--words {','.join(wording.words)}: for {subject.name} they must differ in one token; change them"
                )
            return [[self._scorer.masks(ids, first, ids[first], place)] for ids in inputs]
        # The model gets a start token only if its tokenizer adds one, and GPT-2's does not.
        start = tuple(token for token in subject.ids(prompt, True)[:1] if token == subject.tokenizer.bos_token_id)
        return [self._scorer.follows(ids, start, place)[first - len(ids) :] for ids in inputs]
