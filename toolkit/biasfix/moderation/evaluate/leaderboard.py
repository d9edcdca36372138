"""The published results of NLPCC-2025 Shared Task 7, on its test set."""

from pathlib import Path

from biasfix.formats.download.sources import blob_id, sources

# Detection F1, classification macro-F1, and the mean of BLEU, METEOR and ROUGE-L.
PUBLISHED = {
    "Winner (ZZU-NLP)": (0.850, 0.646, 0.294),
    "Runner-up in each task": (0.741, 0.548, 0.293),
    "Cloud Lab (Qwen2.5-7B)": (0.720, 0.453, 0.265),
}


def is_test_set(gold: list[Path]) -> bool:
    official = {source.blob for source in sources()["nlpcc2025"] if source.file.startswith("test_gt/")}
    return {blob_id(path) for path in gold if path.is_file()} == official
