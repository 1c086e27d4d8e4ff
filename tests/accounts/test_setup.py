"""`nbspam setup`, its table of hosts, and the services that it writes."""

import plistlib
import re
import shlex
import sys
import tomllib
from contextlib import closing

import pytest

from nbspam.accounts import config, hosts, services
from nbspam.cli.commands.setup import questions, setup
from nbspam.mailboxes.urls import parse_url
from tests.accounts.conftest import stand_in
from tests.accounts.terminal import terminal
from tests.hooks.programs import call, require, running, wait_until
from tests.mailboxes.dovecot import PASSWORD
from tests.mailboxes.users import DAY, ImapUser, MaildirUser
from tests.sorting.support import fill, mail
from tests.support import NBSPAM, assert_refused, run, run_json

UNIT = ".config/systemd/user/nbspam.service"


def saved(home):
    return tomllib.loads((home / ".config/nbspam/config.toml").read_text())["accounts"]


def test_the_dialogue_on_a_terminal(server, home):
    with closing(ImapUser(server, ["Rubbish", "Archive"])) as user:
        fill(user, junk="Rubbish")
        spam = user.add(mail("spam"))
        before = user.everything()
        with terminal("setup", "--ca-file", server.certificate) as person:
            person.answer("email address", user.name)
            person.answer("IMAP server", f"127.0.0.1:{server.tls_port}")
            person.answer("A number, or a command", "hunter2")
            person.answer("Do not type the password", "echo wrong")
            person.answer("That did not work", "1")
            person.answer("Run that now?")
            person.answer("Secret:", PASSWORD)
            person.answer("Which is the junk folder?", "Rubbish")
            person.answer("Folder for suspects", "Rubbish")
            person.answer("has another use", "Maybe")
            person.answer("Have this digest?")
            person.answer("Move it on to Junk?")
            person.answer("Install and start it?")
            assert person.finish() == 0
        for words in (
            "wanted mail from: Archive",
            "learn from 30 wanted messages and 30 spam",
            "move 1 spam from INBOX to Rubbish",
            "crontab",
        ):
            assert words in person.shown
        assert saved(home) == {
            "example": {
                "address": f"imaps://{user.name}@127.0.0.1:{server.tls_port}",
                "suspects": "Maybe",
                "ca-file": str(server.certificate),
                "password-command": f"secret-tool lookup service nbspam user {user.name}",
                "junk": "Rubbish",
                "digest": True,
                "drain": True,
            }
        }
        assert user.everything() == before and user.client.folder_exists("Maybe")
        assert not (home / UNIT).exists() and not (home / "services.log").exists()
        assert run("sort").returncode == 0
        assert user.where(spam) == ["Rubbish"]


def test_the_trial_says_where_mail_comes_from_and_finds_old_spam(maildir, model, home):
    maildir.add(mail("ham"), "Junk")
    old = maildir.add(mail("spam"), age=60 * DAY)
    with terminal("setup", maildir.location, "-m", model) as person:
        for question in ("Folder for suspects", "digest?", "on to Junk?", "start it?"):
            person.answer(question)
        assert person.finish() == 0
    assert "take 1 that you may want out of Junk, to Suspects, if you want that" in person.shown
    assert "Would make" not in person.shown and "found 1 old" in person.shown
    suggested = re.search(r"nbspam (sort .*--sweep) --dry-run", person.shown)[1]
    assert maildir.where(old) == ["INBOX"]
    run_json(*suggested.split())
    assert maildir.where(old) == ["Junk"]
    assert b"--sweep" not in run("setup", "maildir", "--yes").stdout


@pytest.mark.parametrize(
    ("email", "server", "advice"),
    [
        ("Me@GMail.com", "imap.gmail.com:993", "app password"),
        ("me@hotmail.co.uk", "outlook.office365.com:993", "OAuth"),
        ("me@me.com", "imap.mail.me.com:993", "app-specific"),
        ("me+a@fastmail.com", "imap.fastmail.com:993", "app password"),
        ("me@yahoo.com", "imap.mail.yahoo.com:993", "app password"),
        ("me@proton.me", "127.0.0.1:1143", "Bridge"),
        ("me@gmx.de", "imap.gmx.net:993", "switched on"),
        ("me@gmx.com", "imap.gmx.com:993", "switched on"),
        ("me@naver.com", "imap.naver.com:993", "app password"),
        ("me@hanmail.net", "imap.daum.net:993", "app password"),
        ("me@163.com", "imap.163.com:993", "code"),
    ],
)
def test_a_known_provider_needs_no_host(email, server, advice, capsys):
    """These steps come before anything connects."""
    with setup.make_context("setup", ["--yes"]):
        account = questions.account(config.load(None), email, None, None)
        account = questions.with_password(account, {})
    url = parse_url(account.address)
    assert (url.user, f"{url.host}:{url.port}", url.is_tls) == (email, server, url.port == 993)
    assert advice in " ".join(capsys.readouterr().out.split())
    assert account.options.get("oauth", False) == (advice == "OAuth")


def test_a_domain_that_only_looks_like_a_providers_is_not_one():
    assert not any(map(hosts.provider_of, ["a@notgmail.com", "a@gmail.com.test", "a@outlook.io"]))
    assert hosts.provider_at("127.0.0.1", "me@example.org") is None


def test_adding_changing_and_removing_with_no_terminal(maildir, home, settings):
    settings.write_text("# Mine.\nsettle = 1\n")
    (added,) = run_json("setup", "~/Maildir", "--suspects", "Suspects", "--yes")
    assert (added["action"], added["service"], added["folders"]["Junk"]) == ("added", None, "junk")
    assert not (home / "services.log").exists()
    assert call(["sh", "-c", added["cron"].split(maxsplit=5)[5].split("|")[0]]).returncode == 0
    assert maildir.path("Suspects").is_dir()

    (changed,) = run_json("setup", "maildir", "--ignore", "Lists/*", "--yes", "--service")
    assert (changed["action"], changed["service"]) == ("changed", str(home / UNIT))
    MaildirUser(home / "other" / "Maildir")
    run_json("setup", "other/Maildir", "--no-suspects", "--yes", cwd=home)
    assert saved(home) == {
        "maildir": {"address": "~/Maildir", "suspects": "Suspects", "ignore": ["Lists/*"]},
        "maildir2": {"address": "~/other/Maildir"},
    }
    assert run_json("setup", "--remove", "maildir2")[0]["removed_service"] is None
    (removed,) = run_json("setup", "--remove", "~/Maildir")
    assert removed["removed_service"] == str(home / UNIT)
    assert [line.split()[1] for line in (home / "services.log").read_text().splitlines()] == (
        "daemon-reload enable restart restart disable".split()
    )
    ours = [path for top in (".config", ".local") for path in (home / top).rglob("*")]
    assert sorted(removed["left"]) == sorted(str(path) for path in ours if path.is_file())
    assert settings.read_text().strip() == "# Mine.\nsettle = 1"


def test_nothing_is_saved_after_a_failure(server, maildir, home):
    account = f"imap://me@127.0.0.1:{server.port}"
    for arguments, code, words in [
        ([], 64, "--yes"),
        (["me@example.org", "--yes"], 64, "--host"),
        ([home / "absent", "--yes"], 66, "absent"),
        ([account, "--yes", "--password-command", "echo wrong"], 77, "refused"),
        ([account, "--yes", "--service"], 64, "--password-command"),
        ([maildir.location, "--yes", "--suspects", "Junk"], 64, "another use"),
        ([maildir.location, "--yes", "--suspects", ".."], 64, "plain name"),
        ([maildir.location, "--yes", "--spam-cutoff", 0.1, "--suspect-cutoff", 0.2], 64, "above"),
        ([maildir.location, "--yes", "--drain"], 64, "--digest"),
        ([maildir.location], 64, "--no-suspects"),
        (["--remove", "home"], 64, "no account"),
    ]:
        done = run("setup", *arguments)
        assert done.returncode == code and words in done.stderr.decode().splitlines()[-1]
    assert not (home / ".config/nbspam/config.toml").exists() and not (home / ".local").exists()


