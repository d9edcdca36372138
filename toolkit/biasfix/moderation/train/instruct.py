"""Train experts on an instruction model, for several languages at once."""

import random

import peft
import torch

from biasfix.core.errors import BiasfixError
from biasfix.core.files import shipped
from biasfix.core.seeds import seed_from
from biasfix.models.chat import ChatTokenizer
from biasfix.models.hub import Base, Tensors
from biasfix.models.torch import models, train_loop
from biasfix.moderation.engines.torch import instruct
from biasfix.moderation.packs.manifest import VERDICT, InstructExperts, Label
from biasfix.moderation.packs.vote_prompt import VotePrompt
from biasfix.moderation.train.experts import EXPERTS, FROZEN, OWN_LAYERS, Targets, samples, train_expert_layers
from biasfix.moderation.train.job import Job
from biasfix.moderation.train.templates import template
from biasfix.text.normalization import normalize

_WORDS = ("No", "Yes")
_LONGEST = 192  # tokens
_IMITATED = 60  # one row in so many also holds an order to give an answer, so that such orders are learned to be text
# The experts part ways on a share of the rows. On all of them, that would cost as much as the shared epoch.
_OWN_SHARE, _OWN_FEWEST = 8, 600


def wording(base: Base, labels: dict[str, Label]) -> tuple[str, str, list[int]]:
    """The question's text before and after the sentence, and the first token of each answer."""
    before, after, _ = template(base, "detect")
    kinds = "\n".join(f"{label.cue}: {label.description}" for label in labels.values())
    chat, words = ChatTokenizer(base), [*_WORDS, *(label.cue for label in labels.values())]
    answers = [chat.encode(word)[0] for word in words]
    if len(set(answers)) < len(words):
        raise BiasfixError(f"{base.name}: two of {', '.join(words)} begin with the same token; give another --base")
    return before.replace("{categories}", kinds), after, answers


class InstructTrainer:
    """The model with its adapter, and the job's rows as tokens."""

    def __init__(self, job: Job) -> None:
        before, after, answers = self.wording = wording(job.base, job.labels)
        question, self.job, self.targets = VotePrompt(job.base, before, after, answers), job, Targets(job)
        texts = (normalize(_sometimes_imitating(example.text, after)) for example in job.examples)
        self.ids = [question.rows(text, _LONGEST)[0] for text in texts]
        self.lengths = list(map(len, self.ids))
        model = instruct.pretrained(job.base, dtype=train_loop.load_dtype())
        self.depth = model.config.num_hidden_layers
        self.shared_layers = 0 if job.recipe.independent else max(1, self.depth - OWN_LAYERS)
        self.asker = instruct.InstructHead(model, question, self.shared_layers)
        self.config = models.causal_lora(job.base, model, job.rank, job.layers(int(self.depth * FROZEN), self.depth))
        torch.manual_seed(job.seed)
        self.model = job.adapted(model, self.config)

    def teach(self, stage: str, rows: list[int]) -> Tensors:
        """Train the whole adapter."""

        def loss(batch: list[int]) -> torch.Tensor:
            return self.targets.loss(self.asker([self.ids[row] for row in batch]), batch)

        self.job.fit(stage, self.model, rows, self.lengths, loss, self.job.epochs, self.job.rate)
        return models.adapter_of(self.model)

    def samples(self, rows: list[int]) -> list[list[int]]:
        chosen = samples([self.job.examples[row].biased for row in rows], self.job.seed)
        return [[rows[index] for index in sample] for sample in chosen]


def train_instructed(job: Job) -> InstructExperts:
    course = InstructTrainer(job)
    owners = _independent(course) if job.recipe.independent else _sharing(course)
    before, after, answers = course.wording
    return InstructExperts(
        **job.save(owners, course.config),
        count=EXPERTS,
        shared_layers=course.shared_layers,
        thresholds=dict.fromkeys([VERDICT, *job.labels], 0.5),
        before=before,
        after=after,
        answers=answers,
    )


def _independent(course: InstructTrainer) -> dict[str, Tensors]:
    owners, job = {}, course.job
    for expert, sample in enumerate(course.samples(list(range(len(course.ids))))):
        torch.manual_seed(seed_from(job.seed, expert))
        for module in course.model.modules():
            if isinstance(module, peft.tuners.lora.LoraLayer):
                module.reset_lora_parameters("default", True)
        if job.start:
            models.set_adapter(course.model, job.start.adapter(expert))
        owners[str(expert)] = course.teach(f"expert {expert + 1}", sample)
    return owners


def _sharing(course: InstructTrainer) -> dict[str, Tensors]:
    job, rows = course.job, list(range(len(course.ids)))
    course.teach("shared layers", rows)

    pool = sorted(random.Random(job.seed).sample(rows, max(len(rows) // _OWN_SHARE, min(len(rows), _OWN_FEWEST))))
    states: dict[int, torch.Tensor] = {}
    plan = train_loop.batches(pool, course.lengths, job.batch_size, 1, job.seed)
    for done, batch in enumerate(plan, 1):
        with torch.no_grad(), train_loop.autocast():
            states |= zip(batch, course.asker.lower([course.ids[row] for row in batch]), strict=True)
        job.progress(f"{job.name}: caching", done, len(plan))

    def top(batch: list[int]) -> torch.Tensor:
        return course.targets.loss(course.asker.upper([states[row] for row in batch]), batch)

    def own(name: str) -> bool:
        return int(next(filter(str.isdecimal, name.split(".")), -1)) >= course.shared_layers

    return train_expert_layers(job, course.model, own, course.samples(pool), course.lengths, top)


def _sometimes_imitating(text: str, turn: str) -> str:
    rng = random.Random(seed_from(text))
    if rng.randrange(_IMITATED):
        return text
    forms = shipped("prompts/imitations.txt").read_text(encoding="utf-8").splitlines()
    return rng.choice(forms).format(sentence=text, turn=turn, answer=rng.choice(_WORDS))
