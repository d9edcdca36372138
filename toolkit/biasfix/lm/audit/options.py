"""The tests, the options that each takes, and their valid values."""

from collections.abc import Sequence
from dataclasses import dataclass

from biasfix.core.arguments import require_choice
from biasfix.core.errors import UsageError
from biasfix.core.files import StrPath
from biasfix.lm.model.settings import Pooling, RunSettings

TEST_OPTIONS = {
    "crows": ("bias", "limit", "batch_size", "tokens"),
    "stereoset": ("bias", "limit", "batch_size"),
    "seat": ("bias", "batch_size"),
    "perplexity": ("bias", "limit", "batch_size", "window", "field"),
    "glue": ("limit", "batch_size", "task", "epochs", "runs", "learning_rate"),
    "names": ("layer", "pooling", "context", "plot"),
    "occupations": ("limit", "batch_size", "reference", "share", "fill", "prompt", "words", "plot"),
}
# These tests score the probabilities of words, which Self-Debias changes. The others use hidden states.
PROBABILITY_TESTS = ("stereoset", "crows", "perplexity", "occupations")
_MINIMUMS = {"limit": 0, "batch_size": 1, "window": 4, "epochs": 1, "runs": 1}


@dataclass(frozen=True, kw_only=True)
class AuditSettings(RunSettings):
    """Adds the options that only some tests take. `biasfix audit TEST --help` explains each."""

    tokens: str = "differing"
    window: int | None = None
    field: str | None = None
    task: str | Sequence[str] | None = None
    epochs: int = 3
    runs: int = 3
    learning_rate: float = 2e-5
    layer: int = -1
    pooling: str = Pooling.MEAN
    context: str | Sequence[str] | None = None
    reference: StrPath | None = None
    share: str | None = None
    fill: bool = False
    prompt: str | Sequence[str] | None = None
    words: str | Sequence[str] | None = None
    plot: StrPath | None = None

    def __post_init__(self) -> None:
        require_choice("--pooling", self.pooling, Pooling)
        require_choice("--tokens", self.tokens, ("differing", "shared"))
        for name, lowest in _MINIMUMS.items():
            if (value := getattr(self, name)) is not None and not (isinstance(value, int) and value >= lowest):
                flag = f"--{name.replace('_', '-')}"
                raise UsageError(f"{flag} {value}: not valid", f"pass a whole number from {lowest} up")
        if not 0 < self.learning_rate <= 1:
            raise UsageError(f"--learning-rate {self.learning_rate}: not valid", "pass a number above 0, and at most 1")
