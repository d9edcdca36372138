"""The writer of Parquet. A column's type is known only after its last row, so chunks of rows wait on disk."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from simplejson import RawJSON

from biasfix.core.limits import MAX_TEXT
from biasfix.formats.read.rows import Row
from biasfix.formats.write.added import Added
from biasfix.formats.write.tables import aligned
from biasfix.formats.write.values import as_cell, escape_surrogates
from biasfix.formats.write.writers import Writer

_CHUNK_ROWS = 4096  # a chunk becomes a row group
_CHUNK_SIZE = 16 * MAX_TEXT
_ARROW_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_MAX_NESTING = 30  # Arrow's streams take 64 levels, and its Parquet reader 100, of which a list uses two
_CODECS = {"UNCOMPRESSED": "NONE"} | {name: name for name in ("GZIP", "BROTLI", "LZ4", "ZSTD")}
_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, ValueError, TypeError)


class ParquetWriter(Writer):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._chunk_lengths: list[int] = []
        self._pending: list[Row] = []  # their fields are the user's, without the replaced ones
        self._pending_added: list[list[Any]] = []
        self._pending_size = 0
        self._types: dict[str, set[Any]] = {}  # the types that each of the user's columns has had
        self._declared: dict[str, Any] = {}  # Parquet inputs' fields, which hold "not null" and ids
        self._filled = Counter[str]()  # the values that are not null, by column
        self._rows = 0

    def write(self, row: Row, added: Added, text: str | None) -> None:
        is_full = len(self._pending) == _CHUNK_ROWS or self._pending_size > _CHUNK_SIZE
        if self._pending and (is_full or row.source is not self._pending[0].source):
            self._spool_chunk()
        self._pending.append(replace(row, fields=self.fields.user_fields(row.fields, row.place)))
        self._pending_added.append(self.fields.cells(added))
        self._pending_size += len(repr(row.fields))

    def close(self) -> None:
        with self._spool:
            self._spool_chunk()
            columns = [self._field(name) for name in self._types]
            columns += [pa.field(name, _ARROW_TYPES[kind]) for name, kind in self.fields.columns.items()]
            schema = pa.schema(columns, self.source.schema and self.source.schema.metadata)
            codec = _CODECS.get(self.source.compression, "SNAPPY")
            with pq.ParquetWriter(self.out, schema, compression=codec) as writer:
                for chunk in self._chunks():
                    writer.write_table(pa.table([_cast_column(chunk, field) for field in schema], schema=schema))

    def abandon(self) -> None:
        self._spool.close()

    def _spool_chunk(self) -> None:
        columns = self._user_columns(self._pending)
        for name, column in columns.items():
            self._types.setdefault(name, set()).add(column.type)
            self._filled[name] += len(column) - column.null_count
        self._rows += len(self._pending)
        for index, (name, kind) in enumerate(self.fields.columns.items()):
            values = [cells[index] for cells in self._pending_added]
            columns[name] = _text_array(values) if kind is str else pa.array(values, _ARROW_TYPES[kind])
        chunk = pa.table(columns)
        start = self._spool.tell()
        with pa.ipc.new_stream(self._spool, chunk.schema) as stream:
            stream.write_table(chunk)
        self._chunk_lengths.append(self._spool.tell() - start)
        self._pending, self._pending_added = [], []
        self._pending_size = 0

    def _user_columns(self, rows: list[Row]) -> dict[str, Any]:
        source = rows[0].source if rows else self.source
        names = dict.fromkeys(name for row in rows for name in row.fields)
        if not rows:
            names = self.fields.user_fields(dict.fromkeys(source.header), source.name)
        if source.schema is None:
            columns = {escape_surrogates(name): _infer_array([row.fields.get(name) for row in rows]) for name in names}
        else:
            table = pa.Table.from_batches([row.arrow for row in rows], source.schema).combine_chunks()
            columns = {name: column for name, column in zip(source.header, table.columns, strict=True) if name in names}
            self._declared = dict(zip(source.header, source.schema, strict=True)) | self._declared
        return aligned(columns, self._types, source)

    def _chunks(self) -> Iterator[Any]:
        self._spool.seek(0)
        for length in self._chunk_lengths:
            yield pa.ipc.open_stream(self._spool.read(length)).read_all()

    def _field(self, name: str) -> Any:
        """The field as its first input declared it, as far as the other inputs' values allow."""
        kind = self._common_type(name)
        field = self._declared.get(name, pa.field(name, kind)).with_name(name).with_type(kind)
        return field.with_nullable(field.nullable or self._filled[name] < self._rows)

    def _common_type(self, name: str) -> Any:
        """The type that holds all of a column's values, or string if no other type does."""
        schemas = [pa.schema([(name, kind)]) for kind in sorted(self._types[name], key=str)]
        try:
            field = pa.unify_schemas(schemas, promote_options="permissive")[0]
            if len(schemas) > 1:
                for chunk in self._chunks():
                    _cast_column(chunk, field)
        except _CONVERSION_ERRORS:
            return pa.string()
        return field.type


def _cast_column(chunk: Any, field: Any) -> Any:
    if field.name not in chunk.schema.names:
        return pa.nulls(len(chunk), field.type)
    if (column := chunk[field.name]).type == field.type:
        return column
    if field.type == pa.string():
        return _text_array(column.to_pylist())
    empty = pa.schema([field]).empty_table()
    return pa.concat_tables([empty, chunk.select([field.name])], promote_options="permissive")[0]


def _infer_array(values: list[Any]) -> Any:
    """Values of mixed types become text. So do empty objects and very deep values, which Parquet cannot store."""
    try:
        parsed = list(map(_parse_numbers, values))
        column = pa.array(parsed)
    except _CONVERSION_ERRORS:
        return _text_array(values)
    kinds = {type(value) for value in parsed if value is not None}
    is_uniform = len(kinds) < 2 or kinds == {int, float}
    return column if is_uniform and _can_store(column.type) else _text_array(values)


def _can_store(kind: Any, depth: int = 0) -> bool:
    children = (kind.field(index).type for index in range(kind.num_fields))
    return depth <= _MAX_NESTING and kind != pa.struct([]) and all(_can_store(child, depth + 1) for child in children)


def _parse_numbers(value: Any) -> Any:
    """Turn JSON's numbers into int and float. Raises ValueError for a number that a float would round."""
    if isinstance(value, RawJSON):
        digits = value.encoded_json
        if digits.lstrip("-").isdecimal():
            return int(digits)
        if digits != "NaN" and Decimal(repr(float(digits))) != Decimal(digits):
            raise ValueError(digits)
        return float(digits)
    if isinstance(value, dict):
        return {name: _parse_numbers(inner) for name, inner in value.items()}
    return list(map(_parse_numbers, value)) if isinstance(value, list) else value


def _text_array(values: list[Any]) -> Any:
    return pa.array([None if value is None else escape_surrogates(as_cell(value)) for value in values], pa.string())
