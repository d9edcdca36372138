"""An engine that answers a repeated question from what it answered before."""

import hashlib
import sqlite3
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

import msgspec
import numpy as np

from biasfix.moderation.engines import Draft, Engine, Request

_MOST = 5_000_000  # answers; the oldest are dropped

Q = TypeVar("Q")


class CachingEngine:
    """Answers live in SQLite's private temporary file, so memory stays bounded and nothing outlasts the process."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.window = engine, engine.window

    def probabilities(self, lang: str, sentences: Sequence[str]) -> np.ndarray:
        ask = partial(self._engine.probabilities, lang)
        return np.array(self._recall(f"vote {lang}", sentences, lambda new: ask(new).tolist()))

    def draft(self, requests: Sequence[Request]) -> list[Draft]:
        def ask(new: list[Request]) -> list[Any]:
            return [(draft.text, bool(draft.finished), float(draft.excess_nll)) for draft in self._engine.draft(new)]

        return [Draft(*answer) for answer in self._recall("draft", requests, ask)]

    def embed(self, sentences: Sequence[str]) -> np.ndarray:
        def ask(new: list[str]) -> list[Any]:
            return [vector.astype(np.float32).tobytes() for vector in self._engine.embed(new)]

        return np.array([np.frombuffer(vector, np.float32) for vector in self._recall("embed", sentences, ask)])

    def edit_nll(self, lang: str, old: str, new: str) -> float:
        return float(self._recall("misfit", [(lang, old, new)], lambda q: [float(self._engine.edit_nll(*q[0]))])[0])

    def _recall(self, kind: str, questions: Sequence[Q], ask: Callable[[list[Q]], list[Any]]) -> list[Any]:
        keys = [hashlib.blake2b(repr((kind, question)).encode(), digest_size=16).digest() for question in questions]
        known: dict[bytes, Any] = {}
        with suppress(sqlite3.Error):  # a full temporary folder costs time, and nothing else
            for key in keys:
                if found := self._store.execute("SELECT answer FROM answers WHERE key = ?", [key]).fetchone():
                    known[key] = msgspec.msgpack.decode(found[0])
        if new := {key: question for key, question in zip(keys, questions, strict=True) if key not in known}:
            known.update(zip(new, ask(list(new.values())), strict=True))
            with suppress(sqlite3.Error), self._store as store:
                rows = [(key, msgspec.msgpack.encode(known[key])) for key in new]
                store.executemany("INSERT INTO answers VALUES (?, ?)", rows)
                store.execute("DELETE FROM answers WHERE rowid <= (SELECT max(rowid) FROM answers) - ?", [_MOST])
        return [known[key] for key in keys]

    @cached_property
    def _store(self) -> sqlite3.Connection:
        store = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, store.close)
        store.execute("CREATE TABLE answers (key BLOB UNIQUE, answer BLOB)")
        return store
