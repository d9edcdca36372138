"""The speed and peak memory of `rewrite`, beside those of another checkout, on sentences that both flag.

Each checkout runs its own command twice, and the second run is timed, so start-up counts and building graphs does not.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import LANGS, Row, parser, single_sentences, timed

HERE = Path(__file__).parents[1]


def run(checkout: Path, command: str, texts: list[str]) -> tuple[list[Row], float]:
    """The records, and the peak resident memory in GB."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        child = subprocess.Popen([sys.executable, checkout / "cli.py", command, source, "-o", output, "--quiet"])
        usage = os.wait4(child.pid, 0)[2]
        return list(map(json.loads, output.read_bytes().splitlines())), usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--against", type=Path, required=True, help="a checkout, such as that of a release")
    options.add_argument("--sentences", type=int, default=100, help="in each language")
    arguments = options.parse_args()
    checkouts = {"here": HERE, "there": arguments.against}
    texts = []
    for lang in LANGS:
        flagged = [row["text"] for row in single_sentences(arguments.rows, lang, 10 * arguments.sentences)]
        for checkout in checkouts.values():
            flagged = [row["text"] for row in run(checkout, "detect", flagged)[0] if row["bias"]["biased"]]
        texts += flagged[: arguments.sentences]
    seconds = {}
    for name, checkout in checkouts.items():
        run(checkout, "rewrite", texts[:8] + texts[-8:])
        (records, peak), seconds[name] = timed(run, checkout, "rewrite", texts)
        changed = sum(bool(record["rewrite"]["edits"]) for record in records)
        print(f"{name}: {len(texts)} sentences, {changed} changed, {seconds[name]:.1f} s, {peak:.2f} GB", flush=True)
    print(f"{seconds['there'] / seconds['here']:.2f} times as fast")


if __name__ == "__main__":
    main()
