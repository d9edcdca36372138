"""The recipes for a pack, and the options with which one run changes its recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from biasfix.core.arguments import require_choice
from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath
from biasfix.core.progress import Progress, no_progress
from biasfix.models.hub import INSTRUCTION_MODEL, pinned
from biasfix.moderation.packs.manifest import InstructExperts, Manifest
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.train.balance import Balance

DEFAULT_ENCODERS = {"zh": pinned("google-bert/bert-base-chinese"), "en": pinned("FacebookAI/roberta-base")}


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    epochs: int
    batch_size: int
    learning_rate: float
    rank: int


@dataclass(frozen=True, kw_only=True)
class Recipe:
    experts: Hyperparameters
    rewriter: Hyperparameters = Hyperparameters(epochs=1, batch_size=8, learning_rate=4e-4, rank=16)
    critic: Hyperparameters = Hyperparameters(epochs=2, batch_size=32, learning_rate=5e-4, rank=16)
    base: str = INSTRUCTION_MODEL
    instruct: bool = False  # the experts are adapters on the instruction model, and not on encoders
    independent: bool = False  # the experts share no layer, and every layer gets an adapter
    temperatures: tuple[float, ...] = ()


_PAPER = Hyperparameters(epochs=4, batch_size=8, learning_rate=3e-4, rank=8)
RECIPES = {
    "default": Recipe(experts=Hyperparameters(epochs=2, batch_size=16, learning_rate=5e-4, rank=16)),
    "instruct": Recipe(experts=Hyperparameters(epochs=1, batch_size=16, learning_rate=5e-4, rank=8), instruct=True),
    "paper": Recipe(
        experts=_PAPER,
        rewriter=_PAPER,
        base="Qwen/Qwen2.5-7B-Instruct",
        instruct=True,
        independent=True,
        temperatures=(0.01, 0.1, 0.3),
    ),
}


def recipe_of(manifest: Manifest) -> Recipe:
    """The recipe that made a pack's experts."""
    for part in manifest.experts.values():
        if isinstance(part, InstructExperts):
            return RECIPES["instruct" if part.shared_layers else "paper"]
    return RECIPES["default"]


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    folder: Path
    recipe_name: str | None = None
    parts: Sequence[str] = ()  # empty means every part that has rows
    encoders: Mapping[str, StrPath] = field(default_factory=dict)
    base: StrPath | None = None
    start: Pack | None = None  # the pack of --from
    balance: Balance | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)  # hyperparameters, by name
    seed: int = 0
    progress: Progress = no_progress

    def __post_init__(self) -> None:
        require_choice("--recipe", self.recipe_name, RECIPES, optional=True)
        for lang, model in self.encoders.items():
            if not (model and lang.isalpha() and len(lang) <= 3):
                raise UsageError(f"--encoder {lang}: not valid", "pass LANG=MODEL, as in en=FacebookAI/roberta-base")
        if self.encoders and self.recipe.instruct:
            raise UsageError("--encoder: this recipe's experts use the instruction model", "choose it with --base")
        if self.start and self.start.folder.resolve() == self.folder.resolve():
            raise UsageError(f"--from {self.folder}: it is also the output, so a run cannot resume", "pass another -o")

    @property
    def recipe(self) -> Recipe:
        if self.start and not self.recipe_name:
            return recipe_of(self.start.manifest)
        return RECIPES[self.recipe_name or "default"]
