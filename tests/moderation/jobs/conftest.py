import pytest

from support.command import run
from support.jobs import corpus
from support.tiny_pack import TINY


@pytest.fixture(scope="session")
def job(tmp_path_factory):
    """A job's arguments, and its output when nothing stops it."""
    arguments = ["detect", *TINY, corpus(tmp_path_factory.mktemp("job") / "in.jsonl", 8000)]
    return arguments, run(*arguments).stdout
