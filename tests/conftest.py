import pytest
from hypothesis import settings

import biasfix
from helpers import ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def pipeline():
    return biasfix.load(precision="int8")


@pytest.fixture(scope="session")
def public_data():
    folder = ROOT.parent / "shared/data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return folder
