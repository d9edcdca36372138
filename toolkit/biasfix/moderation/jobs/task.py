"""What a job asks of the models, as a value that can be stored in a journal or sent to another machine."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import msgspec

from biasfix.core.defaults import BATCH_SIZE, MIN_CONFIDENCE
from biasfix.core.device import default_precision
from biasfix.core.files import StrPath
from biasfix.core.records import Bias, Record, Rewrite
from biasfix.core.seeds import digest
from biasfix.formats.read.rows import Row
from biasfix.models.self_debias import PLAIN_DECODING, SelfDebias
from biasfix.moderation.engines.caching import CachingEngine
from biasfix.moderation.engines.chat.settings import ChatSettings
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.pipeline import Pipeline, open_engine
from biasfix.moderation.policy import Policy
from biasfix.text.edits import apply_edits
from biasfix.text.markup import Passage

Method = Literal["detect", "classify", "rewrite"]
Results = Generator[tuple[list[Row], list[Record]], None, None]  # batches of rows, each with its records


@dataclass
class Task:
    method: Method
    pack: StrPath | None = None
    engine: str = "local"
    url: str | None = None
    chat: ChatSettings | None = None
    precision: str | None = None
    batch_size: int = BATCH_SIZE
    threshold: float | None = None
    policy: Policy | None = None
    temperatures: Sequence[float] | None = None
    min_confidence: float = MIN_CONFIDENCE
    seed: int = 0
    candidates: bool = False
    self_debias: SelfDebias = PLAIN_DECODING

    def __post_init__(self) -> None:
        if self.engine != "vllm":  # this machine decides, so that a Ray worker or a resumed job uses the same
            self.precision = self.precision or default_precision()

    def settings(self, pack: Pack) -> dict[str, Any]:
        """Every setting that a record depends on."""
        return {
            "command": self.method,
            "pack": digest(pack.manifest),
            "engine": self.engine,
            "precision": self.precision,
            "threshold": self.threshold,
            "policy": self.policy and self.policy.fingerprint,
            "temperatures": self.temperatures and list(map(float, self.temperatures)),
            "min_confidence": float(self.min_confidence),
            "seed": self.seed,
            "candidates": self.candidates,
            "self_debias": digest(self.self_debias),
        } | self._chat_settings()

    def _chat_settings(self) -> dict[str, Any]:
        if self.chat is None:
            return {}
        prompts = digest(self.chat.rewrite_prompt, self.chat.opinion_prompt)
        return {"model": self.chat.model, "second_opinion": self.chat.second_opinion, "prompts": prompts}


class Worker:
    """A task with its models loaded."""

    def __init__(self, task: Task) -> None:
        self.pack, engine = open_engine(task.pack, task.engine, task.url, task.precision, task.batch_size, task.chat)
        pipeline = Pipeline(self.pack, CachingEngine(engine), task.threshold, task.policy)
        # Rewriting is slow. A chat server is sent only the flagged rows, so it needs more of them to stay busy.
        self.batch_rows = task.batch_size if task.method == "rewrite" and not task.chat else engine.window
        self.process = getattr(pipeline, task.method)
        if task.method == "rewrite":
            names = "temperatures", "min_confidence", "seed", "candidates", "self_debias"
            self.process = partial(pipeline.rewrite, **{name: getattr(task, name) for name in names})
            self.process([])  # refuses invalid settings, or a pack with no rewriter, before any input is read

    def __call__(self, batches: Iterator[list[Row]]) -> Results:
        for rows in batches:
            yield rows, list(self.process(texts_of(rows)))


def texts_of(rows: list[Row]) -> list[str | Passage | None]:
    """What the pipeline reads of each row. A line inside a code block comes with the block's opening."""
    texts = [Passage(row.text, row.open_block) if row.text and row.open_block else row.text for row in rows]
    return [None if row.problem else text for row, text in zip(rows, texts, strict=True)]


def encode_record(record: Record) -> dict[str, Any]:
    """A record as JSON values, without its texts. `decode_record` restores them from the row and the edits."""
    fields = record.to_dict()
    del fields["text"]
    fields.get("rewrite", {}).pop("text", None)
    return fields


def decode_record(fields: dict[str, Any], row: Row) -> Record:
    text = None if row.problem else row.text
    rewrite = None
    if "rewrite" in fields:
        rewrite = msgspec.convert(fields["rewrite"] | {"text": None}, Rewrite)
        rewrite = replace(rewrite, text=text and apply_edits(text, rewrite.edits))
    return Record(text=text, bias=msgspec.convert(fields["bias"], Bias), rewrite=rewrite)
