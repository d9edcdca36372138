"""The last step of training: measure the pack, tune the labels' thresholds, and calibrate by Platt scaling."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.progress import log
from biasfix.core.records import Bias
from biasfix.core.seeds import digest
from biasfix.core.version import signature
from biasfix.moderation.detect.analysis import Analysis, Vote
from biasfix.moderation.detect.detector import Detector
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.manifest import VERDICT
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.train.confidence import calibrate_critics
from biasfix.moderation.train.examples import Example
from biasfix.moderation.train.recipes import recipe_of
from biasfix.moderation.train.tuning import Tuning, can_fit_probe, thresholds, with_probe
from biasfix.stats.metrics import weighted_f1

_MIN_MEASURED_ROWS = 10  # of each class
_MIN_PLATT_ROWS = 50  # of each class
_MIN_TUNING_ROWS = 20
_BIASED_SHARE = 0.3  # scores are calibrated for it; at a half, too much harmless text is flagged
_MIN_EXIT_FLAGS = 300
_EXIT_LOSS = 0.004  # the share of flags that the exit may lose; those of everyday prose are subtler than these
_MAX_EXIT = 0.15
_SCORE_STEP = 1e-4  # scores are rounded to this


@dataclass(frozen=True)
class HeldOutMetrics:
    """How one language's experts do on the held-out rows, before calibration."""

    rows: int
    auc: float | None  # every figure is None if there are too few rows
    f1: float | None
    disagreement: float | None  # the share of rows on which the experts are not unanimous

    @classmethod
    def measure(cls, truth: np.ndarray, verdicts: list[Bias]) -> "HeldOutMetrics":
        if min(truth.sum(), len(truth) - truth.sum()) < _MIN_MEASURED_ROWS:
            return cls(len(verdicts), auc=None, f1=None, disagreement=None)
        return cls(
            rows=len(verdicts),
            auc=float(roc_auc_score(truth, [bias.score for bias in verdicts])),
            f1=float(weighted_f1([bool(bias.biased) for bias in verdicts], truth)),
            disagreement=float(np.mean([b.votes not in (0, b.experts) for b in verdicts])),
        )

    def __str__(self) -> str:
        if self.auc is None:
            return f"{self.rows} held-out rows, too few to measure on; that needs {_MIN_MEASURED_ROWS} of each class"
        figures = f"AUC {self.auc:.3f}, F1 {self.f1:.3f}, experts' disagreement {self.disagreement:.1%}"
        return f"{self.rows} held-out rows, {figures}"


@dataclass(frozen=True)
class TrainResult:
    """What `train` returns. Pass `folder` to `biasfix.load`."""

    folder: Path
    languages: dict[str, HeldOutMetrics]
    signature: str

    @property
    def score(self) -> float | None:
        """The mean AUC of the languages that have one."""
        aucs = [metrics.auc for metrics in self.languages.values() if metrics.auc is not None]
        return float(np.mean(aucs)) if aucs else None

    def to_dict(self) -> dict[str, Any]:
        return {"score": self.score, "signature": self.signature, "languages": asdict(self)["languages"]}

    def __str__(self) -> str:
        lines = [f"{lang}: {metrics}" for lang, metrics in self.languages.items()]
        return "\n".join([*lines, f"Use the pack with --pack {self.folder}"])


