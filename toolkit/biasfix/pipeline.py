"""The Python interface: split, vote, rewrite, check."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from biasfix.errors import BiasfixError
from biasfix.reading.rows import MAX_TEXT
from biasfix.records import Record

if TYPE_CHECKING:
    from biasfix.engines import Engine
    from biasfix.packs.pack import Pack
    from biasfix.rewriting.ladder import Ladder

TEMPERATURES = (0.0, 0.5, 0.8)
BATCH_SIZE = 32
WINDOW = 256  # texts in hand at once

Texts = str | Iterable[str | None]


class Pipeline:
    """Made by `load`. Each method takes a text or many, and yields one record for each, in order.

    Models load when first needed. Use a pipeline from one thread at a time.
    """

    def __init__(self, pack: "Pack", engine: "Engine", threshold: float | None) -> None:
        from biasfix.voting.panel import Panel

        self._pack, self._engine = pack, engine
        self._panel = Panel(pack.manifest, engine, threshold)

    def detect(self, texts: Texts) -> Iterator[Record]:
        """Judge each text. Only flagged texts get labels."""
        return self._judge(texts, label_all=False)

    def classify(self, texts: Texts) -> Iterator[Record]:
        """Like `detect`, but every judged text gets the labels that fit it best, flagged or not."""
        return self._judge(texts, label_all=True)

    def rewrite(
        self, texts: Texts, *, temperatures: Sequence[float] = TEMPERATURES, seed: int = 0, candidates: bool = False
    ) -> Iterator[Record]:
        """Rewrite flagged sentences, going to a hotter temperature only when the cooler ones fail their checks."""
        from biasfix.rewriting.edits import rewritten

        steps, ladder = ladder_of(temperatures), self._ladder

        def records() -> Iterator[Record]:
            for window in _windows(texts):
                readings = self._panel.read(window)
                attempts = ladder.climb([found for reading in readings for found in reading.flagged], steps, seed)
                for reading in readings:
                    rewrite = rewritten(reading, attempts, candidates)
                    yield Record(text=reading.text, bias=reading.bias(label_all=False), rewrite=rewrite)

        return records()

    def export(self, folder: str | os.PathLike[str]) -> None:
        """Write each expert, and the rewriter, as an ordinary PEFT adapter under `folder`."""
        from biasfix.packs.export import export

        export(self._pack, folder)

    def _judge(self, texts: Texts, label_all: bool) -> Iterator[Record]:
        for window in _windows(texts):
            for reading in self._panel.read(window):
                yield Record(text=reading.text, bias=reading.bias(label_all))

    @cached_property
    def _ladder(self) -> "Ladder":
        from biasfix.rewriting.ladder import Ladder

        return Ladder(self._pack.rewriter, self._engine, self._panel)


def load(
    pack: str | os.PathLike[str] = "default",
    *,
    engine: Literal["local"] = "local",
    precision: Literal["float32", "int8"] | None = None,
    threshold: float | None = None,
    batch_size: int = BATCH_SIZE,
) -> Pipeline:
    """Open a pack: a shipped one by name, or a folder made by `biasfix train`.

    `precision` defaults to int8 on a CPU, and to float32 where CUDA or MPS is present. `threshold` replaces the
    pack's threshold for the verdict. Bad arguments and damaged packs raise `BiasfixError`.
    """
    from biasfix.engines.local import LocalEngine
    from biasfix.packs.pack import Pack

    if engine != "local":
        raise BiasfixError(f"engine {engine!r}: unknown; use local")
    if precision not in (None, "float32", "int8"):
        raise BiasfixError(f"precision {precision!r}: unknown; use float32 or int8")
    if threshold is not None and not 0 <= threshold <= 1:
        raise BiasfixError(f"threshold {threshold}: give a number from 0 to 1")
    if batch_size < 1:
        raise BiasfixError(f"batch size {batch_size}: give 1 or more")
    opened = Pack.open(pack)
    return Pipeline(opened, LocalEngine(opened, precision, batch_size), threshold)


def ladder_of(temperatures: Sequence[float]) -> list[float]:
    if not temperatures or not all(math.isfinite(value) and value >= 0 for value in temperatures):
        raise BiasfixError(f"temperatures {list(temperatures)}: give one or more numbers from 0 up")
    return sorted(set(map(float, temperatures)))


def _windows(texts: Texts) -> Iterator[list[str | None]]:
    window: list[str | None] = []
    size = 0
    for text in [texts] if isinstance(texts, str) else texts:
        window.append(text)
        size += len(text) if isinstance(text, str) else 0
        if len(window) == WINDOW or size >= MAX_TEXT:
            yield window
            window, size = [], 0
    if window:
        yield window
