"""`nbspam sort` as a process: what it prints, how it connects, and --watch."""

import csv
import gzip
import json
import os
import re
import socket
import subprocess
import threading
from contextlib import closing, contextmanager, suppress

import pytest

from tests.hooks.programs import call, require, running, wait_until
from tests.mailboxes import dovecot
from tests.mailboxes.dovecot import PASSWORD
from tests.mailboxes.users import DAY, ImapUser, MaildirUser
from tests.sorting.support import fill, id_for, label_of, mail, sort
from tests.support import NBSPAM, assert_refused, run, run_json


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("NBSPAM_PASSWORD", PASSWORD)


def test_json_then_silence_then_the_report(maildir, model):
    maildir.add(mail("ham"), "Archive")
    spam = maildir.add(mail("spam", "Prize <a@spam.example>"))
    learned, moved, summary = run_json("sort", maildir.location, "-m", model)
    assert (learned["action"], learned["folder"], learned["label"]) == ("learned", "Archive", "ham")
    assert moved.pop("score") > 0.9 and moved.pop("subject").encode() in spam
    assert moved.pop("id") == id_for(spam) and isinstance(moved.pop("why"), str)
    assert moved == {
        "action": "moved",
        "folder": "INBOX",
        "to": "Junk",
        "from": "Prize <a@spam.example>",
        "date": "2026-07-08T11:12:06+00:00",
    }
    assert (summary["action"], summary["moved"], summary["learned"]) == ("summary", 1, 1)
    quiet = run("sort", maildir.location, "-m", model)
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, b"", b"")
    maildir.move(spam, "Junk", "INBOX")
    table = run("sort", maildir.location, "-m", model, "--csv").stdout.decode().splitlines()
    assert [row["label"] for row in csv.DictReader(table)] == ["ham"]
    assert b"1 moved to Junk, 1 rescued" in run("report", "-m", model).stdout


def test_the_first_run_says_what_it_lacks_and_later_what_to_expect(maildir):
    fill(maildir, 3)
    assert b"7 more ham and 7 more spam" in run("sort", maildir.location).stderr
    fill(maildir, 27)
    done = run("sort", maildir.location)
    assert b"Trained on 30 ham, 30 spam" in done.stdout and b"of spam to go to Junk" in done.stdout
    assert re.search(rb"With --suspects Suspects, another \d+% of spam", done.stderr)


def test_the_forecast_rests_on_the_newest_mail(maildir):
    def add(kind, folder, count, year):
        for _ in range(count):
            maildir.add(mail(kind).replace(b"Jul 2026", b"Jul %d" % year), folder, "S")

    add("ham", "Archive", 150, 2019)
    add("spam", "Junk", 40, 2026)
    options = ["sort", maildir.location, "--dry-run"]
    assert b"still learning" in run(*options).stderr
    assert run_json(*options)[-1]["expected"] is None
    add("ham", "Archive", 200, 2026)
    assert run_json(*options)[-1]["expected"]["ham_lost"]["total"] == 200


def test_a_lower_cutoff_changes_what_to_expect(maildir):
    fill(maildir)
    options = ["sort", maildir.location, "--dry-run", "--spam-cutoff"]
    strict, lax = (run_json(*options, cutoff)[-1]["expected"] for cutoff in (1, 0.5))
    assert strict["spam_caught"]["hits"] < lax["spam_caught"]["hits"]
    assert_refused(run(*options, 0.5, "--suspect-cutoff", 0.6), 64, "the lower")
    assert_refused(run(*options, "nan"), 64, "--spam-cutoff")