def finish_pack(
    pack: Pack, langs: list[str], critics: list[str], held_out: list[Example], tuning: Tuning | None
) -> TrainResult:
    """Tune and calibrate the experts of `langs` and then the critics of `critics`, save the pack, and measure it.

    Without `tuning` rows, thresholds come from the held-out rows, and a part that already has them keeps them.
    """
    from biasfix.models.torch import train_loop

    # A model that filled a GPU in bfloat16 would not fit in float32.
    precision = train_loop.load_precision() if recipe_of(pack.manifest).independent else "float32"
    drafts, held_out = [row for row in held_out if row.verdict], [row for row in held_out if not row.verdict]
    by_lang = {lang: [row for row in tuning.rows if row.labels and row.lang == lang] for lang in langs if tuning}
    probed = {lang: rows for lang, rows in by_lang.items() if can_fit_probe(pack, lang, rows)}
    labelled = [row for row in (tuning.unseen if tuning else held_out) if row.labels and row.lang not in probed]
    analyses = _analyze_uncalibrated(pack, held_out + labelled, precision)
    experts = dict(pack.manifest.experts)
    metrics = {}
    for lang, part in experts.items():
        pairs = [(row.biased, analyses[row.text].bias(label_all=False)) for row in held_out if row.lang == lang]
        truth = np.array([biased for biased, bias in pairs if bias.status == "ok"])
        verdicts = [bias for _, bias in pairs if bias.status == "ok"]
        metrics[lang] = HeldOutMetrics.measure(truth, verdicts)
        if lang not in langs:
            continue
        rows = [row for row in labelled if row.lang == lang and analyses[row.text].ranked]
        if lang in probed:
            part = with_probe(pack, lang, probed[lang])
        elif len(rows) >= _MIN_TUNING_ROWS and (tuning is not None or not part.tuned_thresholds):
            scores = np.array([list(analyses[row.text].label_scores.values()) for row in rows])
            tuned = thresholds(list(pack.manifest.labels), scores, rows)
            part = replace(part, tuned_thresholds=tuned, heads=part.heads and replace(part.heads, probe=False))
        fitted = fit_platt(truth, np.array([bias.score for bias in verdicts]))
        if fitted and part.tuned_thresholds:  # half of the shared task's rows are biased
            part = replace(part, tuned_thresholds=part.tuned_thresholds | {VERDICT: _BIASED_SHARE})
        calibration = fitted or part.calibration
        votes = [sentence.vote for row in held_out if row.lang == lang for sentence in analyses[row.text].ranked]
        heads = part.heads and replace(part.heads, exit_below=fit_exit(list(filter(None, votes)), calibration))
        if heads and not heads.exit_below:
            log.info(f"{lang}: under {_MIN_EXIT_FLAGS} held-out flags to fit the early exit to, so it is off")
        experts[lang] = replace(part, calibration=calibration, heads=heads)
    pack = pack.saved_as(replace(pack.manifest, experts=experts))
    if critics:
        pack = calibrate_critics(pack, critics, drafts)
    if untuned := ", ".join(lang for lang in langs if not experts[lang].tuned_thresholds):
        log.info(f"{untuned}: under {_MIN_TUNING_ROWS} labelled rows to tune on, so submit will use untuned thresholds")
    settings = signature("auc", "mean:languages", f"precision:{precision}", f"pack:{digest(pack.manifest)}")
    return TrainResult(pack.folder, metrics, settings)


def fit_platt(truth: np.ndarray, scores: np.ndarray) -> tuple[float, float] | None:
    """The scale and shift of the logit that make a score the probability of bias, where `_BIASED_SHARE` is biased.

    It is None for too few rows, or for scores that do not rise with bias.
    """
    if min(truth.sum(), len(truth) - truth.sum()) < _MIN_PLATT_ROWS:
        return None
    scores = scores.clip(_SCORE_STEP, 1 - _SCORE_STEP)
    model = LogisticRegression(class_weight="balanced").fit(logit(scores)[:, None], truth)
    scale, shift = round(float(model.coef_[0, 0]), 3), round(float(model.intercept_[0] + logit(_BIASED_SHARE)), 3)
    return (scale, shift) if scale > 0 else None


def fit_exit(votes: list[Vote], calibration: tuple[float, float] | None) -> float:
    """The exit's threshold that loses very few of the flags among uncalibrated `votes`, or 0 if they are too few."""
    scale, shift = calibration or (1.0, 0.0)
    scores = [vote.exit_score for vote in votes if vote.score >= expit(-shift / scale)]
    if len(scores) < _MIN_EXIT_FLAGS:
        return 0.0
    return round(min(float(np.quantile(scores, _EXIT_LOSS)), _MAX_EXIT), 4)


def _analyze_uncalibrated(pack: Pack, examples: list[Example], precision: str) -> dict[str | None, Analysis]:
    """By text. Any earlier calibration and exit are left out, since they may have been fitted to these rows."""
    experts = {lang: replace(part.without_exit(), calibration=None) for lang, part in pack.manifest.experts.items()}
    raw = Pack(pack.folder, replace(pack.manifest, experts=experts))
    detector = Detector(raw.manifest, LocalEngine(raw, precision, BATCH_SIZE), threshold=None)
    analyses = detector.analyze([row.text for row in examples if row.lang in experts])
    return {analysis.text: analysis for analysis in analyses}
