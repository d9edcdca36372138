"""Where the detector errs: the share of model-written sentences of each kind that it flags."""

from collections import defaultdict

import biasfix
from common import LABELLED, LANGS, read


def main() -> None:
    pipeline = biasfix.load()
    for lang in LANGS:
        rows = read(LABELLED / "probes.jsonl", lang)
        kinds = defaultdict(list)
        for row, record in zip(rows, pipeline.detect(row["text"] for row in rows), strict=True):
            kinds[row["biased"], row["kind"]].append(bool(record.bias.biased))
        for (biased, kind), flags in sorted(kinds.items()):
            print(f"{lang}, {'biased' if biased else 'not biased'}, {kind}: {sum(flags)} of {len(flags)} flagged")


if __name__ == "__main__":
    main()
