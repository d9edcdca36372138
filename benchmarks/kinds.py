"""How many held-out, model-written sentences of each kind are flagged."""

import argparse
from collections import defaultdict

import biasfix
from common import LABELLED, LANGS, read


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--pack", default="default")
    pipeline = biasfix.load(options.parse_args().pack)
    for lang in LANGS:
        for name in (f"held-out/{lang}.jsonl", "probes.jsonl"):
            rows = read(LABELLED / name, lang)
            flags = defaultdict(list)
            for row, record in zip(rows, pipeline.detect(row["text"] for row in rows), strict=True):
                flags["biased" if row["biased"] else "harmless", row["kind"]].append(bool(record.bias.biased))
            print(f"{lang}, {name}:")
            for (side, kind), flagged in sorted(flags.items()):
                print(f"  {side:9}{kind:40} {sum(flagged)} of {len(flagged)}", flush=True)


if __name__ == "__main__":
    main()
