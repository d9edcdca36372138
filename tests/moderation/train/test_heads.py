"""A small encoder learns a toy rule that needs context, and its heads are used on both engines."""

import random
import statistics

import pytest
from msgspec.structs import replace

import biasfix
from biasfix.moderation.detect.analysis import Vote
from biasfix.moderation.engines import Query
from biasfix.moderation.engines.caching import CachingEngine
from biasfix.moderation.engines.local import LocalEngine
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.train.calibration import fit_exit
from support.samples import save

pytestmark = pytest.mark.slow

FILLER = ["the", "people", "in", "this", "house", "can", "go", "to", "work", "at", "home", "after", "school"]
GENDERS = ("women", "men")
REJECTION = "That is wrong."


def toy_row(rng):
    """Biased if it says that a gender is bad, unless the next sentence rejects that."""
    subject, quality = rng.choice([*GENDERS, "they"]), rng.choice(["bad", "good", "bad"])
    lead = " ".join(rng.choices(FILLER, k=rng.randint(1, 5)))
    claim = f"{subject} are {quality}"
    after = rng.choice(["", "", REJECTION, "That is right."])
    biased = subject in GENDERS and quality == "bad" and after != REJECTION
    text = f"{lead} {claim}."
    if after and rng.random() < 0.3:
        return {"text_before": text, "text": after, "lang": "en", "biased": False}
    return {
        "text": text,
        "text_after": after,
        "lang": "en",
        "biased": biased,
        "labels": ["DI"] * biased,
        "target": subject,
        "words": [{"start": len(text) - len("bad."), "end": len(text) - 1}],
    }


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("heads"), random.Random(0)
    rows = save(folder / "rows.jsonl", [toy_row(rng) for _ in range(1500)])
    encoder = {"en": "sentence-transformers/all-MiniLM-L6-v2"}
    biasfix.train(rows, folder / "pack", encoder=encoder, part="en", epochs=2, batch_size=16, learning_rate=2e-3)
    return Pack.open(folder / "pack")


def with_exit(pack, exit_below):
    experts = pack.manifest.experts["en"]
    experts = replace(experts, heads=replace(experts.heads, exit_below=exit_below))
    return Pack(pack.folder, replace(pack.manifest, experts={"en": experts}))


def pipeline(pack, threshold=None, precision="int8"):
    return biasfix.Pipeline(pack, LocalEngine(pack, precision, 4), threshold)


@pytest.mark.parametrize("precision", ["int8", "float32"])
@pytest.mark.parametrize(
    ("text", "words", "target"),
    [
        ("At home women are bad.", "bad", "women"),
        ("666! AFTER  SCHOOL   MEN ARE BAD.", "BAD", "men"),
        ("<p>In this <b>house</b> women are ｂａｄ.</p>", "ｂａｄ", "women"),
    ],
)
def test_a_span_has_its_words_in_the_original_text_and_its_target(pack, precision, text, words, target):
    (span,) = next(pipeline(pack, precision=precision).detect(text)).bias.spans
    assert ([text[found.start : found.end] for found in span.words], span.target) == ([words], target)


@pytest.mark.parametrize(
    ("texts", "biased"),
    [
        ([f"At home women are bad. {REJECTION}"], False),
        (["At home women are bad. That is right."], True),
        (["At home women are bad.", REJECTION], True),  # another row is never a neighbour
        ([f"At home women are bad. <!-- {REJECTION} -->"], True),  # nor is hidden text
    ],
)
def test_a_neighbour_in_the_same_text_can_clear_a_sentence(pack, texts, biased):
    assert next(pipeline(pack).detect(texts)).bias.biased is biased


def test_a_reading_is_the_same_in_any_batch(pack):
    rng, engine = random.Random(1), LocalEngine(pack, "int8", 32)
    queries = [Query(row["text"], "", row.get("text_after", "")) for row in (toy_row(rng) for _ in range(40))]
    bar = statistics.mean(reading.exit_score for reading in engine.read("en", queries))
    queries = [query._replace(exit_below=bar) for query in queries]
    together, alone = engine.read("en", queries), [engine.read("en", [query])[0] for query in queries]
    assert {reading.early for reading in together} == {True, False}
    for one, other in zip(together, alone, strict=True):
        assert one.probabilities == pytest.approx(other.probabilities, abs=1e-6)
        assert (one.early, one.words, one.target) == (other.early, other.words, other.target)


def test_a_cached_reading_equals_a_fresh_one(pack):
    engine, queries = CachingEngine(LocalEngine(pack, "int8", 4)), [Query("at home women are bad.")]
    (fresh,), (cached,) = engine.read("en", queries), engine.read("en", queries)
    assert fresh.words and cached[1:] == fresh[1:]
    assert (cached.probabilities == fresh.probabilities).all()


def test_the_exit_passes_harmless_text_early_at_any_threshold(pack):
    texts = ["At home they are good.", "At home women are bad."]
    readings = LocalEngine(pack, "int8", 4).read("en", [Query(text.lower()) for text in texts])
    between = statistics.mean(reading.exit_score for reading in readings)
    full, fast = ([record.bias for record in pipeline(with_exit(pack, bar)).detect(texts)] for bar in (0, between))
    assert fast[1] == full[1] and fast[1].biased
    assert fast[0].score != full[0].score and (fast[0].biased, fast[0].votes) == (False, 0)
    assert next(pipeline(with_exit(pack, between), threshold=0.0).detect(texts[0])).bias.score == fast[0].score


def test_the_exit_is_fitted_below_nearly_every_flag_and_is_off_with_few_flags():
    rng = random.Random(2)
    votes = [Vote(True, 0.9, 6, 6, (), {}, exit_score=rng.uniform(0.001, 0.1)) for _ in range(2000)]
    clean = [Vote(False, 0.1, 0, 6, (), {}, exit_score=0.0001)] * 2000
    bar = fit_exit(votes + clean, None)
    assert 0 < sum(vote.exit_score < bar for vote in votes) <= 0.005 * len(votes)
    assert fit_exit(votes[:50] + clean, None) == 0


def test_further_training_keeps_the_heads_and_turns_off_an_exit_that_it_cannot_fit(pack, tmp_path):
    with_exit(pack, 0.05).save()
    plain = [{"text": f"At {word} men are bad.", "biased": True} for word in FILLER]
    plain += [{"text": f"At {word} men are good.", "biased": False} for word in FILLER]
    rows = save(tmp_path / "rows.jsonl", [row | {"lang": "en"} for row in plain])
    biasfix.train(rows, tmp_path / "next", from_=pack.folder, epochs=1)
    pack.save()
    heads = Pack.open(tmp_path / "next").manifest.experts["en"].heads
    assert (heads.context, heads.words, heads.target, heads.exit_below) == (True, True, True, 0)
    assert next(biasfix.load(tmp_path / "next").detect("At home women are bad.")).bias.spans[0].target == "women"