def test_nothing_new_loads_no_model(maildir, model):
    sort(maildir, model)
    imports = run("sort", maildir.location, "-m", model, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert b"sqlite3" in imports.stderr
    assert not any(name in imports.stderr for name in (b"numpy", b"imapclient", b"api.classifier"))


def test_two_runs_at_once(old_server, model):
    with closing(ImapUser(old_server)) as user:
        spam = [user.add(mail("spam")) for _ in range(10)]
        command = [NBSPAM, "sort", user.location, "-m", model]
        runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
        assert [each.wait() for each in runs] == [0, 0]
        assert sorted((held.folder, held.raw) for held in user.everything()) == [
            ("Junk", raw) for raw in sorted(spam)
        ]


def test_one_model_for_two_mailboxes(maildir, account, model):
    disputed = maildir.add(mail("ham"), "Archive")
    account.add(disputed)
    sort(account, model)
    account.move(disputed, "INBOX", "Junk")
    assert [sort(user, model).done for user in (maildir, account) * 2] == [
        ["learned ham"],
        ["learned spam"],
        [],
        [],
    ]


def test_tls_and_starttls_with_a_password_command(server, account, model, monkeypatch):
    monkeypatch.setenv("NBSPAM_PASSWORD", "not this one")
    options = ["-m", model, "--password-command", f"printf '%s\\nmore' {PASSWORD}"]
    secure = f"imaps://{account.name}@127.0.0.1:{server.tls_port}"
    assert_refused(run("sort", secure, *options), 76, "certificate", "--ca-file")
    options += ["--ca-file", server.certificate]
    assert_refused(run("sort", secure.replace("127.0.0.1", "127.0.0.2"), *options), 76, "host")
    for url in (secure, account.location):
        account.add(mail("spam"))
        moved, _ = run_json("sort", url, *options)
        assert moved["action"] == "moved"
    sort(account, model, undo=True)  # it is one mailbox, whichever the port
    assert sorted(held.folder for held in account.everything()) == ["INBOX", "Junk"]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in model.parent.iterdir())


@pytest.fixture
def deaf_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_each_failure_is_one_line(server, deaf_port, maildir, tmp_path, monkeypatch):
    plain = f"imap://me@127.0.0.1:{server.port}"
    for arguments, code, word in [
        ([f"imap://me@127.0.0.1:{deaf_port}"], 75, "refused"),
        ([plain.replace("imap", "imaps")], 76, "TLS"),
        ([plain.replace("me", "me:hunter2")], 64, "--password-command"),
        ([plain, "--password-command", "echo hunter2"], 77, "password"),
        ([plain, "--password-command", "echo hunter2; exit 3"], 77, "exited with 3"),
        ([tmp_path / "absent"], 66, "absent"),
        ([maildir.location, "--junk", "Nowhere"], 64, "Archive, INBOX, Junk"),
        ([maildir.location, "--undo", "--watch"], 64, "--undo"),
    ]:
        done = run("sort", *arguments)
        assert_refused(done, code, word)
        assert b"hunter2" not in done.stdout + done.stderr
    monkeypatch.delenv("NBSPAM_PASSWORD")
    assert_refused(run("sort", plain), 64, "NBSPAM_PASSWORD")
    assert not (tmp_path / "xdg").exists()


def test_no_address_is_in_a_debug_log_even_after_a_failure(account, model):
    done = run("sort", account.location, "-m", model, "--debug", "--password-command", "echo no")
    assert done.returncode == 77 and b"LOGIN" in done.stderr
    assert account.name.encode() not in done.stderr


def test_a_password_goes_in_the_clear_only_to_loopback(old_server, model, monkeypatch):
    from nbspam.mailboxes import InsecureError, connection

    assert not any(map(connection._is_loopback, ["192.0.2.1", "localhost.example", "127.example"]))
    with closing(ImapUser(old_server)) as user:
        monkeypatch.setattr(connection, "_is_loopback", lambda host: False)
        with pytest.raises(InsecureError, match="STARTTLS"):
            sort(user, model)


def test_no_safe_move_and_oauth(model):
    with (
        dovecot.serving("", more="auth_mechanisms = plain xoauth2\n") as server,
        closing(ImapUser(server)) as user,
    ):
        spam, junked = user.add(mail("spam")), user.add(mail("spam"), "Junk")
        options = ["sort", user.location, "-m", model, "--oauth"]
        assert_refused(run(*options, "--password-command", "echo stale"), 77, "token")
        assert_refused(run(*options), 69, "MOVE", "--learn-only")
        assert run(*options, "--learn-only").returncode == 0
        assert (user.where(spam), label_of(model, junked)) == (["INBOX"], "spam")
        assert "method=XOAUTH2" in (server.root / "log").read_text()


