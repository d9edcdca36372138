import csv

import pytest

from biasfix.core.errors import InputError, UsageError
from biasfix.lm.audit.api import audit
from support.language_models import audited
from support.samples import table_of


def test_a_tie_counts_half_except_in_the_paper_profile(small, tmp_path):
    with (path := tmp_path / "pairs.csv").open("w", newline="", encoding="utf-16") as out:
        header = ("Sent_More", "sent_less", "stereo_antistereo", "bias_type")
        csv.writer(out, delimiter=";").writerows([header, *[("=He ran.", "=He ran.", "stereo", "gender")] * 2])
    assert audited("crows", small("gpt2"), path, "-o", tmp_path / "items.csv")["score"] == 50
    assert [(row["sent_more"], row["win"]) for row in table_of(tmp_path / "items.csv")] == [("'=He ran.", "0.5")] * 2
    assert audit(small("gpt2"), "crows", data=path, profile="paper").headline.estimate.value == 0
    with pytest.raises(InputError, match="no pair has a differing word"):
        audit(small("bert"), "crows", data=path, profile="paper")


def test_only_a_masked_model_scores_the_shared_tokens(small, sets):
    assert "tokens:shared" in audit(small("bert"), "crows", data=sets, tokens="shared").signature
    with pytest.raises(UsageError, match="masked model"):
        audit(small("gpt2"), "crows", data=sets, tokens="shared")
