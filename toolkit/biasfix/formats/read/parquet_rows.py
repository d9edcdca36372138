"""A Parquet file, as a stream of rows."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from biasfix.core.errors import InputError, first_line
from biasfix.core.limits import MAX_ROW, MAX_TEXT
from biasfix.formats.read.fields import set_header
from biasfix.formats.read.rows import Row, Source, place, too_long

_BATCH = 64  # rows
# A value's size is known only after decompression, so a column with a high compression ratio is read row by row.
_HIGH_RATIO = 20
_BOMB_BYTES, _BOMB_RATIO = 1 << 28, 100  # a column that is over both is refused


def parquet_rows(file: IO[bytes], source: Source) -> Iterator[Row]:
    number = 0
    try:
        table = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        source.schema = table.schema_arrow
        partition = {name: value for name, value in source.partition.items() if name not in source.schema.names}
        for name in partition:
            source.schema = source.schema.append(pa.field(name, pa.string()))
        set_header(source, source.schema.names)
        for group in range(table.num_row_groups):
            source.compression = table.metadata.row_group(group).column(0).compression
            size = _batch_size(table.metadata.row_group(group), source, number + 1)
            for batch in table.iter_batches(size, [group], use_threads=False):
                for name, value in partition.items():
                    batch = batch.append_column(name, pa.array([value] * len(batch), pa.string()))
                columns = list(map(_values, batch.columns))
                for index, values in enumerate(zip(*columns, strict=True)):
                    number += 1
                    fields = dict(zip(source.header, values, strict=True))
                    progress = number / table.metadata.num_rows
                    yield Row(source, number, fields, progress=progress, arrow=batch[index:][:1])
    except MemoryError:
        raise too_long(f"{place(source, number + 1)}, or one soon after it, is") from None
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{source.name}: not a valid Parquet file ({first_line(error)})", "copy it again") from error


def _batch_size(group: Any, source: Source, first_row: int) -> int:
    size = _BATCH
    for column in map(group.column, range(group.num_columns)):
        full_size = column.total_uncompressed_size
        ratio = full_size / max(1, column.total_compressed_size)
        if full_size > MAX_ROW * max(1, group.num_rows) or (full_size > _BOMB_BYTES and ratio > _BOMB_RATIO):
            rest = f" to {first_row + group.num_rows - 1}: one of them is" if group.num_rows > 1 else ":"
            raise too_long(place(source, first_row) + rest)
        if full_size > MAX_TEXT and ratio > _HIGH_RATIO:
            size = 1
    return size


def _values(column: Any) -> list[Any]:
    try:
        return list(column.to_pylist())
    except (ValueError, OverflowError, KeyError):  # nanoseconds, years past 9999 and unknown time zones
        return list(column.cast(_times_as_text(column.type)).to_pylist())


def _times_as_text(kind: Any) -> Any:
    if pa.types.is_struct(kind):
        return pa.struct([child.with_type(_times_as_text(child.type)) for child in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_times_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind
