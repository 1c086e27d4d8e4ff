"""The settings file."""

import os
import re

import pytest

from nbspam.accounts import config
from nbspam.accounts.config import ConfigError
from nbspam.cli.commands.sort import sort

TEXT = """\
# Mine.
suspects = "Suspects"  # for all
ignore = ["Old"]

[accounts.home]
# The family's.
address = "imaps://me@example.org@imap.example.org"  # since May
password-command = "pass show mail"
ignore = ["Lists/*"]

# The one on this disk.
[accounts.laptop]
address = "~/Maildir"
model = "laptop.joblib"
"""
HOME = '[accounts.home]\naddress = "~/Maildir"\n'


def test_every_option_of_sort_is_a_key_or_is_for_one_run():
    options = {each.opts[-1][2:] for each in sort.params if each.name != "which"}
    assert options == {*config.KEYS, *config.FOR_ONE_RUN}


@pytest.mark.parametrize("saved", [TEXT, "\ufeff" + TEXT, TEXT.replace("\n", "\r\n")])
def test_an_accounts_keys_outrank_those_at_the_top(saved, settings, home):
    settings.write_bytes(saved.encode())
    first, second = config.load(None).accounts.values()
    assert first.options == {
        "suspects": "Suspects",
        "ignore": ["Lists/*"],
        "password_command": "pass show mail",
    }
    assert (second.address, second.options["ignore"]) == (str(home / "Maildir"), ["Old"])
    assert second.model == str(settings.with_name("laptop.joblib"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('suspect = "S"', "no key suspect; did you mean suspects?"),
        (HOME + 'Password_Command = "x"', "[accounts.home]: there is no key Password_Command; did"),
        ('[accounts.home]\nadress = "x"', "did you mean address?"),
        ('[account.home]\naddress = "x"', "did you mean accounts?"),
        ('[home]\naddress = "x"', "start an account with [accounts.NAME]"),
        ('[accounts]\naddress = "x"', "an account has no name"),
        ('[[accounts]]\naddress = "x"', "an account has no name"),
        ('[accounts."a/b"]\naddress = "x"', "one word"),
        ('address = "x"', "put it under [accounts.NAME]"),
        ("[accounts.home]", "give an address"),
        ('ignore = "Lists/*"', "ignore must be a list"),
        ("trust = [1]", "trust must be a list"),
        ('oauth = "yes"', "oauth must be true or false"),
        ("newest = true", "newest must be a whole number"),
        ("settle = nan", "settle must be a number of hours"),
        ("spam-cutoff = 99", "spam-cutoff must be a number from 0 to 1"),
        ("undo = true", "give --undo on the command line"),
        (HOME + 'password = "hunter2"', "use password-command"),
        (HOME + "password = hunter2", "line 3"),
        ('[accounts.a]\naddress = "imaps://me:hunter2@host.test"', "password does not belong"),
        (HOME + '[accounts.b]\naddress = "~/Maildir/"', "home and b are one mailbox"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("# " + "x" * 2**20, "over 1 MB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_remedy(text, words, settings):
    settings.write_text(text)
    with pytest.raises(ConfigError, match=re.escape(words)) as caught:
        config.load(None)
    assert str(settings) in str(caught.value) and "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("file", "folder"), [(0o620, 0o700), (0o602, 0o700), (0o600, 0o777)])
def test_a_file_that_others_can_write_is_refused(file, folder, settings):
    settings.chmod(file)
    settings.parent.chmod(folder)
    with pytest.raises(ConfigError, match="chmod"):
        config.load(None)


def test_another_users_file_is_refused(settings, monkeypatch):
    if settings.stat().st_uid == 0:
        os.chown(settings, 12345, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    with pytest.raises(ConfigError, match="another user"):
        config.load(None)


@pytest.mark.parametrize("removed", ["home", "laptop"])
def test_comments_survive_every_change(removed, settings):
    settings.write_text(TEXT)
    config.save(str(settings), "home", {"address": "imaps://me@new.test", "junk": 'S"pam'})
    config.save(str(settings), "work", {"address": "/work", "ignore": ["a", "b"]})
    assert "# since May" in settings.read_text()
    assert config.load(None).accounts["home"].options["junk"] == 'S"pam'
    config.remove(str(settings), removed)
    assert {*config.load(None).accounts} == {"home", "laptop", "work"} - {removed}
    for comment in ("# Mine.", "# for all", "# The family's.", "# The one on this disk."):
        assert settings.read_text().count(comment) == 1
    for name in config.load(None).accounts:
        config.remove(str(settings), name)
    assert config.load(None)[1:] == ({"suspects": "Suspects", "ignore": ["Old"]}, {})


@pytest.mark.parametrize(
    "text",
    [
        'accounts.home.address = "/a"\n',
        'accounts = { home = { address = "/a" } }\n',
        '[accounts]\nhome = { address = "/a" }\n',
        '[accounts.home]\r\naddress = "/a"',
    ],
)
def test_any_way_of_writing_toml_can_be_changed(text, settings):
    settings.write_bytes(text.encode())
    config.save(str(settings), "home", {"junk": "Spam"})
    config.save(str(settings), "work", {"address": "/b"})
    assert [each[1:] for each in config.load(None).accounts.values()] == [
        ("/a", {"junk": "Spam"}),
        ("/b", {}),
    ]
    config.remove(str(settings), "home")
    assert list(config.load(None).accounts) == ["work"]
