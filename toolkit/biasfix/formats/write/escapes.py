"""Users' text stays text, in a terminal and in a spreadsheet."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?")


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def not_a_formula(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell) else cell


def without_formula_guard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and not_a_formula(cell[1:]) == cell else cell
