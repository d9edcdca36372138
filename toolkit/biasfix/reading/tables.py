"""What a sheet and a CSV file share: the header, which may lie under a title."""

from collections.abc import Sequence

from biasfix.reading.rows import Source

HEADER_WITHIN = 30  # rows
SURPLUS = "surplus_cells"


def set_header(source: Source, headings: Sequence[str], number: int, titles: int) -> None:
    """`titles` is how many rows that are not blank lie above the header."""
    for heading in headings:
        name = heading
        while name in source.header:
            name += "_"
        source.header[name] = heading
    if titles:
        source.note(f"the header is row {number}; the {titles} above it with a title or notes are left out")
