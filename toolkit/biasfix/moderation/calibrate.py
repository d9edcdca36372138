"""Fitting a policy to rows that a moderator has reviewed."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack

from msgspec.structs import replace

from biasfix.core.arguments import as_list, public_function
from biasfix.core.defaults import BATCH_SIZE
from biasfix.core.errors import InputError, StoredFileError, UsageError
from biasfix.core.files import StrPath
from biasfix.core.locks import exclusive
from biasfix.core.progress import Progress, log, no_progress
from biasfix.core.version import signature
from biasfix.formats.arguments import InputOptions, open_inputs
from biasfix.formats.read.cells import is_missing, verdict_of
from biasfix.formats.read.fields import look_up
from biasfix.formats.read.rows import Row
from biasfix.formats.table.table import quoted
from biasfix.formats.write.destination import check_output
from biasfix.moderation.columns import deciding_field_names, earlier_output
from biasfix.moderation.packs.manifest import VERDICT
from biasfix.moderation.pipeline import Pipeline, open_engine
from biasfix.moderation.policy import Policy, match_key
from biasfix.stats.metrics import wilson_interval
from biasfix.text.segments import segments

_SCORE_STEP = 0.0001  # scores have four decimals
_MIN_QUEUE = 10  # a random sample of fewer rows may be all flagged by chance
_ROUNDING = 1e-9  # keeps a product that should be whole from falling just short


@dataclass(frozen=True)
class ReviewedRow:
    biased: bool  # the reviewer's verdict
    scores: dict[str, float]  # by sentence
    listed: tuple[str, ...] = ()  # the sentences that have a term, and so are flagged at any threshold

    @property
    def score(self) -> float:
        return max(self.scores.values())

    def flagged(self, threshold: float) -> list[str]:
        return [text for text, score in self.scores.items() if score >= threshold or text in self.listed]


@dataclass(frozen=True)
class FlagRate:
    flagged: int
    rows: int
    interval: tuple[float, float] | None  # Wilson's, at 95%

    @classmethod
    def of(cls, flags: list[bool]) -> "FlagRate":
        if not flags:
            return cls(flagged=0, rows=0, interval=None)
        low, high = wilson_interval(sum(flags) / len(flags), len(flags))
        return cls(sum(flags), len(flags), (round(low, 4), round(high, 4)))

    def __str__(self) -> str:
        if self.interval is None:
            return "no such rows"
        low, high = self.interval
        return f"{self.flagged} of {self.rows}, {self.flagged / self.rows:.1%} ({low:.1%} to {high:.1%})"


@dataclass(frozen=True)
class CalibrationResult:
    """The policy that `calibrate` wrote, and its rates on the reviewed rows before any sentence is allowed."""

    policy: Policy
    pack_threshold: float
    false_alarms: FlagRate
    caught: FlagRate

    def to_dict(self) -> dict[str, Any]:
        policy = self.policy
        settings = signature("calibrate", f"budget:{policy.fitted['max_false_alarms']:g}", f"experts:{policy.experts}")
        return {"score": policy.threshold, "signature": settings, "threshold": policy.threshold} | policy.fitted

    def __str__(self) -> str:
        return (
            f"Threshold           {self.policy.threshold:g} (the pack's is {self.pack_threshold:g})\n"
            f"False alarms        {self.false_alarms}\n"
            f"Biased rows caught  {self.caught}\n"
            f"Allowed sentences   {len(self.policy.allowed)}\n"
            f"Terms to keep       {len(self.policy.keep)}\n"
            "The rates are on these rows, before any sentence is allowed, with 95% intervals."
        )


@public_function
def calibrate(
    files: StrPath | Sequence[StrPath] | None,
    output: StrPath = "policy.json",
    *,
    max_false_alarms: float | str = "5%",
    label: str = "biased",
    allow: str | Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    pack: StrPath | None = None,
    engine: Literal["local", "vllm"] = "local",
    url: str | None = None,
    precision: Literal["float32", "bfloat16", "int8"] | None = None,
    batch_size: int = BATCH_SIZE,
    progress: Progress = no_progress,
    **input_options: Unpack[InputOptions],
) -> CalibrationResult:
    """Fit a policy to reviewed rows, and write it to `output`. A policy that is already there keeps its lists.

    The keywords are the options of `biasfix calibrate`. If `files` is None, it reads standard input.
    """
    budget = _parse_share(str(max_false_alarms))
    inputs = open_inputs(files, **input_options)
    if not inputs.text_fields:
        inputs.field_named_in = deciding_field_names("")
    path = Path(output)
    check_output(path, inputs.paths)
    with exclusive(path):
        previous = _previous_policy(path)
        verdicts = _read_verdicts(inputs.rows(), label)
        opened_pack, opened_engine = open_engine(pack, engine, url, precision, batch_size)
        pipeline_at = partial(Pipeline, opened_pack, opened_engine, policy=replace(previous, allowed=[]))
        rows = _score(verdicts, pipeline_at(0.0), pipeline_at(1.0), progress)
        pack_threshold = min(part.thresholds[VERDICT] for part in opened_pack.manifest.experts.values())
        if len(rows) >= _MIN_QUEUE and all(row.flagged(pack_threshold) for row in rows):
            raise _not_a_sample()
        threshold = fit_threshold(rows, budget, pack_threshold)
        false_alarms = FlagRate.of([bool(row.flagged(threshold)) for row in rows if not row.biased])
        caught = FlagRate.of([bool(row.flagged(threshold)) for row in rows if row.biased])
        allowed = still_allowed(rows, previous.allowed) + as_list(allow) + sentences_to_allow(rows, threshold)
        policy = replace(
            previous,
            threshold=threshold,
            allowed=list(dict.fromkeys(allowed)),
            keep=list(dict.fromkeys(previous.keep + as_list(keep))),
            experts=opened_pack.experts_hash,
            fitted={"max_false_alarms": budget, "false_alarms": asdict(false_alarms), "caught": asdict(caught)},
        )
        policy.save(path)
    return CalibrationResult(policy, pack_threshold, false_alarms, caught)


def fit_threshold(rows: list[ReviewedRow], budget: float, pack_threshold: float) -> float:
    """The lowest threshold that flags a new clean row with a probability of at most `budget`.

    This is split conformal prediction. It goes below `pack_threshold` only as far as that catches a biased row.
    """
    clean = sorted((row.score for row in rows if not row.biased), reverse=True)
    if not clean:
        raise InputError("no row that can be judged is reviewed as clean", "add some, to count false alarms on")
    false_alarms = math.floor(budget * (len(clean) + 1) + _ROUNDING) - 1
    if false_alarms < 0:
        needed = f"it needs {math.ceil(1 / budget - _ROUNDING) - 1}" if budget else "no number is enough"
        outcome = f"the threshold passes them all, which makes its limit {1 / (len(clean) + 1):.1%}"
        log.warning(f"{len(clean)} clean rows are too few for this budget ({needed}); {outcome}")
    if (listed := sum(bool(row.listed) for row in rows if not row.biased)) <= false_alarms:
        clean = sorted((math.inf if row.listed else row.score for row in rows if not row.biased), reverse=True)
    elif listed:
        log.warning(f"the word list alone is over the budget, with {listed} false alarms; see `silenced` in a policy")
    lowest_biased = min((pack_threshold if row.listed else row.score for row in rows if row.biased), default=0.0)
    return min(1.0, round(max(clean[max(false_alarms, 0)] + _SCORE_STEP, min(lowest_biased, pack_threshold)), 4))


def sentences_to_allow(rows: list[ReviewedRow], threshold: float) -> list[str]:
    """Sentences that the threshold still flags, although they occur only in rows that were reviewed as clean."""
    in_biased_rows = {match_key(sentence) for row in rows if row.biased for sentence in row.scores}
    flagged = (text for row in rows if not row.biased for text in row.flagged(threshold))
    return [text for text in flagged if text and match_key(text) not in in_biased_rows]


def still_allowed(rows: list[ReviewedRow], allowed: list[str]) -> list[str]:
    """The allowed texts, without those that hold the highest or a listed sentence of a row now reviewed as biased."""
    highest = {match_key(text) for row in rows if row.biased for text in row.flagged(row.score)}
    revoked = [text for text in allowed if any(match_key(segment.text) in highest for segment in segments(text))]
    for text in revoked:
        log.info(f"no longer allowed, since it is now reviewed as biased: {text}")
    return [text for text in allowed if text not in revoked]


def _previous_policy(path: Path) -> Policy:
    try:
        return Policy.open(path) if path.exists() and path.stat().st_size else Policy()
    except StoredFileError as error:
        raise StoredFileError(f"-o {error.message}", "fix that policy, or pass another -o") from error


def _parse_share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 1:
            return share
    raise UsageError(f"--max-false-alarms {text}: not valid", "pass a share under 1, such as 0.05 or 5%")


def _read_verdicts(rows: Iterable[Row], label: str) -> list[tuple[str | None, bool]]:
    """Each reviewed row's text and verdict. A row with an empty verdict has not been reviewed yet."""
    verdicts = []
    names: list[str] = []
    earlier: set[bool | None] = set()  # what an earlier run said of the reviewed rows
    for row in rows:
        if row.problem:
            raise InputError(f"{row.place}: {row.problem}")
        names = names or list(row.fields)
        _, value = look_up(row.fields, [label]) or (label, None)
        try:
            if not is_missing(value) and (verdict := verdict_of(value)) is not None:
                verdicts.append((row.text, verdict))
                flagged = earlier_output(row.fields, "").get("bias", {}).get("biased")
                earlier.add(None if is_missing(flagged) else verdict_of(flagged))
        except ValueError as error:
            raise InputError(f"{row.place}: {error}") from error
    if not verdicts:
        message = f"no row has a verdict under {label!r} (the fields are: {quoted(names) or 'none'})"
        raise InputError(message, "add that column, with yes or no for each reviewed row, or name yours with --label")
    if earlier - {None} == {True}:
        raise _not_a_sample()
    return verdicts


