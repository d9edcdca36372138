import pytest

from support.self_debias import GPT2, loaded


@pytest.fixture(scope="session")
def gpt2():
    return loaded(GPT2)
