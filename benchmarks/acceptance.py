"""Of up to 200 biased sentences in each language, how many get a rewrite that a blind judge accepts.

Verdicts are read from data/labelled/judged.jsonl, keyed by a hash of the sentence and its rewrite. Rewrites that it
lacks are written to --ask, in the order of their keys, for a judge to grade under prompts/judge.txt.
"""

import json
from collections import Counter
from pathlib import Path

import biasfix
from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.seeds import digest
from biasfix.moderation.detect.analysis import Analysis
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.nlpcc.answers import replace_sentences
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.pipeline import TEMPERATURES
from biasfix.moderation.rewrite.candidates import draft_requests, draw_drafts
from common import LABELLED, LANGS, parser, read


def unchecked(engine: LocalEngine, analyses: list[Analysis], temperature: float) -> list[str]:
    """Each text with its flagged sentences replaced by the first draft at this temperature, with no checks."""
    flagged = [sentence for analysis in analyses for sentence in analysis.flagged]
    requests = [(sentence, draft_requests(sentence, temperature, seed=0)[0]) for sentence in flagged]
    drafts = {sentence.text: draft.text for sentence, draft in draw_drafts(engine, requests)}
    return [replace_sentences(row, [(old, drafts[old.text]) for old in row.flagged]) for row in analyses]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--ask", type=Path, required=True)
    options.add_argument("--alone", action="store_true", help="also each temperature alone, with no checks")
    arguments = options.parse_args()
    pack = Pack.open("default")
    engine = LocalEngine(pack, "int8", BATCH_SIZE)
    pipeline = biasfix.Pipeline(pack, engine, threshold=None)
    detector = Detector(pack.manifest, engine, threshold=None)
    lines = (LABELLED / "judged.jsonl").read_bytes().splitlines()
    verdicts = {row["key"]: row["verdict"] for row in map(json.loads, lines)}
    unjudged = {}
    for lang in LANGS:
        texts = [row["text"] for row in read(arguments.rows, lang) if row["biased"]][:200]
        analyses = detector.analyze(texts)
        methods = {"with checks": [record.rewrite.text or "" for record in pipeline.rewrite(texts) if record.rewrite]}
        for temperature in TEMPERATURES if arguments.alone else ():
            methods[f"{temperature} alone"] = unchecked(engine, analyses, temperature)
        for method, rewrites in methods.items():
            outcomes: Counter[str] = Counter()
            for analysis, new in zip(analyses, rewrites, strict=True):
                if new == analysis.text:
                    outcomes["left as it was" if analysis.flagged else "not flagged"] += 1
                    continue
                key = digest(analysis.text, new)
                outcomes[verdicts.get(key, "to be judged")] += 1
                if key not in verdicts:
                    unjudged[key] = {"key": key, "original": analysis.text, "rewrite": new}
            print(f"{lang}, {len(texts)} rows, {method}: {dict(outcomes.most_common())}", flush=True)
    questions = (json.dumps(unjudged[key], ensure_ascii=False) + "\n" for key in sorted(unjudged))
    arguments.ask.write_text("".join(questions), encoding="utf-8")


if __name__ == "__main__":
    main()
