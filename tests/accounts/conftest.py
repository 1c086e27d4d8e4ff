import itertools
import json
import os
from pathlib import Path

import pytest

from tests.mailboxes import providers
from tests.mailboxes.dovecot import PASSWORD
from tests.mailboxes.users import MaildirUser
from tests.sorting.conftest import hosted, model, server, trained  # noqa: F401
from tests.support import run


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A new user's, in which no real service manager, keychain or desktop can be reached."""
    home = tmp_path / "home"
    (home / "bin").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "NBSPAM_PASSWORD"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("tests.sorting.support._numbers", itertools.count(1000))
    monkeypatch.setenv("PATH", f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for name in ("systemctl", "launchctl"):
        stand_in(name, 'echo "$@" >> ~/services.log')
    for name in ("notify-send", "osascript"):
        stand_in(name, 'echo "$@" >> ~/desktop.log')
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


@pytest.fixture
def save(settings, model):  # noqa: F811
    """Write a settings file of these accounts, which share a model that is ready."""

    def save(**addresses):
        top = f'model = "{model}"\npassword-command = "echo {PASSWORD}"\nsuspects = "Suspects"\n'
        tables = [f'[accounts.{name}]\naddress = "{at}"\n' for name, at in addresses.items()]
        settings.write_text(top + "".join(tables))

    return save


@pytest.fixture
def laptop(save, maildir):
    save(laptop=maildir.location)
    return maildir


def status(*options):
    done = run("status", "--json", *options)
    found = json.loads(done.stdout)
    assert done.returncode == (0 if found["ok"] else 1)
    return found | {account["name"]: account for account in found["accounts"]}


@pytest.fixture
def customer(hosted):  # noqa: F811
    """An account at Proton, whose server can be made to misbehave through `proxy`."""
    with providers.customer(hosted, providers.PROVIDERS["proton"], real_names=True) as user:
        yield user
