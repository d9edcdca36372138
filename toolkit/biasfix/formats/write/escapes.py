"""Escapes that keep a user's text from acting as a command, in a terminal or in a spreadsheet."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")  # East Asian editions of Excel also take the wide forms
# A signed number, as in -2, -1,5, +1e-05, -$3, -4 % and -inf, or signs alone, which stand for a class or a gap.
_HARMLESS = re.compile(r"[+-]+|[+-](?:[$€£¥]?[.,]?\d[\d.,]*(?:e[+-]?\d+)?\s?[%$€£¥]?|inf|infinity)", re.IGNORECASE)
# A spreadsheet splits at its own locale's separator, so a cell can also start after one. Prose often has a sign there,
# which can do harm only with a function or a link to a program.
_INNER_FORMULA = r'(?="?[=＝] *[^=＝\s]|(?<![\r\n])[-+＋－@＠][^;\n]{0,200}?(?:\w\(|\|)|[+@]\w+[(|])'
_UNGUARDED, _GUARDED = (re.compile(rf"(?<=[;,\t\r\n]){guard}{_INNER_FORMULA}") for guard in ("", "'"))


def printable(text: str) -> str:
    """Escape the characters that would control a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_json(text: str) -> str:
    """Like `printable`, but with JSON's escapes, so that JSON keeps its meaning."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def not_a_formula(cell: str) -> str:
    """Put a quote mark before whatever a spreadsheet would run as a formula."""
    return "'" * _is_formula(cell) + _UNGUARDED.sub("'", cell)


def without_formula_guard(cell: str) -> str:
    cell = _GUARDED.sub("", cell)
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(cell: str) -> bool:
    return cell.lstrip().startswith(_FORMULA_STARTS) and not _HARMLESS.fullmatch(cell.strip())
