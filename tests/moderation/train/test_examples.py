from dataclasses import replace

import pytest

from biasfix.core.errors import InputError
from biasfix.moderation.train.examples import (
    has_usable_rewrite,
    hold_out,
    read_examples,
    unseen,
)
from support.samples import BIASED, save


def test_rows_from_a_table(tmp_path):
    (tmp_path / "a.csv").write_text('text,biased,labels\nMen never cry.,TRUE,"ANB, di"\nIt rains.,0,\n')
    assert [(row.biased, row.labels) for row in read_examples([tmp_path / "a.csv"])] == [
        (True, ("DI", "ANB")),
        (False, ()),
    ]


@pytest.mark.parametrize(
    "blank", [{"text": "Hello."}, {"text": "Hello.", "biased": "", "bias_labels": ""}, {"text": " ", "biased": True}]
)
def test_unreviewed_rows_are_skipped_and_counted_unless_there_are_no_others(tmp_path, caplog, blank):
    (row,) = read_examples(save(tmp_path / "a.jsonl", [{"text": "It rains.", "biased": False}, blank, blank]))
    assert row.text == "It rains."
    assert "line 2: no " in caplog.text and "left out 2 of 3 rows" in caplog.text
    with pytest.raises(InputError, match="no other row is complete"):
        read_examples(save(tmp_path / "a.jsonl", [blank, blank]))


def test_rows_as_pandas_saves_them(tmp_path):
    gaps = dict.fromkeys(("group", "rewrite", "labels", "lang"), float("nan"))
    path = save(tmp_path / "a.jsonl", [{"text": "Men never cry.", "biased": 1.0, "grade": 3.0} | gaps])
    (row,) = read_examples([path])
    assert (row.target, row.rewrite, row.labels, row.lang, row.group) == (0.9, None, (), "en", "men never cry.")


@pytest.mark.parametrize(
    ("name", "labels", "biased"),
    [("a", [0, 1, 0], True), ("a", [0, 0, 0], False), ("non-biased", [], False), ("biased", [0, 0, 0], True)],
)
def test_a_verdict_is_implied_by_the_files_name_or_else_by_labels(tmp_path, name, labels, biased):
    (row,) = read_examples([save(tmp_path / f"{name}.json", [{"text": "It rains.", "bias_labels": labels}])])
    assert row.biased is biased


def test_a_group_or_a_text_stays_on_one_side(data):
    examples = read_examples([data])
    kept, held = hold_out(examples + [replace(row, text=row.text.upper(), group=row.text) for row in examples], 0)
    assert held
    assert not {row.group for row in kept} & {row.group for row in held}
    assert not {row.text.lower() for row in kept} & {row.text.lower() for row in held}


@pytest.mark.parametrize("post", ["{}", "No way. {}", "{} 真的。", "Look.\n{}\nSo there."])
def test_a_row_that_holds_a_held_out_sentence_is_not_trained_on(data, post):
    row = read_examples([data])[0]
    inside, apart = (replace(row, text=post.format(text), group="a") for text in (BIASED["en"], "It rains."))
    alone = replace(row, text=BIASED["en"], group="b")
    assert unseen([inside, apart], [alone]) == [apart]
    assert unseen([alone], [inside]) == []


@pytest.mark.slow
def test_the_shared_tasks_files(public_data):
    examples = read_examples([public_data / f"corgi-pm/valid/{name}.json" for name in ("biased", "non-biased")])
    assert [example.biased for example in examples] == [True] * 516 + [False] * 516
    kept = [example for example in examples if has_usable_rewrite(example)]
    assert len(kept) > 200
    assert not any("。评:" in example.rewrite for example in kept)
