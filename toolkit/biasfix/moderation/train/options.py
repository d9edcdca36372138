"""The options of one training run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from biasfix.core.arguments import require_range
from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath
from biasfix.core.progress import Progress, no_progress
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.train.balance import Balance
from biasfix.moderation.train.recipes import RECIPES, Recipe, recipe_of


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    folder: Path
    recipe_name: str | None = None
    parts: Sequence[str] = ()  # empty means every part that has rows
    encoders: Mapping[str, StrPath] = field(default_factory=dict)
    base: StrPath | None = None
    start: Pack | None = None  # the pack of --from
    balance: Balance | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    seed: int = 0
    progress: Progress = no_progress

    def __post_init__(self) -> None:
        if self.recipe_name not in (None, *RECIPES):
            raise UsageError(f"--recipe {self.recipe_name}: unknown", f"choose from {', '.join(RECIPES)}")
        require_range("--epochs", self.epochs, lowest=1)
        require_range("--batch-size", self.batch_size, lowest=1)
        require_range("--learning-rate", self.learning_rate, lowest=1e-9, highest=1)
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
