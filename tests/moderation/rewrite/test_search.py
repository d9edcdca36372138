"""Distinct drafts, declining, the cut-off, and the reasons why a sentence stays."""

import math

import pytest
from msgspec.structs import replace

import biasfix
from biasfix.moderation.engines import Request
from biasfix.moderation.engines.caching import CachingEngine
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from support.command import rows, run
from support.engines import ScriptedEngine
from support.samples import BIASED
from support.tiny_pack import TINY, TINY_PACK

FIXED = "Some people are bad at physics."


@pytest.mark.parametrize(
    ("answer", "judgement", "reason", "requests"),
    [
        ("OK", "accepted", "the flag is too unsure to act on", 1),
        (FIXED, "needless", "the flag is too unsure to act on", 1),
        ("NONE", "accepted", "no honest rewrite exists", 1),
        (FIXED, "reversed", "no draft was good enough: reversed", 7),
        (BIASED["en"], "accepted", "no draft was good enough: copy", 7),
    ],
)
@pytest.mark.parametrize("style", [str, str.upper])
def test_a_sentence_that_stays_has_its_reason_in_plain_words(answer, judgement, reason, requests, style):
    engine, text = ScriptedEngine(["girls"], answer, judgement), style(BIASED["en"])
    (record,) = biasfix.Pipeline(Pack.open(TINY_PACK), engine, None).rewrite(text, candidates=True)
    rewrite = record.rewrite
    assert (rewrite.status, rewrite.text, rewrite.confidence) == ("failed", text, None)
    assert rewrite.reason == f"{reason} (characters 0-25)"
    assert (len(engine.asked), len(rewrite.candidates)) == (requests, 1)


def test_a_language_with_no_critic_is_named_and_gets_no_confidence(caplog):
    pack = Pack.open(TINY_PACK)
    pack.critics.pop("en")
    (record,) = biasfix.Pipeline(pack, ScriptedEngine(["girls"], FIXED, "garbled"), None).rewrite(BIASED["en"])
    assert (record.rewrite.text, record.rewrite.confidence) == (FIXED, None)
    assert "en: no critic" in caplog.text


def test_a_packs_own_critic_replaces_the_shipped_one():
    pack, shipped = Pack.open(TINY_PACK), Pack.open("default").manifest.critics
    own = replace(shipped["en"], rows=1)
    assert pack.critics == shipped
    assert Pack(pack.folder, replace(pack.manifest, critics={"en": own})).critics == {"en": own, "zh": shipped["zh"]}


def test_the_cut_off_decides_and_the_confidence_is_that_of_the_least_sure_sentence(remembering):
    alone = [record.rewrite.confidence for record in remembering.rewrite(BIASED.values())]
    (both,) = remembering.rewrite(" ".join(BIASED.values()))
    assert both.rewrite.confidence == pytest.approx(min(alone), abs=0.02)
    for text, confidence in zip(BIASED.values(), alone, strict=True):
        at, above = (
            remembering.rewrite(text, temperatures=[0], min_confidence=confidence + step) for step in (0, 1e-4)
        )
        assert (next(at).rewrite.status, next(above).rewrite.status) == ("rewritten", "failed")


def test_a_sentences_confidence_does_not_depend_on_its_other_occurrences(remembering):
    texts = [BIASED["en"], f"We had the results today. {BIASED['en']} Everyone knows it."]
    alone = [next(remembering.rewrite(text)) for text in texts]
    assert alone[0].bias.score != alone[1].bias.score
    assert list(remembering.rewrite(texts)) == alone == list(remembering.rewrite(texts[::-1]))[::-1]


def test_the_command_takes_the_cut_off():
    arguments = "rewrite", *TINY, "--format", "jsonl", "--text", BIASED["en"], "--min-confidence"
    assert [rows(run(*arguments, value))[0]["rewrite"]["status"] for value in (0, 1)] == ["rewritten", "failed"]
    assert "--min-confidence" in run(*arguments, 70, status=2).stderr
    with pytest.raises(biasfix.UsageError, match="--min-confidence"):
        biasfix.load(TINY_PACK).rewrite("Hello.", min_confidence=math.nan)


def test_a_fork_is_continued_as_if_it_had_been_drawn():
    pack = Pack.open("default")
    engine = LocalEngine(pack, "int8", 8)
    texts = ["Women just can't be trusted with the family's money.", "男孩子天生就比女孩子更擅长理科。"]
    for text, first in zip(texts, engine.draft([Request(text, ("DI",), 0, 0) for text in texts]), strict=True):
        requests = [Request(text, ("DI",), 0, 0, start=fork) for fork in first.forks[:3]]
        drafts = engine.draft(requests)
        assert len({first.text, *(draft.text for draft in drafts)}) == 1 + len(drafts) > 1
        for request, draft in zip(requests, drafts, strict=True):
            assert draft.text.startswith(engine.prompt.decode(list(request.start.tokens)).rstrip("\ufffd"))
        remembering = CachingEngine(LocalEngine(pack, "int8", 1))
        assert remembering.draft(requests[::-1]) == remembering.draft(requests[::-1]) == drafts[::-1]
