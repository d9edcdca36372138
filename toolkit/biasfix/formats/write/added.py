"""The fields that a job adds to each row."""

from dataclasses import dataclass, field
from typing import Any

from biasfix.core.errors import OutputError
from biasfix.formats.read.rows import Row

# One row's added values, by group and then by name: {"swap": {"status": "swapped", ...}}.
Added = dict[str, dict[str, Any]]


@dataclass
class AddedFields:
    """The names and types of the added fields. JSON nests each group, and a table has a column GROUP_NAME for each."""

    groups: dict[str, dict[str, type]] = field(default_factory=dict)  # a type is str, bool, int or float
    prefix: str = ""
    allows_text: bool = False  # whether a line of plain text can stand for a row and its added fields

    def __post_init__(self) -> None:
        self.columns = {
            f"{self.prefix}{group}_{name}": kind for group, types in self.groups.items() for name, kind in types.items()
        }

    def replaced_names(self, fields: dict[str, Any]) -> set[str]:
        """The fields that an earlier run added and this run replaces. By default there are none."""
        return set()

    def user_fields(self, fields: dict[str, Any], place: str, *, nested: bool = False) -> dict[str, Any]:
        """A copy of the row's fields without the replaced ones. A clash with an added field is an error."""
        replaced = self.replaced_names(fields)
        kept = {name: value for name, value in fields.items() if name not in replaced}
        for name in [self.prefix + group for group in self.groups] if nested else self.columns:
            if name in kept:
                raise OutputError(f"{place}: it already has a field {name!r}", "rename the added fields with --prefix")
        return kept

    def cells(self, added: Added) -> list[Any]:
        """The values in the order of `columns`."""
        return [added[group].get(name) for group, types in self.groups.items() for name in types]

    def nested(self, row: Row, added: Added) -> dict[str, Any]:
        """The row as JSON has it: the user's fields, and then an object for each group."""
        groups = {self.prefix + group: values for group, values in added.items()}
        return self.user_fields(row.fields, row.place, nested=True) | groups
