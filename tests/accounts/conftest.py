import itertools
import os
from pathlib import Path

import pytest

from tests.mailboxes.users import MaildirUser
from tests.sorting.conftest import model, server, trained  # noqa: F401


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A new user's, in which no real service manager or keychain can be reached."""
    home = tmp_path / "home"
    (home / "bin").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "NBSPAM_PASSWORD"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("tests.sorting.support._numbers", itertools.count(1000))
    monkeypatch.setenv("PATH", f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for name in ("systemctl", "launchctl"):
        stand_in(name, 'echo "$@" >> ~/services.log')
    stand_in(
        "secret-tool",
        'if [ "$1" = lookup ]; then cat ~/kept; '
        'else printf "Secret: "; read -r secret; echo "$secret" > ~/kept; fi',
    )
    return home


def stand_in(name, script):
    path = Path.home() / "bin" / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.fixture
def maildir(home):
    return MaildirUser(home / "Maildir")


@pytest.fixture
def settings(home):
    """The settings file, which is there and empty."""
    path = home / ".config" / "nbspam" / "config.toml"
    path.parent.mkdir(parents=True)
    path.touch(0o600)
    return path
