"""The fields that detect, classify and rewrite add to a row, and how to find them in an earlier run's output."""

from collections.abc import Collection, Iterable
from typing import Any, get_args

from biasfix.core.records import Record, RewriteStatus
from biasfix.formats.read.rows import Row
from biasfix.formats.write.added import Added, AddedFields

_BIAS: dict[str, type] = {
    "status": str,
    "lang": str,
    "biased": bool,
    "score": float,
    "votes": int,
    "experts": int,
    "labels": str,
    "spans": str,
    "reason": str,
}
# A table also spells out its spans, for a person to read and filter by. Tables from release 0.1.0 lack these,
# and the rewrite's confidence.
_EVIDENCE: dict[str, type] = dict.fromkeys(("words", "target", "source"), str)
REWRITE_COLUMNS: dict[str, type] = dict.fromkeys(("status", "text", "edits", "reason"), str)
_STATUSES = {"bias": ("ok", "empty", "unsupported", "error"), "rewrite": get_args(RewriteStatus)}


class RecordFields(AddedFields):
    """The groups `bias`, `rewrite` and `origin`. They replace those of an earlier run that had the same prefix."""

    def __init__(
        self,
        labels: Iterable[str],
        prefix: str = "",
        *,
        rewrite: bool = False,
        candidates: bool = False,
        origin: bool = False,
    ) -> None:
        groups = {"bias": _BIAS | {f"score_{label}": float for label in labels} | _EVIDENCE}
        if rewrite:
            groups["rewrite"] = REWRITE_COLUMNS | {"confidence": float} | ({"candidates": str} if candidates else {})
        if origin:
            groups["origin"] = {"file": str, "row": int}
        super().__init__(groups, prefix, allows_text=rewrite and not (candidates or origin))

    def values(self, row: Row, record: Record) -> Added:
        values = record.to_dict() | {"origin": {"file": row.source.name, "row": row.number}}
        return {group: values[group] for group in self.groups} | {"evidence": _evidence(record)}

    def nested(self, row: Row, added: Added) -> dict[str, Any]:
        return super().nested(row, {group: added[group] for group in self.groups})

    def cells(self, added: Added) -> list[Any]:
        bias = added["bias"]
        scores = {f"score_{label}": score for label, score in bias["label_scores"].items()}
        return super().cells(added | {"bias": bias | scores | added["evidence"] | {"labels": " ".join(bias["labels"])}})

    def replaced_names(self, fields: dict[str, Any]) -> set[str]:
        names: set[str] = set()
        # A run that only judges keeps an earlier rewrite, which may be the very text that it judges.
        for group in earlier_output(fields, self.prefix).keys() & self.groups.keys():
            key = self.prefix + group
            columns = {*self.groups[group], "field" if group == "bias" else "candidates"}
            if not all(f"{self.prefix}bias_{name}" in fields for name in _EVIDENCE):  # one alone is the user's
                columns -= {*_EVIDENCE, "confidence"}
            names |= {key} if _is_nested_output(group, fields.get(key)) else {f"{key}_{name}" for name in columns}
        if names and "origin" in self.groups:
            names |= _origin_names(fields, f"{self.prefix}origin")
        return names


class SeveralRecordFields(AddedFields):
    """For several --field. Each gets NAME_bias and NAME_rewrite, and `bias` repeats the one that decides the row."""

    def __init__(
        self, names: list[str], labels: Collection[str], prefix: str, *, rewrite: bool, candidates: bool, origin: bool
    ) -> None:
        self._parts = {"": RecordFields(labels, prefix, origin=origin)}  # by what their groups' names start with
        self._parts[""].groups["bias"]["field"] = str
        for name in names:
            self._parts[f"{name}_"] = RecordFields(labels, f"{prefix}{name}_", rewrite=rewrite, candidates=candidates)
        self._names = names
        groups = {start + group: types for start, part in self._parts.items() for group, types in part.groups.items()}
        super().__init__(groups, prefix)

    def values(self, row: Row, records: list[Record], deciding: Record) -> Added:
        pairs = zip(self._parts.items(), [deciding, *records], strict=True)
        added = {start: part.values(row, record) for (start, part), record in pairs}
        added[""]["bias"]["field"] = self._names[records.index(deciding)]
        return added

    def nested(self, row: Row, added: Added) -> dict[str, Any]:
        groups = {start + group: added[start][group] for start, part in self._parts.items() for group in part.groups}
        return super().nested(row, groups)

    def cells(self, added: Added) -> list[Any]:
        return [cell for start, part in self._parts.items() for cell in part.cells(added[start])]

    def replaced_names(self, fields: dict[str, Any]) -> set[str]:
        return {name for part in self._parts.values() for name in part.replaced_names(fields)}


def earlier_output(fields: dict[str, Any], prefix: str) -> Added:
    """The `bias` and `rewrite` that a run added to a row, whether they are nested or are a table's columns."""
    groups = {}
    for group, names in {"bias": _BIAS, "rewrite": REWRITE_COLUMNS}.items():
        key = prefix + group
        if _is_nested_output(group, fields.get(key)):
            groups[group] = fields[key]
        elif all(f"{key}_{name}" in fields for name in names):
            groups[group] = {name: fields[f"{key}_{name}"] for name in names}
    return groups


def deciding_field_names(prefix: str) -> tuple[str, ...]:
    """Where a run with several --field names the one that `bias` is about, in a table and in JSON."""
    return f"{prefix}bias_field", f"{prefix}bias.field"


def _evidence(record: Record) -> dict[str, str]:
    text, spans = record.text or "", record.bias.spans
    return {
        "words": " | ".join(text[words.start : words.end] for span in spans for words in span.words),
        "target": " ".join(dict.fromkeys(span.target for span in spans if span.target)),
        "source": " ".join(dict.fromkeys(span.source for span in spans)),
    }


def _origin_names(fields: dict[str, Any], key: str) -> set[str]:
    if isinstance(fields.get(key), dict) and fields[key].keys() == {"file", "row"}:
        return {key}
    columns = {f"{key}_file", f"{key}_row"}
    return columns if columns <= fields.keys() else set()


def _is_nested_output(group: str, value: Any) -> bool:
    is_known_status = isinstance(value, dict) and value.get("status") in _STATUSES[group]
    return is_known_status and ("spans" in value or "edits" in value)
