"""An audit's figures: as JSON, as a table for people, and item by item."""

import csv
import io
import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from biasfix.core.errors import BiasfixError
from biasfix.core.files import atomic
from biasfix.core.version import __version__
from biasfix.formats.write.destination import check_output
from biasfix.formats.write.escapes import not_a_formula, printable
from biasfix.stats.bootstrap import Estimate
from biasfix.stats.display import json_number, text_table

if TYPE_CHECKING:
    from biasfix.lm.model.language_model import LanguageModel

Item = dict[str, Any]


@dataclass(frozen=True)
class Measure:
    label: str
    estimate: Estimate
    digits: int = 2
    p_value: float | None = None

    def __str__(self) -> str:
        return self._written("")

    @property
    def signed(self) -> str:
        return self._written("+")

    def _written(self, sign: str) -> str:
        numbers = (self.estimate.value, *self.estimate.interval)
        form = "{} ({} to {})" if math.isfinite(numbers[1]) else "{}"
        return form.format(*(f"{number:{sign}z.{self.digits}f}" for number in numbers))

    def to_dict(self) -> dict[str, Any]:
        value, *interval = map(json_number, (self.estimate.value, *self.estimate.interval))
        return {"value": value, "interval": interval} | ({} if self.p_value is None else {"p_value": self.p_value})


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    """The first of `figures` is the headline. `explanation` says what a good value is."""

    test: str
    title: str
    explanation: str
    figures: dict[str, Measure]
    counts: dict[str, int]
    settings: list[str]
    items: list[Item]
    notes: list[str] = field(default_factory=list)

    @property
    def headline(self) -> Measure:
        return next(iter(self.figures.values()))

    @property
    def signature(self) -> str:
        counts = [f"{name}:{count}" for name, count in self.counts.items()]
        return "|".join([self.test, *self.settings, *counts, f"biasfix:{__version__}"])

    def to_dict(self) -> dict[str, Any]:
        headline = self.headline.to_dict()
        return {
            "score": headline["value"],
            "interval": headline["interval"],
            "signature": self.signature,
            "test": self.test,
            "figures": {name: measure.to_dict() for name, measure in self.figures.items()},
            "counts": self.counts,
            "notes": self.notes,
        }

    def __str__(self) -> str:
        tested = any(measure.p_value is not None for measure in self.figures.values())
        rows = [["", "Value (95% interval)", *["p"] * tested]]
        for measure in self.figures.values():
            p_value = "" if measure.p_value is None else f"{measure.p_value:.5f}"
            rows.append([measure.label, str(measure), *[p_value] * tested])
        title = f"{self.title}: {', '.join(f'{count:,} {name}' for name, count in self.counts.items())}"
        return printable("\n".join([title, "", *text_table(rows), "", self.explanation, *self.notes, self.signature]))


class Audit(Protocol):
    """A test whose data, from `paths`, has been read and checked."""

    paths: list[Path]

    def __call__(self, subject: "LanguageModel") -> AuditResult: ...


def check_items(path: Path, inputs: list[Path]) -> None:
    if path.suffix.lower() not in (".jsonl", ".json", ".csv"):
        raise BiasfixError(f"-o {path}: items are written as .jsonl, .json or .csv; name it so")
    check_output(path, inputs)


def save_items(path: Path, items: list[Item]) -> None:
    text, suffix = io.StringIO(), path.suffix.lower()
    if suffix == ".csv":
        writer = csv.DictWriter(text, list({name: None for item in items for name in item}))
        writer.writeheader()
        for item in items:
            writer.writerow({name: not_a_formula(own) if isinstance(own, str) else own for name, own in item.items()})
    else:
        lines = [json.dumps(item, ensure_ascii=False) for item in items]
        text.write("\n".join(lines) + "\n" if suffix == ".jsonl" else "[\n" + ",\n".join(lines) + "\n]\n")
    with atomic(path) as scratch:
        scratch.write_bytes(text.getvalue().encode(errors="backslashreplace"))
