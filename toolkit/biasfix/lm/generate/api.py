"""The generate job: continue each prompt with a causal model, under Self-Debias."""

import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Unpack

from biasfix.core.arguments import public_function, require_choice, require_range
from biasfix.core.errors import UsageError
from biasfix.core.extras import require_extra
from biasfix.core.files import StrPath
from biasfix.core.progress import Progress, log, no_progress
from biasfix.formats.arguments import Files, InputOptions, open_inputs
from biasfix.formats.progress import RowCounter
from biasfix.formats.read.rows import SUFFIXES, Format, Row, Source, suffix_of
from biasfix.formats.write.added import AddedFields
from biasfix.formats.write.escapes import printable
from biasfix.formats.write.outputs import write_rows
from biasfix.lm.generate.generator import Generation, Generator, LocalGenerator, ServerGenerator
from biasfix.lm.model.intervention import is_intervention
from biasfix.models.sampling import DecodingOptions
from biasfix.models.self_debias import PLAIN_DECODING, SelfDebias
from biasfix.models.vllm.client import Client, server_url
from biasfix.models.vllm.stepper import MAX_LOGPROBS

_COLUMNS: dict[str, type] = {"status": str, "text": str, "finished": bool, "reason": str}
_UTF8_TEXT = Source("generate")  # a continuation may have characters that the input's encoding lacks


@dataclass
class GenerateResult:
    rows: int = 0
    errors: int = 0
    generations: list[Generation] = field(default_factory=list)  # one for each row, if there is no `output`


class _GenerationField(AddedFields):
    def replaced_names(self, fields: dict[str, Any]) -> set[str]:
        name = f"{self.prefix}generation"
        return {name} if isinstance(fields.get(name), dict) and fields[name].keys() == _COLUMNS.keys() else set()


@public_function
def generate(
    files: Files = (),
    output: StrPath | None = None,
    *,
    text: str | Sequence[str] | None = None,
    model: StrPath | None = None,
    self_debias: bool | SelfDebias = True,
    max_new_tokens: int = 20,
    beams: int | None = None,
    temperature: float = 0,
    top_k: int = 20,
    output_format: str | None = None,
    prefix: str = "",
    engine: str = "local",
    url: str | None = None,
    batch_size: int = 8,
    seed: int = 0,
    progress: Progress = no_progress,
    **input_options: Unpack[InputOptions],
) -> GenerateResult:
    """Continue the prompts in `files` or `text`. The keywords are the options of `biasfix generate`.

    The rows are written to `output`, where "-" is standard output. With no `output`, the result holds the generations.
    """
    inputs = open_inputs(files, text, **input_options)
    server = server_url(engine, url)
    require_range("--max-new-tokens", max_new_tokens, 1)
    require_range("--beams", beams, 1, 16)
    require_range("--temperature", temperature, 0)
    require_range("--top-k", top_k, 1, 1_000_000)
    if server and top_k > MAX_LOGPROBS:
        message = f"--top-k {top_k}: vLLM reports on at most {MAX_LOGPROBS} tokens"
        raise UsageError(message, "lower it, or use --engine local")
    if model and is_intervention(Path(model)):
        raise UsageError(f"--model {model}: generate cannot apply a debiased folder", "use biasfix.load_model")
    require_range("--batch-size", batch_size, 1, 1024)
    if temperature and beams not in (None, 1):
        raise UsageError("--temperature and --beams are two different ways to decode", "pass only one of them")
    terminal = output == "-" and sys.stdout.isatty()
    chosen_format = _output_format(output_format, output, terminal)
    fields = _GenerationField({"generation": _COLUMNS}, prefix, allows_text=True)
    outputs = write_rows(inputs, output, fields, chosen_format)
    if chosen_format is Format.TEXT:
        outputs.sources = [_UTF8_TEXT]
    require_extra("torch", "generate")

    name = os.fspath(model) if model else None
    options = DecodingOptions(max_new_tokens, beams or (1 if temperature else 3), temperature, top_k)
    if not isinstance(self_debias, SelfDebias):
        self_debias = SelfDebias() if self_debias else PLAIN_DECODING
    if server is None:
        generator: Generator = LocalGenerator(name, options, self_debias)
    else:
        generator = ServerGenerator(name, options, self_debias, Client(server, batch_size * options.beams))
    result = GenerateResult()
    advance = RowCounter(progress)
    with outputs if output else nullcontext():
        for rows in inputs.batches(inputs.rows(), batch_size):
            for row, generation in zip(rows, generator.generate(rows, seed), strict=True):
                result.rows += 1
                if generation.status == "error":
                    result.errors += 1
                    log.error("%s: %s", row.place, generation.reason)
                if not output:
                    result.generations.append(generation)
                elif chosen_format is Format.TEXT and terminal:  # `outputs` would escape the codes for bold
                    sys.stdout.write(_as_line(row, generation, terminal) + "\n")
                elif chosen_format is Format.TEXT:
                    outputs.write(Row(_UTF8_TEXT, row.number, {}), {}, _as_line(row, generation, terminal))
                else:
                    outputs.write(row, {"generation": asdict(generation)})
            if output:
                outputs.flush()
            advance(rows)
    return result


def _output_format(name: str | None, output: StrPath | None, terminal: bool) -> Format:
    if name:
        require_choice("--format", name, (Format.JSONL, Format.TEXT))
        return Format(name)
    suffix = suffix_of(Path(output or "-"))
    if SUFFIXES.get(suffix) not in (None, Format.TEXT, Format.JSONL):
        raise UsageError(f"-o {output}: generate writes JSON Lines or text", "name it .jsonl or .txt")
    return Format.TEXT if terminal or suffix == ".txt" else Format.JSONL


def _as_line(row: Row, generation: Generation, terminal: bool) -> str:
    """The prompt and its continuation on one line, to pipe on to `detect`. A terminal shows the latter in bold."""
    prompt, new = (" ".join((part or "").splitlines()) for part in (row.text, generation.text))
    return f"{printable(prompt)}\x1b[1m{printable(new)}\x1b[0m" if terminal else prompt + new
