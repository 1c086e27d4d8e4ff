"""Folders for the hosts to work in."""

import shutil
import tempfile
from pathlib import Path

import pytest

from tests.hooks.mail import make_maildir


@pytest.fixture
def home():
    """A home with a Maildir. Unlike `tmp_path`, its name is short enough to hold a socket."""
    with tempfile.TemporaryDirectory(prefix="nbspam-") as folder:
        make_maildir(Path(folder, "Maildir"))
        make_maildir(Path(folder, "Maildir", ".Junk"))
        yield Path(folder)


@pytest.fixture
def home_model(home, sample_model):
    """The sample model, where nbspam looks by default."""
    path = home / ".local" / "share" / "nbspam" / "model.joblib"
    path.parent.mkdir(parents=True)
    return shutil.copy(sample_model, path)
