"""Writing the rows and columns that a strategy keeps. All other cells stay as they were."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from biasfix.formats.read.fields import surplus_field
from biasfix.formats.read.rows import DELIMITED, Row, Source
from biasfix.formats.table.table import Table
from biasfix.formats.write.added import AddedFields
from biasfix.formats.write.outputs import Outputs
from biasfix.formats.write.targets import Target
from biasfix.tables.rebalance.apply import TrainingSet


def save(table: Table, training: TrainingSet, target: Target, inputs: list[Path]) -> None:
    names = [name for name in table.source.header or table.names if name not in training.dropped]
    source = _new_layout(table.source, training)
    dataset_index = np.full(training.data.positions[-1] + 1, -1)  # for each row of the table; -1 if it is not kept
    dataset_index[training.data.positions[training.rows]] = training.rows
    commas = training.data.decimal_commas if target.format in DELIMITED else ()
    with Outputs([target], [source], AddedFields(), lambda sources: names, inputs, is_reserved=True) as outputs:
        for row, index in zip(table.rows(), dataset_index, strict=False):
            if index >= 0:
                normalised = {name: float(values[index]) for name, values in training.normalised.items()}
                outputs.write(_new_row(row, source, names, normalised, commas), {})


def _new_layout(source: Source, training: TrainingSet) -> Source:
    header = {name: heading for name, heading in source.header.items() if name not in training.dropped}
    if source.schema is None or not (training.dropped or training.normalised):
        return replace(source, header=header)
    import pyarrow as pa

    fields = dict(zip(source.header, source.schema, strict=True))
    kept = [fields[name].with_type(pa.float64()) if name in training.normalised else fields[name] for name in header]
    return replace(source, header=header, schema=pa.schema(kept))  # without pandas's metadata, which is now wrong


def _new_row(row: Row, source: Source, names: list[str], normalised: dict[str, float], commas: Sequence[str]) -> Row:
    numbers = {name: float(f"{value:.15g}") for name, value in normalised.items() if not math.isnan(value)}
    cells: dict[str, Any] = {name: str(x).replace(".", ",") if name in commas else x for name, x in numbers.items()}
    arrow = row.arrow
    if arrow is not None and not arrow.schema.equals(source.schema, check_metadata=True):
        import pyarrow as pa

        columns = dict(zip(row.source.header, arrow.columns, strict=True))
        columns |= {name: pa.array([numbers.get(name)], pa.float64()) for name in normalised}
        arrow = pa.record_batch([columns[name] for name in names], schema=source.schema)
    kept = {*names, surplus_field(row.source)}  # with a sheet's notes beside the table
    fields = {name: cells.get(name, value) for name, value in row.fields.items() if name in kept}
    return replace(row, source=source, fields=fields, arrow=arrow)
