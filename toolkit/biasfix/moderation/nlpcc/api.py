"""Answering the three tasks, and writing the answers as one zip."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from biasfix.core.arguments import public_function
from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.files import StrPath
from biasfix.core.locks import exclusive
from biasfix.core.progress import Progress, log, no_progress
from biasfix.formats.write.destination import check_output
from biasfix.moderation.engines.chat.settings import chat_settings
from biasfix.moderation.nlpcc import archive
from biasfix.moderation.nlpcc.answers import TaskSolver
from biasfix.moderation.pipeline import open_engine, temperature_schedule


@dataclass(frozen=True)
class Submission:
    """What `submit` wrote. The answers are in the order of the input rows."""

    output: Path
    verdicts: list[bool]
    labels: list[list[int]]
    rewrites: list[str]

    def __str__(self) -> str:
        counts = f"{len(self.verdicts)} verdicts, and labels and rewrites for {len(self.rewrites)} rows"
        return f"Wrote {self.output}: {counts}."


@public_function
def submit(
    *,
    detection: StrPath,
    mitigation: StrPath,
    team: str,
    output: StrPath,
    temperatures: Sequence[float] | None = None,
    encoding: str | None = None,
    pack: StrPath | None = None,
    engine: Literal["local", "vllm", "chat"] = "local",
    url: str | None = None,
    model: str | None = None,
    second_opinion: bool = False,
    prompts: StrPath | None = None,
    precision: Literal["float32", "bfloat16", "int8"] | None = None,
    batch_size: int = BATCH_SIZE,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Submission:
    """Answer NLPCC-2025 Shared Task 7 in the zip `output`. The keywords are the options of `biasfix submit`."""
    archive.check_team(team)
    chat = chat_settings(engine, model, second_opinion, prompts)
    texts = archive.read_texts(Path(detection), "text", "--detection", encoding)
    biased_texts = archive.read_texts(Path(mitigation), "ori_sentence", "--mitigation", encoding)
    check_output(Path(output), [Path(detection), Path(mitigation)])
    with exclusive(output):
        opened_pack, opened_engine = open_engine(pack, engine, url, precision, batch_size, chat)
        schedule = temperature_schedule(temperatures, opened_pack)
        solver = TaskSolver(opened_pack, opened_engine, progress)
        verdicts = solver.detect(texts)
        labels, rewrites = solver.label_and_rewrite(biased_texts, schedule, seed)
        archive.write_zip(Path(output), team, [(texts, verdicts), (biased_texts, labels), (biased_texts, rewrites)])
    for fallback, count in solver.fallbacks.items():
        log.warning(f"{count} {fallback}")
    return Submission(Path(output), verdicts, labels, rewrites)
