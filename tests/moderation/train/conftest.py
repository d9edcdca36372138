import pytest

from support.samples import save, written


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    short = [row for row in written("en") if len(row["text"]) < 60]
    return save(tmp_path_factory.mktemp("rows") / "rows.jsonl", short[:500])
