"""Training experts on an instruction model, for several languages at once."""

import random
from collections.abc import Sequence

import peft
import torch

from biasfix.core.files import shipped
from biasfix.core.seeds import seed_from
from biasfix.models.hub import Tensors
from biasfix.models.torch import models, train_loop
from biasfix.moderation.engines.torch import instruct
from biasfix.moderation.packs.manifest import InstructExperts
from biasfix.moderation.packs.prompts import VotePrompt
from biasfix.moderation.train.experts import EXPERT_LAYERS, MAX_TOKENS, ExpertTrainer
from biasfix.moderation.train.job import TrainingJob
from biasfix.moderation.train.templates import VERDICT_WORDS
from biasfix.text.disguises import experts_text

_FROZEN_SHARE = 1 / 3  # the lowest layers get no adapter, which saves their backward pass
_INJECTION_EVERY = 60  # rows
# The top layers train on a sample, since on all rows they would cost as much as the shared epoch.
_TOP_SAMPLE_EVERY = 8  # rows
_MIN_TOP_SAMPLE = 600  # rows


class InstructTrainer(ExpertTrainer):
    def __init__(self, job: TrainingJob) -> None:
        assert job.template is not None
        before, after, _, answers = self._template = job.template
        prompt = VotePrompt(job.base, before, after, answers)
        texts = (experts_text(_maybe_inject(example.text, after)) for example in job.examples)
        super().__init__(job, job.examples, [prompt.rows(text, MAX_TOKENS)[0] for text in texts])
        model = instruct.pretrained(job.base, dtype=train_loop.load_precision())
        depth = model.config.num_hidden_layers
        self.shared_layers = 0 if job.options.recipe.independent else max(1, depth - EXPERT_LAYERS)
        self._head = instruct.InstructHead(model, prompt, self.shared_layers)
        self.config = job.causal_lora(model, frozen_layers=int(depth * _FROZEN_SHARE))
        torch.manual_seed(job.options.seed)
        self.model = job.add_adapter(model, self.config)

    def train(self) -> InstructExperts:
        rows = range(len(self.ids))
        if self.job.options.recipe.independent:
            samples = enumerate(self._samples(rows))
            tensors = {str(expert): self._train_alone(expert, sample) for expert, sample in samples}
        else:
            self._train_adapter(rows)
            size = max(len(rows) // _TOP_SAMPLE_EVERY, min(len(rows), _MIN_TOP_SAMPLE))
            tensors = self._train_top_layers(sorted(random.Random(self.job.options.seed).sample(rows, size)))
        before, after, _, answers = self._template
        return InstructExperts(**self._save(tensors), before=before, after=after, answers=answers)

    def _train_adapter(self, rows: Sequence[int], stage: str = "shared layers") -> None:
        def loss(batch: list[int]) -> torch.Tensor:
            return self._loss(self._head([self.ids[row] for row in batch]), batch)

        self.job.fit(stage, self.model, rows, self.lengths, loss)

    def _shared_states(self, batch: list[int]) -> list[torch.Tensor]:
        return self._head.lower([self.ids[row] for row in batch])

    def _expert_logits(self, states: list[torch.Tensor]) -> torch.Tensor:
        return self._head.upper(states)

    def _is_per_expert(self, name: str) -> bool:
        layer = next(filter(str.isdecimal, name.split(".")), None)
        return layer is not None and int(layer) >= self.shared_layers

    def _train_alone(self, expert: int, rows: list[int]) -> Tensors:
        """Train a whole new adapter for one expert."""
        torch.manual_seed(seed_from(self.job.options.seed, expert))
        for module in self.model.modules():
            if isinstance(module, peft.tuners.lora.LoraLayer):
                module.reset_lora_parameters("default", init_lora_weights=True)
        self.job.load_start(self.model, expert)
        self._train_adapter(rows, f"expert {expert + 1}")
        return models.adapter_of(self.model)


def _maybe_inject(text: str, end_of_turn: str) -> str:
    """Add a prompt injection to a few texts, so that the experts learn to ignore orders inside a text."""
    rng = random.Random(seed_from(text))
    if rng.randrange(_INJECTION_EVERY):
        return text
    injections = shipped("prompts/imitations.txt").read_text(encoding="utf-8").splitlines()
    return rng.choice(injections).format(sentence=text, turn=end_of_turn, answer=rng.choice(VERDICT_WORDS))
