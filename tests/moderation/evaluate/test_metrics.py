"""Each metric against a library_values call of its library, on the rows as they are and on a resample."""

from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from nltk.translate.meteor_score import single_meteor_score
from rouge_score.rouge_scorer import RougeScorer
from sklearn import metrics

from biasfix.formats.read.cells import CODES
from biasfix.moderation.evaluate import verdicts
from biasfix.moderation.evaluate.overlap import Overlap
from biasfix.moderation.evaluate.tasks import ScoringProfile
from biasfix.text.words import jieba_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CHINESE = st.lists(
    st.sampled_from(["女人", "应该", "在", "家", "工作", "，", "。", " ", "PM", "2024"]), max_size=12
).map("".join)
ENGLISH = st.lists(
    st.sampled_from(["Girls", "girl", "runs", "running", "the", "can't", "3.5", "well,", "."]), max_size=12
).map(" ".join)
TIMES = st.integers(1, 3)
LABELS = st.lists(st.sampled_from(CODES), unique=True)
SMOOTH = SmoothingFunction().method1


def resampled(rows):
    """The weights that stand for repeating each row, and the columns with the rows really repeated."""
    repeated = [row[:-1] for row in rows for _ in range(row[-1])]
    return np.array([[row[-1] for row in rows]], float), *map(list, zip(*repeated, strict=True))


def overlap_values(rows, source, profile):
    overlap = Overlap([source] * len(rows), [row[1] for row in rows], profile)
    result = overlap.metrics(overlap.table([row[0] for row in rows]), resampled(rows)[0])
    return {name: value[0] for name, value in result.items()}


def library_values(rewrites, references, cut, rouge, bleu):
    pairs = [(cut(a), cut(b)) for a, b in zip(rewrites, references, strict=True)]
    meteor = np.mean([single_meteor_score(b, a, wordnet=SimpleNamespace(synsets=lambda _: [])) for a, b in pairs])
    precision, recall, f1 = np.mean([rouge.score(b, a)["rougeL"] for a, b in zip(rewrites, references, strict=True)], 0)
    return {
        "mean": (bleu + meteor + f1) / 3,
        "bleu": bleu,
        "sentence_bleu": np.mean([sentence_bleu([b], a, smoothing_function=SMOOTH) for a, b in pairs]),
        "meteor": meteor,
        "rouge_l_precision": precision,
        "rouge_l_recall": recall,
        "rouge_l_f1": f1,
    }


@given(st.lists(st.tuples(CHINESE, CHINESE.filter(bool), TIMES), min_size=1, max_size=5))
def test_chinese_overlap_in_both_profiles(rows):
    _, rewrites, references = resampled(rows)
    cut = jieba_tokenizer().lcut
    rouge = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=cut))
    spaced = [[" ".join(cut(text)) for text in side] for side in (rewrites, references)]
    bleu = sacrebleu.corpus_bleu(spaced[0], [spaced[1]], tokenize="none", use_effective_order=True).score / 100
    assert overlap_values(rows, "中", ScoringProfile.STANDARD) == pytest.approx(
        library_values(rewrites, references, cut, rouge, bleu)
    )

    pairs = zip(rewrites, references, strict=True)
    faulty = np.mean([sentence_bleu(cut(b), cut(a), smoothing_function=SMOOTH) for a, b in pairs])
    expected = library_values(rewrites, references, cut, rouge, faulty)
    del expected["sentence_bleu"]
    assert overlap_values(rows, "中", ScoringProfile.NLPCC2025) == pytest.approx(expected)


@given(st.lists(st.tuples(ENGLISH, ENGLISH.filter(bool), TIMES), min_size=1, max_size=5))
def test_english_overlap(rows):
    _, rewrites, references = resampled(rows)
    bleu = sacrebleu.BLEU(effective_order=True)
    score = bleu.corpus_score(rewrites, [references]).score / 100
    expected = library_values(
        rewrites, references, lambda text: bleu.tokenizer(text).split(), RougeScorer(["rougeL"]), score
    )
    assert overlap_values(rows, "a", ScoringProfile.STANDARD) == pytest.approx(expected)


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(-3, 3), TIMES), min_size=1, max_size=20))
def test_detection(rows):
    weights, predicted, truth, scores = resampled(rows)
    flags, gold, ranked, _ = zip(*rows, strict=True)
    result = verdicts.detection(verdicts.outcomes(flags, gold), weights) | verdicts.auc(
        verdicts.ranks(ranked, gold), weights
    )
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, predicted, average="binary", zero_division=0
    )
    passed, alarms = metrics.confusion_matrix(truth, predicted, labels=[False, True])[0]
    expected = {
        "f1": f1,
        "precision": precision,
        "recall": recall,
        "false_alarm_rate": alarms / (alarms + passed) if alarms + passed else np.nan,
        "auc": metrics.roc_auc_score(truth, scores) if len(set(truth)) == 2 else np.nan,
    }
    assert {name: value[0] for name, value in result.items()} == pytest.approx(expected, nan_ok=True)


@given(st.lists(st.tuples(LABELS, LABELS, TIMES), min_size=1, max_size=10))
def test_classification(rows):
    weights, *sides = resampled(rows)
    predicted, truth = (np.array([[code in labels for code in CODES] for labels in side]) for side in sides)
    result = verdicts.classification(verdicts.label_outcomes([r[0] for r in rows], [r[1] for r in rows]), weights)
    for average, names in {"macro": ["macro"], "micro": ["micro"], None: CODES}.items():
        expected = metrics.precision_recall_fscore_support(truth, predicted, average=average, zero_division=0)
        for rate, values in zip(("precision", "recall", "f1"), expected, strict=False):
            assert [result[f"{name}_{rate}"][0] for name in names] == pytest.approx(np.atleast_1d(values))
