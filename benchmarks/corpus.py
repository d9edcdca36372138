"""How `detect` grows with the rows and with one row's length, and what reading and writing cost. Needs Linux.

Every run is the real command. Its start-up, timed on a single row, is taken off before times are compared.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import regex

from biasfix.core.records import Record
from biasfix.formats.read.inputs import Inputs
from biasfix.formats.write.outputs import write_rows
from biasfix.moderation.columns import RecordFields
from biasfix.moderation.packs.pack import Pack
from common import LANGS, forgetful, parser, read, timed
from footprint import BIASFIX, PEAK

KINDS = ("jsonl", "json", "csv", "tsv", "jsonl.gz", "csv.zst", "xlsx", "parquet")
PARTS = ("rows", "length", "files", "report")


def measure_command(*arguments: str | Path) -> tuple[float, float]:
    """The command's seconds, and its peak memory in GB."""
    peak, seconds = timed(subprocess.check_output, [sys.executable, "-c", PEAK, *BIASFIX, *map(str, arguments)])
    return seconds, int(peak) * 1024 / 1e9


def save_texts(path: Path, texts: list[str]) -> Path:
    lines = (json.dumps({"id": number, "text": text}, ensure_ascii=False) + "\n" for number, text in enumerate(texts))
    path.write_text("".join(lines), encoding="utf-8")
    return path


def distinct_texts(pool: list[str], count: int) -> list[str]:
    """Each row has its number in every sentence, so that the cache answers none of them."""
    sample = random.Random(0).choices(pool, k=count)
    return [regex.sub(r"^|(?<=[。！？\n]|[.!?] )(?=\w)", f"{number} ", text) for number, text in enumerate(sample)]


def unpunctuated_text(pool: list[str], size: int) -> str:
    """Words in random order with no punctuation, of at most `size` bytes."""
    words = [word for text in pool for word in regex.findall(r"\p{Han}{1,4}|[A-Za-z]+", text)]
    sample = random.Random(0).choices(words, k=size // 2)
    return "".join(f"{word} " if word.isascii() else word for word in sample).encode()[:size].decode(errors="ignore")


def print_growth(name: str, folder: Path, small: list[str], large: list[str]) -> None:
    def run(texts: list[str]) -> tuple[float, float]:
        return measure_command("detect", "-q", save_texts(folder / "in.jsonl", texts), "-o", folder / "out.jsonl")

    start = min(run([small[0][:30], small[-1][-30:]])[0] for _ in range(3))
    time, memory = run(small)
    more_time, more_memory = run(large)
    print(
        f"{name}: {time:.1f} s and {memory:.2f} GB, then {more_time:.1f} s and {more_memory:.2f} GB: "
        f"{more_time / time:.1f} times the time ({(more_time - start) / (time - start):.1f} without start-up), "
        f"{more_memory / memory:.2f} times the memory",
        flush=True,
    )


def copy_rows(source: Path, destination: Path, records: list[Record]) -> None:
    """Read and write the files as `detect` does, with verdicts that are already computed."""
    inputs = Inputs([source])
    fields = RecordFields(Pack.open("default").manifest.labels)
    with write_rows(inputs, destination, fields, None) as output:
        for row, record in zip(inputs.rows(), records, strict=True):
            output.write(row, fields.values(row, record))


def print_file_costs(folder: Path, texts: list[str]) -> None:
    pipeline = forgetful()
    list(pipeline.detect(texts[:20]))
    records, judging = timed(list[Record], pipeline.detect(texts))
    print(f"judging {len(texts)} rows: {len(texts) / judging:.0f} a second")
    for kind in KINDS:
        copy_rows(save_texts(folder / "rows.jsonl", texts), source := folder / f"in.{kind}", records)
        seconds = timed(copy_rows, source, folder / f"out.{kind}", records)[1]
        print(f"{kind}: reading and writing are {seconds / (seconds + judging):.1%} of the run", flush=True)


def print_report_cost(folder: Path, texts: list[str]) -> None:
    """Time `report` on a real run's rows, repeated to a million."""
    measure_command("detect", "-q", save_texts(folder / "in.jsonl", texts), "-o", folder / "out.jsonl")
    rows = (folder / "out.jsonl").read_bytes()
    with (folder / "million.jsonl").open("wb") as out:
        out.writelines(rows for _ in range(1_000_000 // len(texts)))
    seconds, memory = measure_command("report", folder / "million.jsonl", "-o", folder / "page.html")
    size = (folder / "page.html").stat().st_size / 1e6
    print(f"report on a million rows: {seconds:.0f} s, {memory:.2f} GB, a page of {size:.1f} MB", flush=True)


def options() -> argparse.Namespace:
    command = parser(__doc__)
    command.add_argument("--count", type=int, default=1000, help="rows in the smaller run")
    command.add_argument("--only", choices=PARTS, action="append")
    return command.parse_args()


def main() -> None:
    arguments = options()
    wanted = arguments.only or PARTS
    count = arguments.count
    pools = {lang: [row["text"] for row in read(arguments.rows, lang)] for lang in LANGS}
    texts = distinct_texts([text for pool in pools.values() for text in pool], 10 * count)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "rows" in wanted:
            print_growth(f"{count} and {10 * count} rows", folder, texts[:count], texts)
        for lang in LANGS if "length" in wanted else ():
            small, large = ([unpunctuated_text(pools[lang], size)] for size in (100_000, 1_000_000))
            print_growth(f"one row of 0.1 and 1 MB, {lang}", folder, small, large)
        if "files" in wanted:
            print_file_costs(folder, texts[: 2 * count])
        if "report" in wanted:
            print_report_cost(folder, texts[:1000])


if __name__ == "__main__":
    main()
