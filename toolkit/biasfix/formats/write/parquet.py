"""Rows with their records as Parquet. A column's type is known only after its last row, so chunks wait on disk."""

import tempfile
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from simplejson import RawJSON

from biasfix.core.limits import MAX_TEXT
from biasfix.core.records import Record
from biasfix.formats.read.rows import Format, Row, Source
from biasfix.formats.write.columns import Columns
from biasfix.formats.write.tables import aligned
from biasfix.formats.write.values import as_cell, whole
from biasfix.formats.write.writers import Writer

_ROWS, _SIZE = 4096, 16 * MAX_TEXT  # of a chunk, which becomes a row group
_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_MISFITS = (pa.ArrowException, OverflowError, ValueError, TypeError)


class Parquet(Writer):
    format = Format.PARQUET

    def __init__(self, out: BinaryIO, source: Source, columns: Columns) -> None:
        super().__init__(out, source, columns)
        self._first, self._spool = source, tempfile.TemporaryFile()  # noqa: SIM115
        self._held: list[tuple[Row, dict[str, Any], list[Any]]] = []
        self._size, self._lengths = 0, list[int]()
        self._types: dict[str, set[Any]] = {}  # those that each of the user's columns has had

    def write(self, row: Row, record: Record) -> None:
        if self._held and (len(self._held) == _ROWS or self._size > _SIZE or row.source is not self._held[0][0].source):
            self._set_aside(self._held[0][0].source)
        self._held.append((row, self._columns.own(row.fields, row.place), self._columns.flat(row, record)))
        self._size += len(repr(row.fields))

    def close(self) -> None:
        with self._spool:
            self._set_aside(self._held[0][0].source if self._held else self._first)
            own = [pa.field(name, self._common(name)) for name in self._types]
            added = map(pa.field, self._columns.headings, map(_TYPES.get, self._columns.kinds))
            schema = pa.schema([*own, *added], self._first.schema and self._first.schema.metadata)
            with pq.ParquetWriter(self._out, schema) as writer:
                for chunk in self._chunks():
                    writer.write_table(pa.table([_conformed(chunk, field) for field in schema], schema=schema))

    def abandon(self) -> None:
        self._spool.close()

    def _set_aside(self, source: Source) -> None:
        rows = [own for _, own, _ in self._held] or [self._columns.own(dict.fromkeys(source.header), source.name)]
        names = dict.fromkeys(name for own in rows for name in own)
        if source.schema is None:
            own = {whole(name): _inferred([own.get(name) for _, own, _ in self._held]) for name in names}
        else:
            read = pa.Table.from_batches([row.arrow for row, _, _ in self._held], source.schema).combine_chunks()
            own = {name: column for name, column in zip(source.header, read.columns, strict=True) if name in names}
        own = aligned(own, self._types, source)
        for name, column in own.items():
            self._types.setdefault(name, set()).add(column.type)
        for index, (name, kind) in enumerate(zip(self._columns.headings, self._columns.kinds, strict=True)):
            values = [added[index] for _, _, added in self._held]
            own[name] = _texts(values) if kind is str else pa.array(values, _TYPES[kind])
        chunk, start = pa.table(own), self._spool.tell()
        with pa.ipc.new_stream(self._spool, chunk.schema) as stream:
            stream.write_table(chunk)
        self._lengths.append(self._spool.tell() - start)
        self._held, self._size = [], 0

    def _chunks(self) -> Iterator[Any]:
        self._spool.seek(0)
        for length in self._lengths:
            yield pa.ipc.open_stream(self._spool.read(length)).read_all()

    def _common(self, name: str) -> Any:
        """The type that holds all of a column's values; text, where no other does."""
        schemas = [pa.schema([(name, kind)]) for kind in sorted(self._types[name], key=str)]
        try:
            field = pa.unify_schemas(schemas, promote_options="permissive")[0]
            for chunk in self._chunks() if len(schemas) > 1 else []:
                _conformed(chunk, field)
        except _MISFITS:
            return pa.string()
        return field.type


def _conformed(chunk: Any, field: Any) -> Any:
    if field.name not in chunk.schema.names:
        return pa.nulls(len(chunk), field.type)
    if (column := chunk[field.name]).type == field.type:
        return column
    if field.type == pa.string():
        return _texts(column.to_pylist())
    return pa.concat_tables(
        [pa.schema([field]).empty_table(), chunk.select([field.name])], promote_options="permissive"
    )[0]


def _inferred(values: list[Any]) -> Any:
    try:
        plain = list(map(_plain, values))
        kinds = {type(value) for value in plain} - {type(None)}
        column = pa.array(plain)
    except _MISFITS:
        return _texts(values)
    sound = (len(kinds) < 2 or kinds == {int, float}) and "struct<>" not in str(column.type)
    return column if sound else _texts(values)


def _plain(value: Any) -> Any:
    if isinstance(value, RawJSON):
        spelled = value.encoded_json
        if spelled.lstrip("-").isdecimal():
            return int(spelled)
        if spelled != "NaN" and Decimal(repr(float(spelled))) != Decimal(spelled):
            raise ValueError(spelled)
        return float(spelled)
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _texts(values: list[Any]) -> Any:
    return pa.array([None if value is None else whole(as_cell(value)) for value in values], pa.string())
