"""The table of rebalancing strategies, with the codes of Villarreal (2024). The command's help is built from it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from biasfix.core.errors import InputError, UsageError

TREES = 500  # the default size of a random forest


class StrategyError(InputError):
    """The rows or columns of a table do not allow a strategy."""


class Step(StrEnum):
    """A single strategy: its name, its published code, and its rule."""

    EQUAL_GROUPS = "equal-groups", "1.1", "cut every group to the smallest"
    EQUAL_CLASSES = "equal-classes", "1.2", "cut every class to the rarest"
    TRIM_SMALLER = "trim-smaller-group", "1.3.1", "cut it to the larger group's class ratio"
    TRIM_LARGER = "trim-larger-group", "1.3.2", "cut it to the smaller group's class ratio"
    MATCH_SMALLER = "match-smaller-group", "1.4", "cut every group to its class counts"
    EQUAL_CLASSES_PER_GROUP = "equal-classes-per-group", "1.5", "make the classes equal in each group"
    EQUAL_CELLS = "equal-cells", "1.6", "cut every cell to the smallest"
    CUES_10 = "drop-group-cues-10", "2.1.1", "drop the 10% that best predict the group"
    CUES_20 = "drop-group-cues-20", "2.1.2", "drop the 20% that best predict the group"
    CUES_50 = "drop-group-cues-50", "2.1.3", "drop the 50% that best predict the group"
    DIFFERING_HALF = "drop-differing-half", "2.1.4", "drop if ranks differ by half the list"
    DIFFERING_THIRD = "drop-differing-third", "2.1.5", "drop if ranks differ by a third of it"
    DROP_NAMED = "drop-named", "2.2", "drop the --drop columns"
    DROP_PITCH_EXTREMES = "drop-pitch-extremes", "2.3", "drop F0min and F0max"
    NORMALISE = "normalise", "3.1", "subtract each speaker's mean"

    code: str
    rule: str

    def __new__(cls, name: str, code: str, rule: str) -> Self:
        step = str.__new__(cls, name)
        step._value_, step.code, step.rule = name, code, rule
        return step

    @property
    def label(self) -> str:
        return f"{self} ({self.code})"


DOWNSAMPLING = tuple(step for step in Step if step.code.startswith("1."))
BY_IMPORTANCE = tuple(step for step in Step if step.code.startswith("2.1."))
CUE_PERCENT = {Step.CUES_10: 10, Step.CUES_20: 20, Step.CUES_50: 50}
_BY_CODE: dict[str, tuple[Step, ...]] = {"0.0": ()} | {step.code: (step,) for step in Step}
_BY_CODE |= {
    f"4.{x}.{y}": (first, second)
    for x, first in enumerate((Step.CUES_10, Step.DROP_NAMED, Step.DROP_PITCH_EXTREMES, Step.NORMALISE), 1)
    for y, second in enumerate((Step.TRIM_SMALLER, Step.TRIM_LARGER), 1)
}
_SPELLINGS = _BY_CODE | {"baseline": (), "normalize": (Step.NORMALISE,)} | {str(step): (step,) for step in Step}


@dataclass(frozen=True)
class Strategy:
    """Steps that are applied in order. With no steps, it is the baseline."""

    steps: tuple[Step, ...] = ()

    @classmethod
    def parse(cls, text: str, option: str = "--strategy") -> "Strategy":
        """Read names or codes that are joined by +."""
        words = [word.strip().lower().replace("_", "-") for word in text.split("+")]
        if unknown := [word for word in words if word not in _SPELLINGS]:
            hint = f"choose from {describe_steps(tuple(Step))}, baseline (0.0) or 4.1.1 to 4.4.2"
            raise UsageError(f"{option} {unknown[0]}: unknown", hint)
        return cls(tuple(dict.fromkeys(step for word in words for step in _SPELLINGS[word])))

    @property
    def name(self) -> str:
        return "+".join(self.steps) or "baseline"

    @property
    def code(self) -> str:
        published = (code for code, steps in _BY_CODE.items() if steps == self.steps)
        return next(published, "+".join(step.code for step in self.steps))

    def __str__(self) -> str:
        return f"{self.name} ({self.code})"


def describe_steps(steps: tuple[Step, ...]) -> str:
    return ", ".join(step.label for step in steps)
