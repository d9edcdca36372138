"""A Parquet file, as a stream of rows."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from biasfix.core.errors import InputError, first_line
from biasfix.core.limits import MAX_ROW, MAX_TEXT
from biasfix.formats.read.rows import Row, Source, place
from biasfix.formats.read.stream import too_long
from biasfix.formats.read.tables import set_header

_BATCH = 64  # rows
# A value's size is known only once it is unpacked, so a column that shrank this much is read a row at a time...
_SHRUNK = 20
# ...or, if it is also this large, not at all.
_BOMB, _BOMB_SHRUNK = 1 << 28, 100


def parquet_rows(file: IO[bytes], source: Source) -> Iterator[Row]:
    number = 0
    try:
        table = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        source.schema = table.schema_arrow
        set_header(source, source.schema.names, 0, 0)
        for group in range(table.num_row_groups):
            size = _batch_size(table.metadata.row_group(group), source, number + 1)
            for batch in table.iter_batches(size, [group], use_threads=False):
                columns = list(map(_values, batch.columns))
                for index, values in enumerate(zip(*columns, strict=True)):
                    number += 1
                    fields = dict(zip(source.header, values, strict=True))
                    yield Row(
                        source, number, fields, progress=number / table.metadata.num_rows, arrow=batch[index:][:1]
                    )
    except MemoryError:
        raise too_long(f"{place(source, number + 1)}, or one soon after it, is") from None
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{source.name}: not a sound Parquet file ({first_line(error)}); copy it again") from error


def _batch_size(group: Any, source: Source, first: int) -> int:
    size = _BATCH
    for column in map(group.column, range(group.num_columns)):
        whole = column.total_uncompressed_size
        shrunk = whole / max(1, column.total_compressed_size)
        if whole > MAX_ROW * max(1, group.num_rows) or (whole > _BOMB and shrunk > _BOMB_SHRUNK):
            rest = f" to {first + group.num_rows - 1}: one of them is" if group.num_rows > 1 else ":"
            raise too_long(place(source, first) + rest)
        if whole > MAX_TEXT and shrunk > _SHRUNK:
            size = 1
    return size


def _values(column: Any) -> list[Any]:
    try:
        return list(column.to_pylist())
    except (ValueError, OverflowError, KeyError):  # nanoseconds, years past 9999 and unknown time zones
        return list(column.cast(_as_text(column.type)).to_pylist())


def _as_text(kind: Any) -> Any:
    if pa.types.is_struct(kind):
        return pa.struct([child.with_type(_as_text(child.type)) for child in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind
