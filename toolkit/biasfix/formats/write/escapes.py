"""Escapes that keep a user's text from acting as a command, in a terminal or in a spreadsheet."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?")


def printable(text: str) -> str:
    """Escape the characters that would control a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def not_a_formula(cell: str) -> str:
    """Put a quote mark before a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell) else cell


def without_formula_guard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and not_a_formula(cell[1:]) == cell else cell
