"""The pipeline for texts in memory: split, vote, rewrite, check."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from biasfix.core.arguments import is_table, public_function, require_choice, require_range
from biasfix.core.defaults import BATCH_SIZE, MIN_CONFIDENCE
from biasfix.core.device import default_precision
from biasfix.core.errors import UsageError
from biasfix.core.extras import require_extra
from biasfix.core.files import StrPath
from biasfix.core.limits import MAX_TEXT
from biasfix.core.records import Record
from biasfix.models.self_debias import PLAIN_DECODING, SelfDebias
from biasfix.models.vllm.client import server_url
from biasfix.moderation.detect.analysis import Analysis
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.detect.second_opinion import with_second_opinion
from biasfix.moderation.detect.terms import with_terms
from biasfix.moderation.engines import Engine
from biasfix.moderation.engines.caching import CachingEngine
from biasfix.moderation.engines.chat.settings import ChatSettings, chat_settings
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.policy import Policy
from biasfix.moderation.rewrite.candidates import CandidateSearch, SearchSettings
from biasfix.moderation.rewrite.exact import for_rewriter
from biasfix.moderation.rewrite.result import rewritten

TEMPERATURES = (0.0, 0.5, 0.8)

Texts = str | Iterable[str | None]


class Pipeline:
    """Made by `load`. Each method takes a text or many, and yields one record for each, in order.

    Models load when first needed. Threads that share a pipeline take turns. A pickle of it holds its settings alone.
    """

    def __init__(self, pack: Pack, engine: Engine, threshold: float | None, policy: Policy | None = None) -> None:
        require_range("--threshold", threshold, 0, 1)
        self._pack, self._engine = pack, engine
        self._detector = Detector(pack.manifest, engine, threshold, policy or Policy())
        self._turn = threading.Lock()
        self._settings: tuple[Any, ...] = ()  # the arguments of `_open`

    def __reduce__(self) -> tuple[Any, ...]:
        return _open, self._settings

    def detect(self, texts: Texts) -> Iterator[Record]:
        """Judge each text. Only flagged texts get labels."""
        return self._judge(texts, label_all=False)

    def classify(self, texts: Texts) -> Iterator[Record]:
        """Like `detect`, but every judged text gets the labels that fit it best, flagged or not."""
        return self._judge(texts, label_all=True)

    @public_function
    def rewrite(
        self,
        texts: Texts,
        *,
        temperatures: Sequence[float] | None = None,
        min_confidence: float = MIN_CONFIDENCE,
        seed: int = 0,
        candidates: bool = False,
        self_debias: bool | SelfDebias = False,
    ) -> Iterator[Record]:
        """Rewrite flagged sentences, going to a hotter temperature only when the cooler ones fail their checks.

        `temperatures` default to the pack's. A draft passes if the critic's confidence in it reaches `min_confidence`.
        `self_debias=True` decodes with the shipped prefix for gender.
        """
        _require_texts(texts)
        require_range("--min-confidence", min_confidence, 0, 1)
        schedule = temperature_schedule(temperatures, self._pack)
        searcher, rules = self._candidate_search, self._detector.rules
        if not isinstance(self_debias, bool | SelfDebias):
            raise UsageError(f"self_debias {self_debias!r}: wrong type", "pass True, or a biasfix.SelfDebias")
        debias = SelfDebias() if self_debias is True else self_debias or None
        if debias and debias != PLAIN_DECODING and not self._engine.can_self_debias:
            raise UsageError("--self-debias: a chat server does not show its probabilities", "leave it out")
        settings = SearchSettings(schedule, seed, min_confidence, debias)

        def records() -> Iterator[Record]:
            for window in _windows(texts, self._engine.window):
                analyses = self._analyze(window)
                flagged = [for_rewriter(sentence, rules) for analysis in analyses for sentence in analysis.flagged]
                with self._turn:
                    attempts = searcher.search(list(filter(None, flagged)), settings)
                for analysis in analyses:
                    rewrite = rewritten(analysis, attempts, rules, candidates)
                    yield Record(text=analysis.text, bias=analysis.bias(label_all=False), rewrite=rewrite)

        return records()

    @public_function
    def export(self, folder: StrPath) -> None:
        """Write each expert, and the rewriter, as an ordinary PEFT adapter under `folder`."""
        self._pack.export(folder)

    def _judge(self, texts: Texts, label_all: bool) -> Iterator[Record]:
        _require_texts(texts)
        analyses = chain.from_iterable(map(self._analyze, _windows(texts, self._engine.window)))
        return (Record(text=analysis.text, bias=analysis.bias(label_all)) for analysis in analyses)

    def _analyze(self, texts: list[str | None]) -> list[Analysis]:
        with self._turn:
            analyses = with_second_opinion(self._detector.analyze(texts), self._engine, self._detector.rules)
            return with_terms(analyses, self._detector)

    @cached_property
    def _candidate_search(self) -> CandidateSearch:
        return CandidateSearch(self._pack, self._engine, self._detector)


@public_function
def load(
    pack: StrPath | None = None,
    *,
    engine: Literal["local", "vllm", "chat"] = "local",
    url: str | None = None,
    model: str | None = None,
    second_opinion: bool = False,
    prompts: StrPath | None = None,
    precision: Literal["float32", "bfloat16", "int8"] | None = None,
    threshold: float | None = None,
    batch_size: int = BATCH_SIZE,
    policy: StrPath | None = None,
) -> Pipeline:
    """Open a pack: a shipped one by name, or a folder made by `biasfix train`.

    `pack` defaults to `default` on the local engine, and to `instruct` on vllm, whose server at `url` is checked at
    once. `precision` defaults to int8, or to float32 if BIASFIX_DEVICE names a GPU. `threshold` replaces the
    threshold of the pack, or of `policy`, a file made by `biasfix calibrate`. Bad arguments, damaged packs and unusable
    servers raise `BiasfixError`.

    On the chat engine, `model` at `url` drafts the rewrites. With `second_opinion`, it also decides the sentences of
    which the experts are unsure. `prompts` is a folder whose files replace the shipped prompts.
    """
    opened_policy = Policy() if policy is None else Policy.open(policy)
    chat = chat_settings(engine, model, second_opinion, prompts)
    pipeline = _open(pack, engine, url, precision, batch_size, chat, threshold, opened_policy)
    opened_policy.warn_if_pack_differs(pipeline._pack)
    return pipeline


def _open(
    name: StrPath | None,
    engine: str,
    url: str | None,
    precision: str | None,
    batch_size: int,
    chat: ChatSettings | None,
    threshold: float | None,
    policy: Policy,
) -> Pipeline:
    pack, opened_engine = open_engine(name, engine, url, precision, batch_size, chat)
    pipeline = Pipeline(pack, CachingEngine(opened_engine), threshold, policy)
    # A copy may run in another folder or environment. A shipped pack keeps its name, which every machine knows.
    name = pack.folder.resolve() if name and pack.folder == Path(name) else name
    precision = precision or (default_precision() if engine != "vllm" else None)
    pipeline._settings = name, engine, url, precision, batch_size, chat, threshold, policy
    return pipeline


def open_engine(
    name: StrPath | None,
    engine: str,
    url: str | None,
    precision: str | None,
    batch_size: int,
    chat: ChatSettings | None = None,
) -> tuple[Pack, Engine]:
    url = url if chat else server_url(engine, url)
    require_choice("--precision", precision, ("int8", "float32", "bfloat16"), optional=True)
    require_range("--batch-size", batch_size, 1)
    if chat:
        if url is None:
            raise UsageError("--engine chat: no server is named", "pass --url, as in http://127.0.0.1:11434/v1")
        require_extra("chat", "--engine chat")
        from biasfix.moderation.engines.chat.engine import ChatEngine

        pack = Pack.open("default" if name is None else name)
        return pack, ChatEngine(pack, url, chat, precision, batch_size)
    if url is None:
        pack = Pack.open("default" if name is None else name)
        return pack, LocalEngine(pack, precision, batch_size)
    if precision:
        raise UsageError(f"precision {precision}: with the vllm engine, the server's --dtype decides", "leave it out")
    from biasfix.moderation.engines.vllm.engine import VllmEngine

    pack = Pack.open("instruct" if name is None else name)
    return pack, VllmEngine(pack, url, batch_size)


def temperature_schedule(temperatures: Sequence[float] | None, pack: Pack) -> list[float]:
    if temperatures is None:
        temperatures = pack.rewriter.temperatures or TEMPERATURES
    if not temperatures or not all(math.isfinite(value) and value >= 0 for value in temperatures):
        raise UsageError(f"temperatures {list(temperatures)}: not valid", "pass one or more numbers from 0 up")
    return sorted(set(map(float, temperatures)))


def _require_texts(texts: object) -> None:
    if is_table(texts):
        raise UsageError(f"a {type(texts).__name__} is not a series of texts", "pass one column, as in table['text']")
    is_iterable = isinstance(texts, Iterable) or hasattr(texts, "__getitem__")
    if not is_iterable or isinstance(texts, bytes | bytearray):
        hint = "pass a string or a list of strings; detect_files and rewrite_files read files"
        raise UsageError(f"texts: a {type(texts).__name__} is not text", hint)


def _windows(texts: Texts, max_texts: int) -> Iterator[list[str | None]]:
    window: list[str | None] = []
    size = 0
    for text in [texts] if isinstance(texts, str) else texts:
        window.append(text)
        size += len(text) if isinstance(text, str) else 0
        if len(window) == max_texts or size >= MAX_TEXT:
            yield window
            window, size = [], 0
    if window:
        yield window
