"""The ways of making a pack."""

from dataclasses import dataclass

from biasfix.moderation.packs.manifest import REWRITER, InstructExperts, Manifest
from biasfix.moderation.train.bases import DEFAULT_BASES


@dataclass(frozen=True)
class Settings:
    epochs: int
    batch_size: int
    rate: float
    rank: int


@dataclass(frozen=True)
class Recipe:
    base: str  # the instruction model
    experts: Settings
    rewriter: Settings
    instructed: bool = False  # the experts stand on the instruction model, and not on encoders
    independent: bool = False  # the experts share no layer, and the rewriter is tuned in all of them
    temperatures: tuple[float, ...] = ()


_GRANITE, _REWRITING, _PAPER = DEFAULT_BASES[REWRITER].name, Settings(1, 8, 4e-4, 16), Settings(4, 8, 3e-4, 8)
RECIPES = {
    "default": Recipe(_GRANITE, Settings(2, 16, 5e-4, 8), _REWRITING),
    "instruct": Recipe(_GRANITE, Settings(1, 16, 5e-4, 8), _REWRITING, instructed=True),
    "paper": Recipe("Qwen/Qwen2.5-7B-Instruct", _PAPER, _PAPER, True, True, (0.01, 0.1, 0.3)),
}


def recipe_of(manifest: Manifest) -> Recipe:
    """The recipe that made a pack's experts."""
    instructed = [part for part in manifest.experts.values() if isinstance(part, InstructExperts)]
    return RECIPES["default" if not instructed else "instruct" if instructed[0].shared_layers else "paper"]
