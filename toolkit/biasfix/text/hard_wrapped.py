"""Telling a hard-wrapped file from one that has a post on each line."""

from itertools import pairwise

import regex

from biasfix.text.layout import CLOSED, STOP, Line, is_apart, split_lines, width
from biasfix.text.normalization import HAN
from biasfix.text.wrapping import is_cut, soft_breaks

_MIN_WIDTH, _MAX_WIDTH = 30, 132  # the columns to which a file may be wrapped
_UNBREAKABLE = regex.compile(r"[!-~]{30}")  # an address or a path, which may run past the margin


def is_hard_wrapped(lines: list[str]) -> bool:
    """Whether most of the lines that end no sentence plainly break one, by their words or by their width."""
    widths = sorted(width(line) for line in lines if line.strip() and not _UNBREAKABLE.search(line))
    limit = widths[len(widths) * 19 // 20] if widths else 0  # a few lines, such as headings, may be longer
    if limit > _MAX_WIDTH:
        return False
    text = "\n".join(lines)
    ends = {start for start, _ in soft_breaks(text)}
    pairs = [(above, line) for above, line in pairwise(split_lines(text)) if not is_apart(above, line)]
    unclosed = [(above, line) for above, line in pairs if not CLOSED.search(above.text)]
    soft = [(above, line) for above, line in unclosed if above.end in ends]
    cut = {above.end for above, line in soft if _is_plainly_cut(above.text, line.text)}
    full = {above.end for above, line in soft if limit >= _MIN_WIDTH and _is_full(above, line, limit)}
    # Posts of one length are told from wrapped prose by its full stops, and by lines that start in lower case.
    has_tail = any("。" in line.text or (line.text[0].islower() and STOP.search(line.text)) for _, line in soft)
    return has_tail and (bool(cut) or len(full) > 2) and len(cut | full) >= max(0.7 * len(unclosed), len(pairs) / 4)


def _is_plainly_cut(above: str, line: str) -> bool:
    if HAN.match(above[-1]):
        return "。" in line and is_cut(above, line)
    return not above.islower() and line[0].islower() and bool(STOP.search(line)) and is_cut(above, line)


def _is_full(above: Line, line: Line, limit: int) -> bool:
    """Whether the line's first word had no room above. Chinese needs no space to wrap at."""
    if HAN.search(above.raw):
        return above.indent + width(above.raw) >= 0.9 * limit
    return above.indent + len(above.raw) + len(line.raw.split()[0]) >= 0.88 * limit
