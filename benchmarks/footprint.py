"""Time to the first verdict beside a stock transformers pipeline, and peak memory. Needs Linux."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from biasfix.models import hub
from biasfix.moderation.packs.pack import Pack
from common import LANGS, parser, single_sentences

BIASFIX = [sys.executable, "-c", "from biasfix.cli import main; main()"]
STOCK = "import sys, transformers; print(transformers.pipeline('text-classification', sys.argv[1])(sys.argv[2]))"
# A child's peak starts from its parent's size, so a small process in between does the measuring.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def first_line(command: list[str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if not (process.stdout and process.stdout.readline()):
            raise RuntimeError(f"no output from {command}")
        return time.perf_counter() - start


def main() -> None:
    path = parser(__doc__).parse_args().rows
    texts = {lang: [row["text"] for row in single_sentences(path, lang, 250)] for lang in LANGS}
    for lang in LANGS:
        base = Pack.open("default").manifest.experts[lang].base
        hub.fetch(base, "tokenizer_config.json")
        commands = [*BIASFIX, "detect", "--text"], [sys.executable, "-c", STOCK, str(hub.folder(base))]
        ours, stock = (statistics.median([first_line([*c, texts[lang][0]]) for _ in range(4)][1:]) for c in commands)
        print(
            f"{lang}: first verdict in {ours:.2f} s against {stock:.2f} s: {ours / stock:.2f} of the time", flush=True
        )
    mixed = "\n".join(text for pair in zip(*texts.values(), strict=True) for text in pair).encode()
    for command in ("detect", "rewrite"):
        with tempfile.TemporaryDirectory() as cache:  # empty, so that building the graphs counts too
            arguments, env = [sys.executable, "-c", PEAK, *BIASFIX, command], os.environ | {"BIASFIX_CACHE": cache}
            peak = int(subprocess.run(arguments, input=mixed, env=env, check=True, capture_output=True).stdout)
        print(f"{command}: peak memory {peak * 1024 / 1e9:.2f} GB on 500 sentences in both languages", flush=True)


if __name__ == "__main__":
    main()
