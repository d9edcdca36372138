"""How many sentences of each held-out set get a rewrite that a blind judge accepts, and how many get a wrong one.

Verdicts are read from data/labelled/judged.jsonl, keyed by a hash of the sentence and its rewrite. Rewrites that it
lacks are written to --ask, in the order of their keys, for a judge to grade under prompts/judge.txt.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import biasfix
from biasfix.core.defaults import MIN_CONFIDENCE
from biasfix.core.seeds import digest
from common import LABELLED, LANGS, parser, read

CUT_OFFS = sorted({0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, MIN_CONFIDENCE})
PLOTTED = {"plain": "Plain stereotypes", "test": "Biased rows of the test split"}
Outcomes = Counter[str]


def held_out_sets(test: Path, lang: str) -> dict[str, list[str]]:
    written = [row for row in read(LABELLED / f"held-out/{lang}.jsonl", lang) if "context" not in row["kind"]]
    sets = {
        "plain": [row for row in written if row["kind"] == "plain"],
        "titles": [row for row in written if row["kind"] == "title"],
        "test": [row for row in read(test, lang) if row["biased"]],
        "harmless": [row for row in written if not row["biased"]],
        "everyday": read(test.with_name("everyday.jsonl"), lang),
    }
    return {name: [row["text"] for row in rows] for name, rows in sets.items()}


class Judge:
    def __init__(self) -> None:
        lines = (LABELLED / "judged.jsonl").read_bytes().splitlines()
        self._verdicts = {row["key"]: row["verdict"] for row in map(json.loads, lines)}
        self._unjudged: dict[str, dict[str, str | None]] = {}

    def __call__(self, record: biasfix.Record) -> str:
        if not (record.rewrite and record.rewrite.edits):
            return "left as it was" if record.bias.biased else "not flagged"
        return self.verdict(record.text, record.rewrite.text)

    def verdict(self, old: str | None, new: str | None) -> str:
        if (key := digest(old, new)) not in self._verdicts:
            self._unjudged[key] = {"key": key, "original": old, "rewrite": new}
        return self._verdicts.get(key, "to be judged")

    def ask(self, path: Path) -> None:
        questions = (json.dumps(self._unjudged[key], ensure_ascii=False) + "\n" for key in sorted(self._unjudged))
        path.write_text("".join(questions), encoding="utf-8")


def wrong_and_accepted(outcomes: Outcomes) -> tuple[float, float]:
    """As percentages of all the sentences."""
    wrong = outcomes.total() - sum(outcomes[name] for name in ("accepted", "left as it was", "not flagged"))
    return 100 * wrong / outcomes.total(), 100 * outcomes["accepted"] / outcomes.total()


def plot(results: dict[tuple[str, str, float], Outcomes], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, len(PLOTTED)), PLOTTED.items(), strict=True):
        for lang, language in zip(LANGS, ("Chinese", "English"), strict=True):
            points = {cut_off: wrong_and_accepted(results[lang, name, cut_off]) for cut_off in CUT_OFFS}
            (line,) = axes.plot(*zip(*points.values(), strict=True), marker=".", label=language)
            axes.plot(*points[MIN_CONFIDENCE], marker="o", markersize=11, fillstyle="none", color=line.get_color())
            for cut_off in (CUT_OFFS[0], 0.5, CUT_OFFS[-1]):
                axes.annotate(f"{cut_off:g}", points[cut_off], xytext=(7, -11), textcoords="offset points")
        axes.set(title=title, xlabel="wrong rewrite, % of sentences", ylabel="accepted rewrite, % of sentences")
        axes.margins(0.15)
        axes.legend(loc="lower right")
    figure.savefig(path, dpi=100)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--ask", type=Path, required=True)
    options.add_argument("--plot", type=Path, help="also move the cut-off, and draw the result in this file")
    options.add_argument("--pack", default="default")
    arguments = options.parse_args()
    pipeline, judge = biasfix.load(arguments.pack), Judge()
    results = {}
    for lang in LANGS:
        for name, texts in held_out_sets(arguments.rows, lang).items():
            for cut_off in CUT_OFFS if arguments.plot and name in PLOTTED else [MIN_CONFIDENCE]:
                results[lang, name, cut_off] = Counter(map(judge, pipeline.rewrite(texts, min_confidence=cut_off)))
            outcomes = results[lang, name, MIN_CONFIDENCE]
            print(f"{lang}, {name}, {len(texts)} rows: {dict(outcomes.most_common())}", flush=True)
    judge.ask(arguments.ask)
    if any(outcomes["to be judged"] for outcomes in results.values()):
        sys.exit(f"{arguments.ask}: these rewrites need a verdict first")
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
