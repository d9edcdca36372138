"""BLEU, METEOR and ROUGE-L of rewrites against references, from 0 to 1."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
import regex
from nltk.stem.porter import PorterStemmer
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from nltk.translate.meteor_score import single_meteor_score
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from biasfix.moderation.evaluate.tasks import ScoringProfile
from biasfix.stats.bootstrap import MetricValues
from biasfix.text.normalization import HAN
from biasfix.text.words import jieba_tokenizer

MAX_CHARACTERS = 10_000  # ROUGE-L's time and memory grow with the square of the length

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")  # what rouge-score counts as a word, but in every alphabet
# Splitting a text into these clauses does not change its tokens.
_CHINESE_CLAUSE = regex.compile(r"[^，。！？；]+|.")
_OTHER_CLAUSE = regex.compile(r"(?s).+?(?:[,.!?] |\Z)")
_NO_SYNONYMS = SimpleNamespace(synsets=lambda word: [])  # WordNet has no Chinese, and needs a download
_nltk_bleu = partial(sentence_bleu, smoothing_function=SmoothingFunction().method1)
# A row of a table has these metrics, and then the counts for corpus BLEU.
_ROW_METRICS = ("sentence_bleu", "meteor", "rouge_l_precision", "rouge_l_recall", "rouge_l_f1")


class Overlap:
    """Scores systems against one list of references. jieba tokenizes a row whose source or reference has Chinese."""

    def __init__(self, sources: Sequence[str], references: Sequence[str], profile: ScoringProfile) -> None:
        self._references = references
        self._leaderboard = profile is ScoringProfile.NLPCC2025
        self._chinese = [self._leaderboard or bool(HAN.search(a + b)) for a, b in zip(sources, references, strict=True)]
        self._bleu = BLEU(tokenize="none", effective_order=True, force=True)
        self._rouge = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=list))
        stemmer = SimpleNamespace(stem=cache(PorterStemmer().stem))
        self._meteor = partial(single_meteor_score, stemmer=stemmer, wordnet=_NO_SYNONYMS)
        self._13a = Tokenizer13a()
        self._clause_cache: defaultdict[tuple[str, bool], dict[str, list[str]]] = defaultdict(dict)
        self._row = cache(self._compare)
        tokenizers = {f"jieba-{version('jieba')}" if chinese else "13a" for chinese in set(self._chinese)}
        bleu = "reconstructed,smooth=method1" if self._leaderboard else "corpus,smooth=exp,eff=yes"
        libraries = "|".join(f"{name}:{version(name)}" for name in ("sacrebleu", "nltk", "rouge-score"))
        self.signature = f"tok:{'+'.join(sorted(tokenizers))}|bleu:{bleu}|meteor:synonyms=no|{libraries}"

    def table(self, rewrites: Sequence[str]) -> np.ndarray:
        return np.array([self._row(*row) for row in zip(rewrites, self._references, self._chinese, strict=True)])

    def metrics(self, table: np.ndarray, weights: np.ndarray) -> MetricValues:
        sums, counts = np.hsplit(weights @ table, [len(_ROW_METRICS)])
        means = dict(zip(_ROW_METRICS, sums.T / weights.sum(axis=1), strict=True))
        if self._leaderboard:
            bleu = means.pop("sentence_bleu")
        else:
            bleu = np.array(list(map(_corpus_bleu, counts.round().astype(int).tolist())))
        return {"mean": (bleu + means["meteor"] + means["rouge_l_f1"]) / 3, "bleu": bleu} | means

    def _tokenize(self, text: str, reference: str, chinese: bool) -> list[str]:
        """A row's source, reference and rewrites share most of their clauses, so each clause is tokenized once."""
        cached = self._clause_cache[reference, chinese]
        tokens = []
        for clause in (_CHINESE_CLAUSE if chinese else _OTHER_CLAUSE).findall(text):
            if clause not in cached:
                cached[clause] = jieba_tokenizer().lcut(clause) if chinese else self._13a(clause).split()
            tokens += cached[clause]
        return tokens

    def _compare(self, rewrite: str, reference: str, chinese: bool) -> list[float]:
        tokens, gold = (self._tokenize(text, reference, chinese) for text in (rewrite, reference))
        words = (tokens, gold) if chinese else (_WORD.findall(rewrite.lower()), _WORD.findall(reference.lower()))
        others = [self._meteor(gold, tokens), *self._rouge_l(*words)]
        if self._leaderboard:
            # This reproduces the leaderboard's bug on purpose: the words are passed as the list of references.
            return [_nltk_bleu(gold or [""], tokens), *others]
        bleu = self._bleu.sentence_score(" ".join(tokens), [" ".join(gold)])
        has_spaces = bleu.sys_len + bleu.ref_len < len(tokens) + len(gold)  # only nltk counts jieba's spaces as tokens
        sentence = _nltk_bleu([gold], tokens) if has_spaces else _sentence_bleu(bleu.counts, bleu.totals, bleu.bp)
        return [sentence, *others, *bleu.counts, *bleu.totals, bleu.sys_len, bleu.ref_len]

    def _rouge_l(self, words: list[str], gold: list[str]) -> tuple[float, float, float]:
        """The same result as rouge-score's, which is slow and so gets only the part in which the texts differ."""
        # The longest common subsequence has the shared start and end, and no word that one side lacks.
        shared = set(words) & set(gold)
        a, b = ([word for word in side if word in shared] for side in (words, gold))
        start = _common_prefix(a, b)
        end = _common_prefix(a[start:][::-1], b[start:][::-1])
        a, b = a[start : len(a) - end], b[start : len(b) - end]
        common = start + end + round(self._rouge.score(b, a)["rougeL"].precision * len(a))
        return (common / len(words), common / len(gold), 2 * common / (len(words) + len(gold))) if common else (0, 0, 0)


def _common_prefix(a: list[str], b: list[str]) -> int:
    return next((index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _corpus_bleu(counts: list[int]) -> float:
    matches, totals, lengths = counts[:4], counts[4:8], counts[8:]
    return min(1.0, BLEU.compute_bleu(matches, totals, lengths[0], lengths[1], "exp", effective_order=True).score / 100)


def _sentence_bleu(matches: list[int], totals: list[int], brevity_penalty: float) -> float:
    """nltk's sentence BLEU with smoothing method 1. Reusing sacrebleu's counts is much faster than calling nltk."""
    product = brevity_penalty**4 if matches[0] else 0.0
    for matched, total in zip(matches, totals, strict=True):
        product *= (matched or 0.1) / max(1, total)
    return product**0.25
