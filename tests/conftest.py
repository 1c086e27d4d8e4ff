"""Fixtures for the whole suite, and the rule that CI skips nothing."""

import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings

import nbspam
from tests.support import SAMPLE

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=150,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=5000
)
settings.load_profile("quick")

# As the program does for itself. Other threads only get in the way of fits as small as these.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A background job starts with Ctrl-C ignored, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as failed")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True, scope="session")
def no_real_settings(tmp_path_factory):
    """The same as `no_real_model`, for fixtures that outlast a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("NBSPAM_MODEL", raising=False)
        patch.setenv("NBSPAM_NO_REFIT", "1")  # no test starts one in the background unasked
        for kind in ("DATA", "CONFIG", "STATE"):
            patch.setenv(f"XDG_{kind}_HOME", str(tmp_path_factory.mktemp("xdg")))
        yield


@pytest.fixture(autouse=True)
def no_real_model(tmp_path, monkeypatch):
    """No test may touch the model of whoever runs it."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))


@pytest.fixture(scope="session")
def sample_model(tmp_path_factory):
    """Trained on data/sample. Shared, so only for reading."""
    path = tmp_path_factory.mktemp("shared") / "sample.joblib"
    nbspam.train(nbspam.Inputs([SAMPLE / "labelled"]), k=0.1).classifier.save(path)
    return path


@pytest.fixture
def model(sample_model, tmp_path):
    """A copy of the sample model and its journal, alone in their folder, to change at will."""
    (tmp_path / "models").mkdir()
    shutil.copy(sample_model.with_suffix(".journal"), tmp_path / "models" / "model.journal")
    return shutil.copy(sample_model, tmp_path / "models" / "model.joblib")
