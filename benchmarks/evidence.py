"""The words and the target of each span, against those of a blind model labeller."""

import hashlib
import json
from collections.abc import Iterable

import regex

import biasfix
from common import LABELLED, LANGS, parser, read

_UNIT = regex.compile(r"\p{Han}|[\w--\p{Han}]+", regex.V1)


def units(text: str, spans: Iterable[tuple[int, int]]) -> set[int]:
    """The start of each word, or Chinese character, that a span touches."""
    return {
        unit.start()
        for start, end in spans
        for unit in _UNIT.finditer(text)
        if start < unit.end() and unit.start() < end
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--pack", default="default")
    arguments = options.parse_args()
    pipeline = biasfix.load(arguments.pack)
    marks = {row["key"]: row for row in map(json.loads, (LABELLED / "held-out/words.jsonl").read_bytes().splitlines())}
    for lang in LANGS:
        for name, path in (("real", arguments.rows), ("written", LABELLED / f"held-out/{lang}.jsonl")):
            keys = {row["text"]: hashlib.sha256(row["text"].encode()).hexdigest()[:16] for row in read(path, lang)}
            labels = {text: marks[key] for text, key in keys.items() if key in marks}
            shared = total = whole_shared = whole_total = same_target = flagged = 0
            for (text, label), record in zip(labels.items(), pipeline.detect(list(labels)), strict=True):
                if spans := record.bias.spans:
                    theirs, everything = units(text, label["words"]), units(text, [(0, len(text))])
                    ours = units(text, [(words.start, words.end) for span in spans for words in span.words])
                    shared, total = shared + len(ours & theirs), total + len(ours) + len(theirs)
                    whole_shared, whole_total = whole_shared + len(theirs), whole_total + len(everything) + len(theirs)
                    same_target += max(spans, key=lambda span: span.score).target == label["about"]
                    flagged += 1
            print(
                f"{lang}, {flagged} flagged {name} sentences: words F1 {2 * shared / total:.2f} "
                f"({2 * whole_shared / whole_total:.2f} for every word); same target {same_target / flagged:.0%}"
            )


if __name__ == "__main__":
    main()