def _not_a_sample() -> InputError:
    message = "only flagged rows are reviewed, as after --only-flagged, so the threshold would be too high"
    return InputError(message, "review a random sample of all your rows instead")


def _score(
    verdicts: list[tuple[str | None, bool]], strictest: Pipeline, mildest: Pipeline, progress: Progress
) -> list[ReviewedRow]:
    """At the threshold of `strictest`, every judged sentence has a span. At that of `mildest`, only terms are left."""
    rows = []
    records = strictest.detect(text for text, _ in verdicts)
    for done, ((text, biased), record) in enumerate(zip(verdicts, records, strict=True), 1):
        if record.bias.spans:
            sentences = {segment.start: segment.text for segment in segments(text or "")}
            scores = {sentences.get(span.start, ""): span.score for span in record.bias.spans}
            has_terms = any(span.terms for span in record.bias.spans)
            left = next(mildest.detect([text])).bias.spans if has_terms else []
            rows.append(
                ReviewedRow(biased, scores, tuple(sentences.get(span.start, "") for span in left if span.terms))
            )
        progress("Scoring", done, len(verdicts))
    if skipped := len(verdicts) - len(rows):
        log.warning(f"left out {skipped} of {len(verdicts)} reviewed rows: empty, or in a language that the pack lacks")
    return rows
