"""A text as runs for a page to show: a long one is cut down to what lies around its marks."""

from biasfix.core.records import Edit
from biasfix.formats.write.escapes import printable

_AROUND, _MOST = 200, 1500  # characters


def excerpt(text: str, marks: list[Edit], kind: str) -> list[tuple[str, str]]:
    """Pairs of a kind and its text. The kinds are `kind`, "ins" for what an edit adds, "gap", and "" for plain."""
    runs: list[tuple[str, str]] = []
    position = 0
    for done, mark in enumerate(marks):
        if sum(len(run) for _, run in runs) > _MOST:
            runs.append(("gap", f" … {len(marks) - done} more, not shown"))
            break
        runs += [
            *_plain(text[position : mark.start]),
            (kind, text[mark.start : mark.end][:_MOST]),
            ("ins", mark.new[:_MOST]),
        ]
        position = mark.end
    else:
        runs += _plain(text[position:])
    return [(name, printable(run.replace("\r\n", "\n"))) for name, run in runs if run]


def _plain(text: str) -> list[tuple[str, str]]:
    if len(text) <= 3 * _AROUND:
        return [("", text)]
    return [("", text[:_AROUND]), ("gap", f" … {len(text) - 2 * _AROUND:,} characters … "), ("", text[-_AROUND:])]
