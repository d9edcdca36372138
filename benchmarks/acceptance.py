"""Of up to 200 biased sentences in each language, how many get a rewrite that a blind judge accepts.

Verdicts are read from data/labelled/judged.jsonl, keyed by a hash of the sentence and its rewrite. Rewrites that it
lacks are written to --ask, in the order of their keys, for a judge to grade under prompts/judge.txt.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import biasfix
from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.seeds import digest
from biasfix.moderation.detect.analysis import Analysis
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.pipeline import TEMPERATURES
from biasfix.moderation.rewrite.candidates import draft_requests, draw_drafts
from biasfix.moderation.rewrite.placing import place_edits
from biasfix.text.edits import apply_edits
from common import LABELLED, LANGS, parser, read


def unchecked(engine: LocalEngine, readings: list[Analysis], temperature: float) -> Iterator[str]:
    """Each text with the first draw at this temperature put in, whatever it is."""
    asked = [(found, draft_requests(found, temperature, 0)[0]) for reading in readings for found in reading.flagged]
    drafts = {sentence.text: draft.text for sentence, draft in draw_drafts(engine, asked)}
    for reading in readings:
        edits = [edit for old in reading.flagged for edit in place_edits(old, drafts[old.text]) or []]
        yield apply_edits(reading.text or "", edits)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--ask", type=Path, required=True)
    options.add_argument("--alone", action="store_true", help="also each temperature alone, with no checks")
    arguments, pack = options.parse_args(), Pack.open("default")
    engine = LocalEngine(pack, "int8", BATCH_SIZE)
    pipeline, detector = biasfix.Pipeline(pack, engine, None), Detector(pack.manifest, engine, None)
    lines = (LABELLED / "judged.jsonl").read_bytes().splitlines()
    verdicts, asks = {row["key"]: row["verdict"] for row in map(json.loads, lines)}, {}
    for lang in LANGS:
        texts = [row["text"] for row in read(arguments.rows, lang) if row["biased"]][:200]
        readings = detector.analyze(texts)
        ways = {"checked ladder": [record.rewrite.text for record in pipeline.rewrite(texts) if record.rewrite]}
        for temperature in TEMPERATURES if arguments.alone else ():
            ways[f"{temperature} alone"] = list(unchecked(engine, readings, temperature))
        for way, rewrites in ways.items():
            outcomes: Counter[str] = Counter()
            for reading, new in zip(readings, rewrites, strict=True):
                if new == reading.text:
                    outcomes["left as it was" if reading.flagged else "not flagged"] += 1
                    continue
                key = digest(reading.text, new)
                outcomes[verdicts.get(key, "to be judged")] += 1
                if key not in verdicts:
                    asks[key] = json.dumps({"key": key, "original": reading.text, "rewrite": new}, ensure_ascii=False)
            print(f"{lang}, {len(texts)} rows, {way}: {dict(outcomes.most_common())}", flush=True)
    arguments.ask.write_text("".join(f"{asks[key]}\n" for key in sorted(asks)), encoding="utf-8")


if __name__ == "__main__":
    main()
