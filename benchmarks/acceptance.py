"""Of 100 biased sentences in each language, how many get a rewrite that a blind judge accepts.

Verdicts are read from data/labelled/judged.jsonl, keyed by a hash of the sentence and its rewrite. Rewrites that it
lacks are written to --ask, for a judge to grade under prompts/judge.txt.
"""

import json
from collections import Counter
from pathlib import Path

import biasfix
from biasfix.files import digest
from common import LANGS, parser, read

JUDGED = Path(__file__).parents[1] / "data/labelled/judged.jsonl"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--ask", type=Path, required=True)
    arguments, pipeline = options.parse_args(), biasfix.load()
    verdicts = {row["key"]: row["verdict"] for row in map(json.loads, JUDGED.read_bytes().splitlines())}
    with arguments.ask.open("w", encoding="utf-8") as ask:
        for lang in LANGS:
            outcomes: Counter[str] = Counter()
            for record in pipeline.rewrite([row["text"] for row in read(arguments.rows, lang) if row["biased"]][:100]):
                assert record.rewrite is not None
                key = digest(record.text, record.rewrite.text)
                outcomes[verdicts.get(key, "to be judged") if record.rewrite.edits else record.rewrite.status] += 1
                if record.rewrite.edits and key not in verdicts:
                    pair = {"key": key, "original": record.text, "rewrite": record.rewrite.text}
                    print(json.dumps(pair, ensure_ascii=False), file=ask)
            print(f"{lang}: {dict(outcomes.most_common())}", flush=True)


if __name__ == "__main__":
    main()
