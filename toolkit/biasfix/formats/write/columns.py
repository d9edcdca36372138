"""The fields that a run adds to a row, and their clashes with the row's own."""

from dataclasses import dataclass
from typing import Any

from biasfix.core.errors import BiasfixError
from biasfix.core.records import Record
from biasfix.formats.read.rows import Row

_BIAS = ("status", "lang", "biased", "score", "votes", "experts", "labels", "spans", "reason")
_REWRITE = ("status", "text", "edits", "reason")
_KINDS: dict[str, type] = {"biased": bool, "score": float, "votes": int, "experts": int, "row": int}
_STATUSES = {
    "bias": ("ok", "empty", "unsupported", "error"),
    "rewrite": ("rewritten", "unchanged", "skipped", "partial", "failed"),
}


def earlier_output(fields: dict[str, Any], prefix: str) -> dict[str, dict[str, Any]]:
    """The `bias` and `rewrite` that a run has added to a row, whether nested or as a table's columns."""
    found = {}
    for part, names in {"bias": _BIAS, "rewrite": _REWRITE}.items():
        if _is_ours(part, fields.get(prefix + part)):
            found[part] = fields[prefix + part]
        elif all(f"{prefix}{part}_{name}" in fields for name in names):
            found[part] = {name: fields[f"{prefix}{part}_{name}"] for name in names}
    return found


def _earlier_origin(fields: dict[str, Any], name: str) -> set[str]:
    if isinstance(fields.get(name), dict) and fields[name].keys() == {"file", "row"}:
        return {name}
    return flat if (flat := {f"{name}_file", f"{name}_row"}) <= fields.keys() else set()


def _is_ours(part: str, value: Any) -> bool:
    return (
        isinstance(value, dict) and value.get("status") in _STATUSES[part] and bool(value.keys() & {"spans", "edits"})
    )


@dataclass(frozen=True)
class OutputOptions:
    prefix: str = ""
    rewriting: bool = False
    candidates: bool = False
    origin: bool = False
    swapping: bool = False
    bare: bool = False  # nothing is added to the rows


class Columns:
    def __init__(self, wishes: OutputOptions, labels: list[str], table: bool) -> None:
        self._prefix, self._origin = (prefix := wishes.prefix), wishes.origin
        self._parts = {
            "bias": [*_BIAS, *(f"score_{label}" for label in labels)],
            "rewrite": [*_REWRITE, "candidates"],
        }
        self._written = [("bias", name) for name in self._parts["bias"]]
        if wishes.rewriting:
            self._written += [("rewrite", name) for name in (self._parts["rewrite"] if wishes.candidates else _REWRITE)]
        if wishes.origin:
            self._written += [("origin", "file"), ("origin", "row")]
        self.kinds = [_KINDS.get(name.partition("_")[0], str) for _, name in self._written]
        self.headings = [f"{prefix}{part}_{name}" for part, name in self._written]
        self._added = self.headings if table else [prefix + part for part in dict(self._written)]

    def own(self, fields: dict[str, Any], where: str) -> dict[str, Any]:
        """The user's fields, less the output of an earlier run."""
        earlier: set[str] = set()
        for part in earlier_output(fields, self._prefix):
            key = self._prefix + part
            earlier |= {key} if _is_ours(part, fields.get(key)) else {f"{key}_{name}" for name in self._parts[part]}
        # An earlier rewrite outlives a run that only judges: it may be the very text being judged.
        if not any(part == "rewrite" for part, _ in self._written):
            earlier = {name for name in earlier if not name.startswith(f"{self._prefix}rewrite")}
        if self._origin and earlier:
            earlier |= _earlier_origin(fields, f"{self._prefix}origin")
        own = {name: value for name, value in fields.items() if name not in earlier}
        if clash := [name for name in self._added if name in own]:
            raise BiasfixError(f"{where}: it already has a field {clash[0]!r}; rename the added fields with --prefix")
        return own

    def nested(self, row: Row, record: Record) -> dict[str, Any]:
        added = {self._prefix + part: value for part, value in self._values(row, record).items() if part != "text"}
        return self.own(row.fields, row.place) | added

    def _values(self, row: Row, record: Record) -> dict[str, Any]:
        return record.to_dict() | ({"origin": {"file": row.source.name, "row": row.number}} if self._origin else {})

    def flat(self, row: Row, record: Record) -> list[Any]:
        values = self._values(row, record)
        values["bias"] |= {f"score_{label}": score for label, score in record.bias.label_scores.items()}
        values["bias"]["labels"] = " ".join(record.bias.labels)
        return [values[part].get(name) for part, name in self._written]


class NoColumns(Columns):
    def __init__(self) -> None:
        self.kinds, self.headings = [], []

    def own(self, fields: dict[str, Any], where: str) -> dict[str, Any]:
        return dict(fields)

    def nested(self, row: Row, record: Record) -> dict[str, Any]:
        return row.fields

    def flat(self, row: Row, record: Record) -> list[Any]:
        return []


class SwapColumns(Columns):
    """`swap` adds the fields of a rewrite under its own name, and no verdict."""

    def __init__(self, wishes: OutputOptions, table: bool) -> None:
        self._name = f"{wishes.prefix}swap"
        self.kinds, self.headings = [str] * len(_REWRITE), [f"{self._name}_{name}" for name in _REWRITE]
        self._added = self.headings if table else [self._name]

    def own(self, fields: dict[str, Any], where: str) -> dict[str, Any]:
        """An earlier swap is refused like any other clash, since it may be the very text being swapped."""
        if clash := [name for name in self._added if name in fields]:
            raise BiasfixError(f"{where}: it already has a field {clash[0]!r}; rename the added fields with --prefix")
        return dict(fields)

    def nested(self, row: Row, record: Record) -> dict[str, Any]:
        return self.own(row.fields, row.place) | {self._name: self._values(row, record)}

    def _values(self, row: Row, record: Record) -> dict[str, Any]:
        values = record.to_dict()["rewrite"]
        return values | {"status": {"rewritten": "swapped", "failed": "error"}.get(values["status"], values["status"])}

    def flat(self, row: Row, record: Record) -> list[Any]:
        return list(map(self._values(row, record).get, _REWRITE))
