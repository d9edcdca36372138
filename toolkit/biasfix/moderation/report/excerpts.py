"""Splitting a text into styled runs for the page. A long text is cut down to the parts around its marks."""

from biasfix.core.records import Edit
from biasfix.formats.write.escapes import printable

_CONTEXT = 200  # characters that are kept on each side of a gap
_MAX_CHARACTERS = 1500


def excerpt(text: str, marks: list[Edit], kind: str) -> list[tuple[str, str]]:
    """Pairs of a kind and its text. The kinds are `kind`, "ins" for what an edit adds, "gap", and "" for plain."""
    runs: list[tuple[str, str]] = []
    position = 0
    for done, mark in enumerate(marks):
        if sum(len(run) for _, run in runs) > _MAX_CHARACTERS:
            runs.append(("gap", f" … {len(marks) - done} more, not shown"))
            break
        runs += [
            *_shortened(text[position : mark.start]),
            (kind, text[mark.start : mark.end][:_MAX_CHARACTERS]),
            ("ins", mark.new[:_MAX_CHARACTERS]),
        ]
        position = mark.end
    else:
        runs += _shortened(text[position:])
    return [(name, printable(run.replace("\r\n", "\n"))) for name, run in runs if run]


def _shortened(text: str) -> list[tuple[str, str]]:
    if len(text) <= 3 * _CONTEXT:
        return [("", text)]
    return [("", text[:_CONTEXT]), ("gap", f" … {len(text) - 2 * _CONTEXT:,} characters … "), ("", text[-_CONTEXT:])]
