"""The Python interface: split, vote, rewrite, check."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from biasfix.core.errors import BiasfixError
from biasfix.core.limits import MAX_TEXT
from biasfix.core.records import Record
from biasfix.models.self_debias import SelfDebias

if TYPE_CHECKING:
    from biasfix.moderation.engines import Engine
    from biasfix.moderation.packs.pack import Pack
    from biasfix.moderation.policy import Policy
    from biasfix.moderation.rewrite.candidates import CandidateSearch

TEMPERATURES = (0.0, 0.5, 0.8)
BATCH_SIZE = 32
URL = "http://127.0.0.1:8000"

Texts = str | Iterable[str | None]


class Pipeline:
    """Made by `load`. Each method takes a text or many, and yields one record for each, in order.

    Models load when first needed. Use a pipeline from one thread at a time.
    """

    def __init__(self, pack: "Pack", engine: "Engine", threshold: float | None, policy: "Policy | None" = None) -> None:
        from biasfix.moderation.detect.detector import Detector
        from biasfix.moderation.policy import Policy

        if threshold is not None and not 0 <= threshold <= 1:
            raise BiasfixError(f"threshold {threshold}: give a number from 0 to 1")
        self._pack, self._engine = pack, engine
        self._detector = Detector(pack.manifest, engine, threshold, policy or Policy())

    def detect(self, texts: Texts) -> Iterator[Record]:
        """Judge each text. Only flagged texts get labels."""
        return self._judge(texts, label_all=False)

    def classify(self, texts: Texts) -> Iterator[Record]:
        """Like `detect`, but every judged text gets the labels that fit it best, flagged or not."""
        return self._judge(texts, label_all=True)

    def rewrite(
        self,
        texts: Texts,
        *,
        temperatures: Sequence[float] | None = None,
        seed: int = 0,
        candidates: bool = False,
        self_debias: bool | SelfDebias = False,
    ) -> Iterator[Record]:
        """Rewrite flagged sentences, going to a hotter temperature only when the cooler ones fail their checks.

        `temperatures` default to the pack's. `self_debias=True` decodes with the shipped prefix for gender.
        """
        from biasfix.moderation.rewrite.edits import rewritten

        steps, ladder = temperature_schedule(temperatures, self._pack), self._ladder
        if not isinstance(self_debias, bool | SelfDebias):
            raise BiasfixError(f"self_debias {self_debias!r}: give True, or a biasfix.SelfDebias")
        debias = self_debias if isinstance(self_debias, SelfDebias) else SelfDebias() if self_debias else None

        def records() -> Iterator[Record]:
            for window in _windows(texts, self._engine.window):
                readings = self._detector.analyze(window)
                flagged = [found for reading in readings for found in reading.flagged]
                attempts = ladder.search(flagged, steps, seed, debias)
                for reading in readings:
                    rewrite = rewritten(reading, attempts, candidates)
                    yield Record(text=reading.text, bias=reading.bias(label_all=False), rewrite=rewrite)

        return records()

    def export(self, folder: str | os.PathLike[str]) -> None:
        """Write each expert, and the rewriter, as an ordinary PEFT adapter under `folder`."""
        from biasfix.moderation.packs.export import export

        export(self._pack, folder)

    def _judge(self, texts: Texts, label_all: bool) -> Iterator[Record]:
        for window in _windows(texts, self._engine.window):
            for reading in self._detector.analyze(window):
                yield Record(text=reading.text, bias=reading.bias(label_all))

    @cached_property
    def _ladder(self) -> "CandidateSearch":
        from biasfix.moderation.rewrite.candidates import CandidateSearch

        return CandidateSearch(self._pack.rewriter, self._engine, self._detector)


def load(
    pack: str | os.PathLike[str] | None = None,
    *,
    engine: Literal["local", "vllm"] = "local",
    url: str | None = None,
    precision: Literal["float32", "bfloat16", "int8"] | None = None,
    threshold: float | None = None,
    batch_size: int = BATCH_SIZE,
    policy: str | os.PathLike[str] | None = None,
) -> Pipeline:
    """Open a pack: a shipped one by name, or a folder made by `biasfix train`.

    `pack` defaults to `default` on the local engine, and to `instruct` on vllm, whose server at `url` is checked at
    once. `precision` defaults to int8 on a CPU, and to float32 where CUDA or MPS is present. `threshold` replaces the
    threshold of the pack, or of `policy`, a file made by `biasfix calibrate`. Bad arguments, damaged packs and unusable
    servers raise `BiasfixError`.
    """
    from biasfix.moderation.engines.caching import CachingEngine
    from biasfix.moderation.policy import Policy

    chosen, runner = open_engine(pack, engine, url, precision, batch_size)
    rules = None if policy is None else Policy.open(policy)
    if rules:
        rules.warn_if_pack_differs(chosen)
    return Pipeline(chosen, CachingEngine(runner), threshold, rules)


def open_engine(
    name: str | os.PathLike[str] | None, engine: str, url: str | None, precision: str | None, batch_size: int
) -> "tuple[Pack, Engine]":
    from biasfix.moderation.packs.pack import Pack

    url = server_url(engine, url)
    if precision not in (None, "float32", "bfloat16", "int8"):
        raise BiasfixError(f"precision {precision!r}: unknown; use float32, bfloat16 or int8")
    if batch_size < 1:
        raise BiasfixError(f"batch size {batch_size}: give 1 or more")
    if url is None:
        from biasfix.moderation.engines.local import LocalEngine

        pack = Pack.open("default" if name is None else name)
        return pack, LocalEngine(pack, precision, batch_size)
    if precision:
        raise BiasfixError(f"precision {precision}: with the vllm engine, the server's --dtype decides; leave it out")
    from biasfix.moderation.engines.vllm.engine import VllmEngine

    pack = Pack.open("instruct" if name is None else name)
    return pack, VllmEngine(pack, url, batch_size)


def server_url(engine: str, url: str | None) -> str | None:
    """The server's address, or None for the local engine."""
    if engine not in ("local", "vllm"):
        raise BiasfixError(f"engine {engine!r}: unknown; use local or vllm")
    if engine == "local" and url is not None:
        raise BiasfixError("--url: the local engine uses no server; add --engine vllm")
    return None if engine == "local" else URL if url is None else url


def temperature_schedule(temperatures: Sequence[float] | None, pack: "Pack") -> list[float]:
    if temperatures is None:
        temperatures = pack.rewriter.temperatures or TEMPERATURES
    if not temperatures or not all(math.isfinite(value) and value >= 0 for value in temperatures):
        raise BiasfixError(f"temperatures {list(temperatures)}: give one or more numbers from 0 up")
    return sorted(set(map(float, temperatures)))


def _windows(texts: Texts, most: int) -> Iterator[list[str | None]]:
    window: list[str | None] = []
    size = 0
    for text in [texts] if isinstance(texts, str) else texts:
        window.append(text)
        size += len(text) if isinstance(text, str) else 0
        if len(window) == most or size >= MAX_TEXT:
            yield window
            window, size = [], 0
    if window:
        yield window
