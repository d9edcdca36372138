import functools
import os
import signal

import huggingface_hub.utils
import pytest
from hypothesis import settings

import biasfix
from biasfix.moderation.pipeline import Pipeline, open_engine
from support import language_models
from support.samples import ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    huggingface_hub.utils.disable_progress_bars()  # the command does this before the import, which here is too late
    if config.getoption("numprocesses"):  # the workers inherit this; with more threads, they would fight for the cores
        os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as failed, as CI does")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _failed_if_skipped((yield), collector.config)


def _failed_if_skipped(report, config):
    if report.skipped and config.getoption("--fail-on-skip"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which --fail-on-skip forbids: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def pipeline():
    """As `biasfix.load` gives it, but computing every answer afresh."""
    return Pipeline(*open_engine(None, "local", None, "int8", 32), None)


@pytest.fixture(scope="session")
def remembering():
    return biasfix.load(precision="int8")


@pytest.fixture(scope="session")
def public_data():
    folder = ROOT.parent / "shared/data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """The folder of a tiny model of the given family."""
    return functools.cache(lambda kind: language_models.tiny_model(tmp_path_factory.mktemp(kind), kind))


@pytest.fixture(scope="session")
def sets(tmp_path_factory):
    return language_models.benchmarks(tmp_path_factory.mktemp("sets"))


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
