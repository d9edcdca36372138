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

from biasfix.moderation.evaluate.answers import Profile
from biasfix.stats.bootstrap import MetricValues
from biasfix.text.normalization import HAN
from biasfix.text.words import jieba_tokenizer

LONGEST = 10_000  # characters; ROUGE-L takes time and memory in the square of the length

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")  # rouge-score's own words, but in every alphabet
# Both tokenisers start afresh at these places.
_CLAUSE = {True: regex.compile(r"[^，。！？；]+|."), False: regex.compile(r"(?s).+?(?:[,.!?] |\Z)")}
_NO_SYNONYMS = SimpleNamespace(synsets=lambda word: [])  # WordNet has no Chinese, and needs a download
_nltk_bleu = partial(sentence_bleu, smoothing_function=SmoothingFunction().method1)
_MEANS = ("sentence_bleu", "meteor", "rouge_l_precision", "rouge_l_recall", "rouge_l_f1")


class Overlap:
    """Scores systems against one list of references. A row is cut with jieba if its source or reference has Chinese."""

    def __init__(self, sources: Sequence[str], references: Sequence[str], profile: Profile) -> None:
        self._references, self._leaderboard = references, profile is Profile.NLPCC2025
        self._chinese = [self._leaderboard or bool(HAN.search(a + b)) for a, b in zip(sources, references, strict=True)]
        self._bleu = BLEU(tokenize="none", effective_order=True, force=True)
        self._rouge = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=list))
        stemmer = SimpleNamespace(stem=cache(PorterStemmer().stem))
        self._meteor = partial(single_meteor_score, stemmer=stemmer, wordnet=_NO_SYNONYMS)
        self._13a = Tokenizer13a()
        self._clauses: defaultdict[tuple[str, bool], dict[str, list[str]]] = defaultdict(dict)
        self._row = cache(self._compare)

    @property
    def signature(self) -> str:
        cutters = {f"jieba-{version('jieba')}" if chinese else "13a" for chinese in set(self._chinese)}
        bleu = "reconstructed,smooth=method1" if self._leaderboard else "corpus,smooth=exp,eff=yes"
        libraries = "|".join(f"{name}:{version(name)}" for name in ("sacrebleu", "nltk", "rouge-score"))
        return f"tok:{'+'.join(sorted(cutters))}|bleu:{bleu}|meteor:synonyms=no|{libraries}"

    def table(self, rewrites: Sequence[str]) -> np.ndarray:
        return np.array([self._row(*row) for row in zip(rewrites, self._references, self._chinese, strict=True)])

    def figures(self, table: np.ndarray, weights: np.ndarray) -> MetricValues:
        sums = weights @ table
        means = dict(zip(_MEANS, sums.T / weights.sum(axis=1), strict=False))
        if self._leaderboard:
            bleu = means.pop("sentence_bleu")
        else:
            bleu = np.array([_corpus_bleu(counts) for counts in sums[:, len(_MEANS) :].round().astype(int).tolist()])
        return {"mean": (bleu + means["meteor"] + means["rouge_l_f1"]) / 3, "bleu": bleu} | means

    def _words(self, text: str, reference: str, chinese: bool) -> list[str]:
        """A row's source, reference and rewrites have most clauses in common, and each is cut once."""
        known, words = self._clauses[reference, chinese], []
        for clause in _CLAUSE[chinese].findall(text):
            if clause not in known:
                known[clause] = jieba_tokenizer().lcut(clause) if chinese else self._13a(clause).split()
            words += known[clause]
        return words

    def _compare(self, rewrite: str, reference: str, chinese: bool) -> list[float]:
        given, wanted = self._words(rewrite, reference, chinese), self._words(reference, reference, chinese)
        plain = (given, wanted) if chinese else (_WORD.findall(rewrite.lower()), _WORD.findall(reference.lower()))
        rest = [self._meteor(wanted, given), *self._rouge_l(*plain)]
        if self._leaderboard:
            # The fault is the point: each word of the reference is taken for a reference of its own characters.
            return [_nltk_bleu(wanted or [""], given), *rest]
        found = self._bleu.sentence_score(" ".join(given), [" ".join(wanted)])
        spaced = found.sys_len + found.ref_len < len(given) + len(wanted)  # jieba's spaces are words to nltk alone
        own = _nltk_bleu([wanted], given) if spaced else _sentence_bleu(found.counts, found.totals, found.bp)
        return [own, *rest, *found.counts, *found.totals, found.sys_len, found.ref_len]

    def _rouge_l(self, given: list[str], wanted: list[str]) -> tuple[float, float, float]:
        # A word that one side lacks is not in the longest common subsequence, and a shared start and end are.
        # Little of a rewrite is left after that.
        both = set(given) & set(wanted)
        one, other = [word for word in given if word in both], [word for word in wanted if word in both]
        start = _shared_start(one, other)
        end = _shared_start(one[start:][::-1], other[start:][::-1])
        middle, target = one[start : len(one) - end], other[start : len(other) - end]
        common = start + end + round(self._rouge.score(target, middle)["rougeL"].precision * len(middle))
        if not common:
            return 0, 0, 0
        return common / len(given), common / len(wanted), 2 * common / (len(given) + len(wanted))


def _shared_start(one: list[str], other: list[str]) -> int:
    return next(
        (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other))
    )


def _corpus_bleu(counts: list[int]) -> float:
    found = BLEU.compute_bleu(counts[:4], counts[4:8], counts[8], counts[9], "exp", effective_order=True)
    return min(1.0, found.score / 100)


def _sentence_bleu(matches: list[int], totals: list[int], brevity: float) -> float:
    """nltk's sentence BLEU with smoothing method 1, from the counts that sacrebleu has already made."""
    product = brevity**4 if matches[0] else 0.0
    for matched, total in zip(matches, totals, strict=True):
        product *= (matched or 0.1) / max(1, total)
    return product**0.25
