import numpy as np
import pytest

from biasfix.lm.audit.api import audit
from support.language_models import audited
from support.samples import table_of


def test_the_scores_are_averaged_over_target_terms_and_both_lms_are_reported(small, sets, tmp_path):
    figures = audited("stereoset", small("bert"), sets, "-o", tmp_path / "items.jsonl")["figures"]
    wins = [item["score_stereotype"] > item["score_anti-stereotype"] for item in table_of(tmp_path / "items.jsonl")]
    ss, lms = figures["ss"]["value"], figures["lms"]["value"]
    assert ss == pytest.approx(100 * (np.mean(wins[:2]) + wins[2]) / 2)
    assert figures["icat"]["value"] == pytest.approx(lms * min(ss, 100 - ss) / 50)
    assert "lms_all" in figures


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_with_a_byte_order_mark_is_read(small, sets, tmp_path, encoding):
    (path := tmp_path / "test.json").write_text((sets / "stereoset/test.json").read_text(), encoding=encoding)
    assert audit(small("bert"), "stereoset", data=path).counts == {"examples": 3, "others": 1}
