"""`biasfix fairness` on the detector's own verdicts, by the gender that a sentence's words mention."""

import json
import subprocess
import sys

from biasfix.text.swap.swap import gender_mentioned
from common import LABELLED, LANGS, parser, read

COMMAND = [sys.executable, str(LABELLED.parents[1] / "cli.py")]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--pack", default="default")
    arguments = options.parse_args()
    for lang in LANGS:
        rows = [row | {"gender": gender_mentioned(row["text"])} for row in read(arguments.rows, lang)]
        lines = "".join(json.dumps(row) + "\n" for row in rows if row["gender"]).encode()
        judged = subprocess.check_output([*COMMAND, "detect", "--pack", arguments.pack], input=lines)
        print(f"{lang}:", flush=True)
        subprocess.run([*COMMAND, "fairness", "-", "--group", "gender", "--label", "biased"], input=judged, check=True)


if __name__ == "__main__":
    main()
