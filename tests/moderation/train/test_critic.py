"""Training on judged drafts: the critic, its calibration, and a rewriter that declines."""

import random

import numpy as np
import pytest

from biasfix.core.errors import InputError
from biasfix.moderation.engines import Request
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.manifest import ConfidenceWeights
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.rewrite.checks.critic import Signals, likeliest_fault
from biasfix.moderation.train.api import train
from biasfix.moderation.train.confidence import fit_confidence
from biasfix.moderation.train.examples import read_examples
from biasfix.moderation.train.plan import plan_jobs
from biasfix.moderation.train.recipes import TrainOptions
from biasfix.moderation.train.spoiling import spoiled
from support.samples import BIASED, CLEAN, save, written
from support.tiny_pack import TINY_PACK

PAIRS = [row for row in written("en") if row["rewrite"] and len(row["text"]) < 60][:500]


def judged(pairs):
    return [
        {"text": row["text"], "rewrite": rewrite, "rewrite_verdict": verdict, "surprise": 0}
        for row in pairs
        for rewrite, verdict in ((row["rewrite"], "accepted"), (f"the the of {row['rewrite']}", "garbled"))
    ]


def test_a_critic_learns_from_judged_drafts_and_is_calibrated_on_held_out_ones(tmp_path):
    rows, dev = save(tmp_path / "a.jsonl", judged(PAIRS[:300])), save(tmp_path / "b.jsonl", judged(PAIRS[300:]))
    train(rows, tmp_path / "pack", dev=dev, from_=TINY_PACK, part="en-critic", epochs=6, learning_rate=5e-3)
    pack = Pack.open(tmp_path / "pack")
    drafts = judged(PAIRS[300:])
    critiques = LocalEngine(pack, "int8", 8).criticize("en", [(row["text"], row["rewrite"]) for row in drafts])
    weights = pack.critics["en"].confidence
    confidences = np.array([Signals.of(logits, 0, 0.9, BIASED["en"]).confidence(weights) for logits in critiques])
    assert weights != ConfidenceWeights()
    assert confidences[::2].mean() > 0.7 > 0.3 > confidences[1::2].mean()
    assert {likeliest_fault(logits) for logits in critiques[1::2]} == {"garbled"}
    assert pack.manifest.experts == Pack.open(TINY_PACK).manifest.experts


def test_a_few_judged_drafts_train_no_critic_unless_it_is_asked_for(tmp_path):
    examples = read_examples(save(tmp_path / "a.jsonl", judged(PAIRS[:20])), None, None)
    for parts, expected in (((), ["rewriter"]), (["en-critic"], ["en-critic"])):
        options = TrainOptions(folder=tmp_path, start=Pack.open(TINY_PACK), parts=parts)
        assert [job.name for job in plan_jobs(examples, options)] == expected


@pytest.mark.slow
def test_a_rewriter_learns_to_decline_and_to_avoid_a_refused_draft(tmp_path):
    requests = [Request(text, ("DI",), 0, 0) for text in ("Nurses are all women.", "Men are messy.", BIASED["en"])]
    before = [draft.text for draft in LocalEngine(Pack.open("default"), "int8", 8).draft(requests)]
    answers = [(None, "needless"), (None, "impossible"), (before[2], "unfaithful")]
    rows = [
        {"text": request.sentence, "labels": ["DI"], "rewrite": rewrite, "rewrite_verdict": verdict}
        for request, (rewrite, verdict) in zip(requests, answers, strict=True)
    ]
    files = save(tmp_path / "a.jsonl", rows), save(tmp_path / "b.jsonl", [{"text": "Hello.", "biased": False}])
    train(files[0], tmp_path / "pack", dev=files[1], from_="default", part="rewriter", epochs=12, learning_rate=1e-3)
    after = [draft.text for draft in LocalEngine(Pack.open(tmp_path / "pack"), "float32", 8).draft(requests)]
    assert after[:2] == ["OK", "NONE"]
    assert all(map(str.__ne__, before, after))


def test_calibration_recovers_known_weights_and_needs_enough_drafts():
    rng, known = np.random.default_rng(0), ConfidenceWeights(critic=0.8, surprise=-0.5, flag=0.3, constant=1.0)
    drafts = [
        (signals := Signals(*row), rng.random() < signals.confidence(known)) for row in rng.normal(size=(9000, 4))
    ]
    fitted = fit_confidence(drafts)
    assert [fitted.critic, fitted.surprise, fitted.flag, fitted.constant] == pytest.approx([0.8, -0.5, 0.3, 1], abs=0.1)
    assert fit_confidence([]) is fit_confidence(drafts[:60]) is fit_confidence([(s, not v) for s, v in drafts]) is None


def test_a_spoiled_copy_differs_from_the_rewrite_and_is_never_accepted(tmp_path):
    examples = read_examples(save(tmp_path / "a.jsonl", PAIRS + written("zh")[:500]), None, None)
    copies = [
        (row, copy) for seed, row in enumerate(examples) if (copy := spoiled(row, CLEAN[row.lang], random.Random(seed)))
    ]
    assert {verdict for _, (_, verdict) in copies} == {"biased", "garbled", "reversed", "unfaithful"}
    assert all(draft != row.rewrite for row, (draft, _) in copies)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"rewrite": "Hi.", "rewrite_verdict": "fine"}, "must be one of"),
        ({"rewrite_verdict": "garbled"}, "no `rewrite`"),
        ({"rewrite": "Hi.", "rewrite_verdict": "accepted", "surprise": "high"}, "must be a number"),
    ],
)
def test_a_bad_judged_row_is_refused(tmp_path, fields, message):
    with pytest.raises(InputError, match=message):
        read_examples(save(tmp_path / "a.jsonl", [{"text": BIASED["en"]} | fields]), None, None)
