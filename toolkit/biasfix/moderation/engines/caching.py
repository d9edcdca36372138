"""An engine that caches another engine's results."""

import hashlib
import pickle
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import starmap
from typing import Any, TypeVar

import numpy as np

from biasfix.moderation.engines import Draft, Engine, Request

_MAX_ENTRIES = 5_000_000
_DROP_OLDEST = "DELETE FROM answers WHERE rowid <= (SELECT max(rowid) FROM answers) - ?"

Q = TypeVar("Q")


class CachingEngine:
    """Answers live in SQLite's private temporary file, so memory stays bounded and nothing outlasts the process."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.window = engine.window

    def probabilities(self, lang: str, sentences: Sequence[str]) -> np.ndarray:
        return np.array(self._cached(f"vote {lang}", sentences, partial(self._engine.probabilities, lang)))

    def draft(self, requests: Sequence[Request]) -> list[Draft]:
        return self._cached("draft", requests, self._engine.draft)

    def embed(self, sentences: Sequence[str]) -> np.ndarray:
        return np.array(self._cached("embed", sentences, self._engine.embed))

    def edit_nll(self, lang: str, old: str, new: str) -> float:
        return self._cached("edit_nll", [(lang, old, new)], lambda edits: starmap(self._engine.edit_nll, edits))[0]

    def _cached(self, kind: str, inputs: Sequence[Q], compute: Callable[[list[Q]], Iterable[Any]]) -> list[Any]:
        keys = [hashlib.blake2b(repr((kind, item)).encode(), digest_size=16).digest() for item in inputs]
        known: dict[bytes, Any] = {}
        with suppress(sqlite3.Error):  # if the temporary folder is full, results are computed again
            for key in keys:
                if hit := self._database.execute("SELECT answer FROM answers WHERE key = ?", [key]).fetchone():
                    known[key] = pickle.loads(hit[0])
        if new := {key: item for key, item in zip(keys, inputs, strict=True) if key not in known}:
            known.update(zip(new, compute(list(new.values())), strict=True))
            with suppress(sqlite3.Error), self._database as database:
                rows = [(key, pickle.dumps(known[key])) for key in new]
                database.executemany("INSERT INTO answers VALUES (?, ?)", rows)
                database.execute(_DROP_OLDEST, [_MAX_ENTRIES])
        return [known[key] for key in keys]

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, database.close)
        database.execute("CREATE TABLE answers (key BLOB UNIQUE, answer BLOB)")
        return database
