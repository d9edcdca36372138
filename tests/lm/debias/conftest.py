import pytest

from biasfix.lm.debias.api import debias
from support.language_models import corpus


@pytest.fixture(scope="session")
def text(tmp_path_factory):
    return corpus(tmp_path_factory.mktemp("corpus") / "corpus.txt")


@pytest.fixture(scope="session")
def erased(small, text, tmp_path_factory):
    """A LEACE intervention for the tiny BERT."""
    return debias(text, model=small("bert"), method="leace", output=tmp_path_factory.mktemp("erased")).folder
