"""The recipes for a pack: their base models and hyperparameters."""

from dataclasses import dataclass

from biasfix.models.hub import INSTRUCTION_MODEL, pinned
from biasfix.moderation.packs.manifest import InstructExperts, Manifest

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
    base: str = INSTRUCTION_MODEL
    instruct: bool = False  # the experts are adapters on the instruction model, and not on encoders
    independent: bool = False  # the experts share no layer, and every layer gets an adapter
    temperatures: tuple[float, ...] = ()


_PAPER = Hyperparameters(epochs=4, batch_size=8, learning_rate=3e-4, rank=8)
RECIPES = {
    "default": Recipe(experts=Hyperparameters(epochs=2, batch_size=16, learning_rate=5e-4, rank=8)),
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
