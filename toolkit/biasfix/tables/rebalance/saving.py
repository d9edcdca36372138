"""Writing the rows and columns that a strategy leaves, with every other cell as it was."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from biasfix.formats.read.rows import DELIMITED, Row, Source
from biasfix.formats.table.table import Table
from biasfix.formats.write.added import AddedFields
from biasfix.formats.write.outputs import Outputs
from biasfix.formats.write.targets import Target
from biasfix.tables.rebalance.applying import Treated


def save(table: Table, treated: Treated, target: Target, inputs: list[Path]) -> None:
    names = [name for name in table.names if name not in treated.dropped]
    source = _narrowed(table.source, treated)
    target = replace(target, format=target.format or source.format)
    outputs = Outputs([target], [source], AddedFields(), lambda sources: names, inputs)
    index = np.full(treated.data.places[-1] + 1, -1)
    index[treated.data.places[treated.rows]] = treated.rows
    commas = treated.data.decimal_commas if target.format in DELIMITED else ()
    with outputs:
        for row, own in zip(table.rows(), index, strict=False):
            if own >= 0:
                changed = {name: float(values[own]) for name, values in treated.changed.items()}
                outputs.write(_changed(row, source, names, changed, commas), {})


def _narrowed(source: Source, treated: Treated) -> Source:
    header = {name: heading for name, heading in source.header.items() if name not in treated.dropped}
    if source.schema is None or not (treated.dropped or treated.changed):
        return replace(source, header=header)
    import pyarrow as pa

    fields = dict(zip(source.header, source.schema, strict=True))
    kept = [fields[name].with_type(pa.float64()) if name in treated.changed else fields[name] for name in header]
    return replace(source, header=header, schema=pa.schema(kept))  # pandas's metadata would describe the old columns


def _changed(row: Row, source: Source, names: list[str], changed: dict[str, float], commas: Sequence[str]) -> Row:
    numbers = {name: None if math.isnan(own) else float(f"{own:.15g}") for name, own in changed.items()}
    new: dict[str, Any] = {name: own for name, own in numbers.items() if own is not None}
    new |= {name: str(own).replace(".", ",") for name, own in new.items() if name in commas}
    kept, arrow = set(names), row.arrow
    if arrow is not None and not arrow.schema.equals(source.schema, check_metadata=True):
        import pyarrow as pa

        columns = dict(zip(row.source.header, arrow.columns, strict=True))
        columns |= {name: pa.array([own], pa.float64()) for name, own in numbers.items()}
        arrow = pa.record_batch([columns[name] for name in names], schema=source.schema)
    fields = {name: new.get(name, own) for name, own in row.fields.items() if name in kept}
    return replace(row, source=source, fields=fields, arrow=arrow)
