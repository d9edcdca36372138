"""An engine that caches another engine's results."""

import hashlib
import sqlite3
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

import msgspec
import numpy as np

from biasfix.moderation.engines import Draft, Engine, Opinion, Query, Reading, Request

_MAX_ENTRIES = 5_000_000  # beyond this, the oldest are dropped

Q = TypeVar("Q")


class CachingEngine:
    """Answers live in SQLite's private temporary file, so memory stays bounded and nothing outlasts the process."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.window, self.can_self_debias, self.adviser = engine.window, engine.can_self_debias, engine.adviser

    def read(self, lang: str, queries: Sequence[Query]) -> list[Reading]:
        def compute(new: list[Query]) -> list[Any]:
            return [(reading.probabilities.tolist(), *reading[1:]) for reading in self._engine.read(lang, new)]

        answers = self._cached(f"vote {lang}", queries, compute)
        readings = (
            Reading(np.array(scores), *rest)._replace(pooled=tuple(pooled)) for scores, *rest, pooled in answers
        )
        return [reading._replace(words=tuple((start, end) for start, end in reading.words)) for reading in readings]

    def advise(self, queries: Sequence[Query]) -> list[Opinion]:
        return [Opinion(*answer) for answer in self._cached("advise", queries, self._engine.advise)]

    def draft(self, requests: Sequence[Request]) -> list[Draft]:
        return [msgspec.convert(answer, Draft) for answer in self._cached("draft", requests, self._engine.draft)]

    def criticize(self, lang: str, pairs: Sequence[tuple[str, str]]) -> list[list[float] | None]:
        return self._cached(f"criticize {lang}", pairs, partial(self._engine.criticize, lang))

    def _cached(self, kind: str, inputs: Sequence[Q], compute: Callable[[list[Q]], list[Any]]) -> list[Any]:
        keys = [hashlib.blake2b(repr((kind, item)).encode(), digest_size=16).digest() for item in inputs]
        known: dict[bytes, Any] = {}
        with suppress(sqlite3.Error):  # if the temporary folder is full, results are computed again
            for key in keys:
                if hit := self._database.execute("SELECT answer FROM answers WHERE key = ?", [key]).fetchone():
                    known[key] = msgspec.msgpack.decode(hit[0])
        if new := {key: item for key, item in zip(keys, inputs, strict=True) if key not in known}:
            known.update(zip(new, compute(list(new.values())), strict=True))
            with suppress(sqlite3.Error), self._database as database:
                rows = [(key, msgspec.msgpack.encode(known[key])) for key in new]
                database.executemany("INSERT INTO answers VALUES (?, ?)", rows)
                database.execute(
                    "DELETE FROM answers WHERE rowid <= (SELECT max(rowid) FROM answers) - ?", [_MAX_ENTRIES]
                )
        return [known[key] for key in keys]

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, database.close)
        database.execute("CREATE TABLE answers (key BLOB UNIQUE, answer BLOB)")
        return database
