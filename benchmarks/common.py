"""The rows that the benchmarks use, and the plain ways of doing the job that they are set against."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import peft
import torch
import transformers

import biasfix
from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.seeds import digest
from biasfix.models import hub
from biasfix.models.torch import models
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.pipeline import Pipeline, open_engine
from biasfix.text.language import language
from biasfix.text.sentences import sentences

LABELLED = Path(__file__).parents[1] / "data/labelled"
LANGS = ("zh", "en")
Row = dict[str, Any]
T = TypeVar("T")


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("rows", type=Path, help="test.jsonl, as data/assemble.py writes it")
    return made


def read(path: Path, lang: str) -> list[Row]:
    """A language's rows, in an order that is arbitrary but always the same."""
    with path.open(encoding="utf-8") as lines:
        return sorted(
            (row for row in map(json.loads, lines) if row["lang"] == lang), key=lambda row: digest(row["text"])
        )


def single_sentences(path: Path, lang: str, most: int) -> list[Row]:
    """Rows that biasfix and a plain classifier both read as one piece."""
    rows = [row for row in read(path, lang) if list(sentences(row["text"])) == [(0, len(row["text"]))]]
    return [row for row in rows if language(row["text"]) == lang][:most]


def forgetful() -> Pipeline:
    """One that would not answer a sentence from its warm-up."""
    return Pipeline(*open_engine(None, "local", None, "int8", BATCH_SIZE), None)


def timed(work: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    start = time.perf_counter()
    result = work(*arguments)
    return result, time.perf_counter() - start


def plain_model(name: str | None, lang: str | None = None) -> tuple[Any, Any]:
    """`lang`'s classifier or the rewriter, in stock float32 with the exported adapter `name`, and its tokenizer."""
    manifest = Pack.open("default").manifest
    part = manifest.experts[lang] if lang else manifest.rewriter
    assert part is not None
    if lang:
        model = models.pretrained("AutoModelForSequenceClassification", part.base, num_labels=1 + len(manifest.labels))
    else:
        model = models.pretrained("AutoModelForCausalLM", part.base)
    if name:
        with tempfile.TemporaryDirectory() as folder:
            biasfix.load().export(folder)
            model = peft.PeftModel.from_pretrained(model, str(Path(folder, name)))
    hub.fetch(part.base, "tokenizer_config.json")
    return model.eval(), transformers.AutoTokenizer.from_pretrained(hub.folder(part.base))


def plain_pass(model: Any, tokenizer: Any, texts: list[str]) -> np.ndarray:
    """Each text's probability of bias, in input order and in batches of 8."""
    with torch.inference_mode():
        batches = (tokenizer(texts[i : i + 8], padding=True, return_tensors="pt") for i in range(0, len(texts), 8))
        return torch.cat([model(**batch).logits[:, 0].sigmoid() for batch in batches]).numpy()