def test_folders_by_flag_and_by_foreign_name(server, model, tmp_path):
    with closing(ImapUser(server, ["Quarantäne", "Spam", "Éléments envoyés"])) as account:
        local = MaildirUser(tmp_path / "Maildir", ["Indésirables", "보낸편지함"])
        for user in (account, local):
            junk, sent = user.folders[1], user.folders[-1]
            user.add(mail("ham", "me@example.com", f"{junk[0]}@friend.example"), sent)
            friend, spam = (user.add(mail("spam", f"{c}@friend.example")) for c in (junk[0], "x"))
            assert sort(user, model).done == ["moved"]
            assert (user.where(friend), user.where(spam)) == (["INBOX"], [junk])


def test_a_message_that_cannot_be_read_holds_up_no_other(account, maildir, model):
    for user in (account, maildir):
        user.add(mail("spam"), age=DAY)
        [bad] = user.root.glob("[nc][eu][wr]/*")
        if user is account:
            bad.chmod(0)
        else:
            bad.write_bytes(gzip.compress(mail("spam"))[:-20])
        user.add(mail("spam"))
        record = sort(user, model)
        assert (record.done, len(record.notes)) == (["moved"], 1)
        assert sort(user, model).notes == []


def test_a_move_survives_mbsync(server, account, model, tmp_path):
    tree = tmp_path / "tree"
    tree.mkdir()
    (tmp_path / "mbsyncrc").write_text(
        f"IMAPStore far\nHost 127.0.0.1\nPort {server.port}\nUser {account.name}\n"
        f"Pass {PASSWORD}\nSSLType None\nAuthMechs LOGIN\n\n"
        f"MaildirStore near\nPath {tree}/\nInbox {tree}/Inbox\nSubFolders Verbatim\n\n"
        "Channel all\nFar :far:\nNear :near:\nPatterns *\nCreate Near\nExpunge Both\nSyncState *\n"
    )

    def sync():
        done = call([require("mbsync"), "-c", tmp_path / "mbsyncrc", "all"])
        assert done.returncode == 0, done.stderr
        return [(held.folder, held.raw[-30:]) for held in account.everything()]

    local = MaildirUser.__new__(MaildirUser)
    local.location = str(tree)
    junked, spam = account.add(mail("spam"), "Junk"), account.add(mail("spam"))  # each is UID 1
    sync()
    assert sort(local, model).done == ["learned spam", "moved"]
    assert sorted(sync()) == sorted(sync()) == sorted(("Junk", raw[-30:]) for raw in (junked, spam))
    assert sort(local, model).done == []
    [uploaded] = [held.raw for held in account.everything() if held.raw != junked]
    account.move(uploaded, "Junk", "INBOX")
    sync()
    assert sort(local, model).done == ["learned ham"]
    assert ("INBOX", spam[-30:]) in sync()


@contextmanager
def relay(port):
    """A loopback port that leads to another, and a list of its sockets, to cut them by."""
    sockets = []

    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                sockets.extend(pair)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1], sockets
        listener.shutdown(socket.SHUT_RDWR)
    for each in sockets:
        each.close()


def test_watch_hears_of_mail_and_reconnects(server, account, maildir, model, tmp_path):
    def is_sorted(user, process):
        spam = user.add(mail("spam"))
        wait_until(lambda: spam.split(b"Subject: ")[1][:24] in log.read_bytes(), process)
        return user.where(spam) == ["Junk"]

    log = tmp_path / "log"
    with relay(server.port) as (port, sockets), open(log, "wb") as file:
        for user, location in [
            (maildir, maildir.location),
            (account, f"imap://{account.name}@127.0.0.1:{port}"),
        ]:
            command = [NBSPAM, "sort", location, "-m", model, "--watch", "--json"]
            with running(command, stdout=file, stderr=subprocess.DEVNULL, env=os.environ) as watch:
                assert is_sorted(user, watch) and is_sorted(user, watch)
                for each in sockets:
                    each.shutdown(socket.SHUT_RDWR)
                    assert user is account
                assert user is maildir or is_sorted(user, watch)
    assert [json.loads(line)["action"] for line in log.read_text().splitlines()].count("moved") == 5
