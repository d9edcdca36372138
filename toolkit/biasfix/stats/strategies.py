"""The strategies' names and published codes, and their combinations."""

import re
from dataclasses import dataclass
from enum import StrEnum

from biasfix.core.errors import BiasfixError


class Step(StrEnum):
    EQUAL_GROUPS = "equal-groups"
    EQUAL_CLASSES = "equal-classes"
    TRIM_SMALLER = "trim-smaller-group"
    TRIM_LARGER = "trim-larger-group"
    COPY_SMALLER = "match-smaller-group"
    EQUAL_WITHIN = "equal-classes-per-group"
    EQUAL_CELLS = "equal-cells"
    CUES_10 = "drop-group-cues-10"
    CUES_20 = "drop-group-cues-20"
    CUES_50 = "drop-group-cues-50"
    DIFFERING_HALF = "drop-differing-half"
    DIFFERING_THIRD = "drop-differing-third"
    NAMED = "drop-named"
    PITCH_EXTREMES = "drop-pitch-extremes"
    NORMALISE = "normalise"


_CODES = "1.1 1.2 1.3.1 1.3.2 1.4 1.5 1.6 2.1.1 2.1.2 2.1.3 2.1.4 2.1.5 2.2 2.3 3.1"
CODES = dict(zip(Step, _CODES.split(), strict=True))
DOWNSAMPLING = tuple(step for step, code in CODES.items() if code.startswith("1."))
CUES = {Step.CUES_10: 10, Step.CUES_20: 20, Step.CUES_50: 50}  # the percentage that goes
DIFFERING = {Step.DIFFERING_HALF: 2, Step.DIFFERING_THIRD: 3}  # ranks that differ by 1/n of the list go
TREES = 500  # in a forest
BY_NAME = (Step.NAMED, Step.PITCH_EXTREMES)
_PUBLISHED: dict[str, tuple[Step, ...]] = {"0.0": ()} | {code: (step,) for step, code in CODES.items()}
_PUBLISHED |= {
    f"4.{x}.{y}": (first, second)
    for x, first in enumerate((Step.CUES_10, *BY_NAME, Step.NORMALISE), 1)
    for y, second in enumerate((Step.TRIM_SMALLER, Step.TRIM_LARGER), 1)
}
_KNOWN = _PUBLISHED | {"baseline": (), "normalize": (Step.NORMALISE,)} | {step.value: (step,) for step in Step}


@dataclass(frozen=True)
class Strategy:
    """Its steps are taken in order."""

    steps: tuple[Step, ...] = ()

    @classmethod
    def parse(cls, text: str, flag: str = "--strategy") -> "Strategy":
        words = [re.sub(r"^ums ?", "", word.strip().lower()).replace("_", "-") for word in text.split("+")]
        if unknown := [word for word in words if word not in _KNOWN]:
            raise BiasfixError(
                f"{flag} {unknown[0]}: unknown; choose from {describe_steps(tuple(Step))}, "
                "baseline (0.0) or 4.1.1 to 4.4.2"
            )
        return cls(tuple(dict.fromkeys(step for word in words for step in _KNOWN[word])))

    @property
    def name(self) -> str:
        return "+".join(self.steps) or "baseline"

    @property
    def code(self) -> str:
        published = (code for code, steps in _PUBLISHED.items() if steps == self.steps)
        return next(published, "+".join(CODES[step] for step in self.steps))

    def __str__(self) -> str:
        return f"{self.name} ({self.code})"


def describe_steps(steps: tuple[Step, ...]) -> str:
    return ", ".join(f"{step} ({CODES[step]})" for step in steps)