def test_every_option_of_sort_is_saved_but_those_for_one_run(maildir, home):
    def options_of(name):
        return set(re.findall(r"--[a-z-]+", run(name, "--help").stdout.decode()))

    assert options_of("sort") - options_of("setup") == {
        "--watch",
        "--undo",
        "--since",
        "--csv",
        "--sweep",
    }
    options = "--newest 30 --settle 1 --inbox INBOX --inbox Archive --move-read --digest --debug"
    arguments = ["setup", "~/Maildir", "--yes", "--notify-command", "cat", *options.split()]
    assert run_json(*arguments, "--dry-run")[0]["folders"]["Archive"] == "inbox"
    assert not (home / ".config").exists() and not maildir.path("Suspects").exists()
    run_json(*arguments)
    assert saved(home)["maildir"] == {
        "address": "~/Maildir",
        "suspects": "Suspects",
        "notify-command": "cat",
        "inbox": ["INBOX", "Archive"],
        "newest": 30,
        "settle": 1,
        "move-read": True,
        "digest": True,
    }
    run_json("sort")


def test_at_proton_the_suspects_go_where_a_folder_is_allowed(customer, model, home):
    arguments = ["setup", customer.location, "--yes", "--password-command", f"echo {PASSWORD}"]
    rule = customer.proxy.refuse("^CREATE", "NO [NOPERM] Permission denied")
    done = run(*arguments)
    assert (done.returncode, (home / ".config").exists()) == (69, False)
    customer.proxy.commands.remove(rule)
    run_json(*arguments, "--suspects", "Suspects", "-m", model, "--spam-cutoff", 1)
    assert customer.subscribed() == ["Folders.Suspects"]
    spam = customer.add(mail("spam"))
    run_json("sort")
    assert customer.where(spam) == ["Folders.Suspects"]


def test_a_unit_that_the_user_wrote_is_left_alone(maildir, home):
    (home / UNIT).parent.mkdir(parents=True)
    (home / UNIT).write_text("[Service]\n")
    assert_refused(run("setup", maildir.location, "--yes", "--service"), 73, "left alone")
    run_json("setup", "--remove", "maildir")
    assert (home / UNIT).read_text() == "[Service]\n" and not (home / "services.log").exists()


def test_a_service_that_will_not_start_is_an_error(maildir):
    stand_in("systemctl", "echo Failed to connect to bus >&2; exit 1")
    assert_refused(run("setup", maildir.location, "--yes", "--service"), 69, "connect to bus")


def test_systemd_accepts_the_unit_and_its_command_sorts(maildir, model, home):
    awkward = home / 'a "b" 100% $c' / "config.toml"
    run_json("setup", maildir.location, "--yes", "--service", "--config", awkward, "-m", model)
    done = call([require("systemd-analyze"), "verify", home / UNIT])
    assert (done.returncode, b"nbspam" in done.stderr) == (0, False), done.stderr
    line = (home / UNIT).read_text().partition("ExecStart=")[2].partition("\n")[0]
    assert "100%% $$c" in line
    spam = maildir.add(mail("spam"))
    with running(shlex.split(line.replace("%%", "%").replace("$$", "$"))) as watcher:
        wait_until(lambda: any(maildir.path("Junk").glob("*/*")), watcher)
    assert maildir.where(spam) == ["Junk"]


def test_the_launchd_agent_is_a_property_list_with_no_password(home, monkeypatch):
    monkeypatch.setenv("NBSPAM_PASSWORD", PASSWORD)
    monkeypatch.setattr(sys, "argv", [NBSPAM])
    service = services.launchd("/a & b/config.toml")
    service.install()
    written = (home / "Library/LaunchAgents/nbspam.sort.plist").read_bytes()
    command = plistlib.loads(written)["ProgramArguments"]
    assert command == [NBSPAM, "sort", "--config", "/a & b/config.toml", "--watch"]
    assert PASSWORD.encode() not in written
    assert service.is_installed() and not services.launchd("/config.toml").is_installed()
