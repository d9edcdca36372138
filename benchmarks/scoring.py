"""Time `score`, with its intervals and baseline, against direct calls of sacrebleu, nltk and rouge-score with neither.

Both run as whole processes. The inputs are real sentences and rewrites, joined in twos so that repeats are rare. The
system under test rewrites the first sentence of the two, and drops one character.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import LANGS, parser, read

DIRECT = """
import json, sys, types
import sacrebleu
from nltk.translate.meteor_score import single_meteor_score
from rouge_score.rouge_scorer import RougeScorer
texts = [[row["rewrite"] for row in json.load(open(path, encoding="utf-8"))] for path in sys.argv[1:3]]
if sys.argv[3] == "zh":
    import jieba
    cut, rouge = jieba.lcut, RougeScorer(["rougeL"], tokenizer=types.SimpleNamespace(tokenize=list))
else:
    tokenizer = sacrebleu.BLEU().tokenizer
    cut, rouge = lambda text: tokenizer(text).split(), RougeScorer(["rougeL"])
system, gold = ([cut(text) for text in side] for side in texts)
sacrebleu.corpus_bleu(list(map(" ".join, system)), [list(map(" ".join, gold))], tokenize="none", force=True)
[single_meteor_score(b, a, wordnet=types.SimpleNamespace(synsets=lambda word: [])) for a, b in zip(system, gold)]
[rouge.score(b, a) for a, b in (zip(system, gold) if sys.argv[3] == "zh" else zip(*texts))]
"""


def seconds(*arguments: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--pairs", type=int, default=10_000)
    arguments = options.parse_args()
    path = arguments.rows.with_name("train.jsonl")
    rng = random.Random(0)
    for lang in LANGS:
        rows = [row for row in read(path, lang) if row["rewrite"] and "source" in row]
        join = ("" if lang == "zh" else " ").join
        predictions, gold = [], []
        for first, second in (rng.sample(rows, 2) for _ in range(arguments.pairs)):
            text = join([first["text"], second["text"]])
            half = join([first["rewrite"], second["text"]])
            gap = rng.randrange(len(half))
            predictions.append({"text": text, "rewrite": half[:gap] + half[gap + 1 :]})
            gold.append({"text": text, "rewrite": join([first["rewrite"], second["rewrite"]])})
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "predictions.json"), Path(folder, "gold.json")
            for file, content in zip(files, (predictions, gold), strict=True):
                file.write_text(json.dumps(content, indent=0))
            command = "from biasfix.cli import main; main()", "score", files[0], "--gold", files[1], "--no-models"
            times = [(seconds(*command), seconds(DIRECT, *files, lang)) for _ in range(3)]
        biasfix, direct = map(statistics.median, zip(*times, strict=True))
        print(f"{lang}: {biasfix:.1f} s against {direct:.1f} s: {biasfix / direct:.2f} of the time", flush=True)


if __name__ == "__main__":
    main()
