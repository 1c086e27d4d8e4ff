"""Whole runs of `sort`, against what each provider does."""

from contextlib import closing

import pytest

from nbspam.errors import TryAgainError
from nbspam.mailboxes import CannotMoveError
from tests.hooks.programs import call, require
from tests.mailboxes import dovecot, providers
from tests.mailboxes.dovecot import PASSWORD
from tests.mailboxes.providers import PROVIDERS, UNLABELLED
from tests.mailboxes.users import DAY, ImapUser
from tests.sorting.support import label_of, mail, sort
from tests.support import assert_refused, run

UNAVAILABLE = "NO [UNAVAILABLE] UID FETCH Server error - Please try again later"


def at(hosted, name, **changes):
    return providers.customer(hosted, PROVIDERS[name]._replace(**changes), real_names=True)


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_week_with_each_provider(hosted, model, name):
    with at(hosted, name) as user:
        filed, junked = user.add(mail("ham"), "Archive", "S"), user.add(mail("spam"), "Junk")
        ham, spam = user.add(mail("ham")), user.add(mail("spam"))
        record = sort(user, model, suspects="Suspects")
        assert (record.done, record.notes) == (["learned ham", "learned spam", "moved"], [])
        assert list(map(user.where, (ham, spam))) == [["INBOX"], ["Junk"]]
        assert user.subscribed() == ["Folders." * (name == "proton") + "Suspects"]
        user.move(spam, "Junk", "INBOX")
        assert sort(user, model, suspects="Suspects").done == ["learned ham"]
        assert [label_of(model, raw) for raw in (filed, junked, spam)] == ["ham", "spam", "ham"]
        sort(user, model, suspects="Suspects")
        assert not any("FETCH" in command for command in user.proxy.links[-1].said)


def test_mail_that_was_never_read_is_no_ham_for_being_in_all_mail_alone(hosted, model):
    with at(hosted, "gmail") as user:
        user.create(UNLABELLED)
        old = [user.add(mail("ham"), UNLABELLED, flags, age=10 * DAY) for flags in ("", "S")]
        deleted, archived = user.add(mail("ham")), user.add(mail("ham"))
        sort(user, model)
        user.flag(archived, "INBOX", "S")
        for raw in (deleted, archived):
            user.move(raw, "INBOX", UNLABELLED)
        unseen = user.add(mail("ham"), UNLABELLED)
        for _ in range(2):
            sort(user, model, settle=0)
        labels = [label_of(model, raw) for raw in (*old, deleted, archived, unseen)]
        assert labels == [None, "ham", None, "ham", None]


def test_exchanges_other_folders_are_no_mail_but_a_users_own_notes_are(hosted, model):
    with at(hosted, "exchange") as user:
        user.create("Sync Issues.Conflicts")
        user.add(mail("ham"), "Sync Issues.Conflicts", "S")
        assert sort(user, model, settle=0).done == []
    with at(hosted, "icloud", not_mail=("Notes", "Journal")) as user:
        assert sort(user, model).done == ["learned ham"] * 2


@pytest.mark.parametrize("folder", ["INBOX", "Junk", "Suspects"])
def test_mail_that_slides_out_of_view_and_back_has_not_been_moved(
    hosted, model, monkeypatch, folder
):
    monkeypatch.setattr("nbspam.mailboxes.imap._SMALLEST_WINDOW", 4)
    # With these cut-offs all new mail is unsure, or a suspect, so deleting it would teach spam.
    options = {"suspects": "Suspects", "suspect_cutoff": 0, "spam_cutoff": 1}
    options = {"INBOX": {"spam_cutoff": 1}, "Junk": {}, "Suspects": options}[folder]
    with at(hosted, "yahoo", window=4) as user:
        old = [user.add(mail("spam")) for _ in range(4)]
        sort(user, model, **options)
        assert list(map(user.where, old)) == [[folder]] * 4
        newer = [user.add(mail("ham"), folder, "S") for _ in range(2)]
        sort(user, model, **options)
        assert [label_of(model, raw) for raw in old] == [None] * 4
        for raw in newer:
            user.delete(raw, folder)
        assert sort(user, model, **options).done == []
        assert list(map(user.where, old)) == [[folder]] * 4


def test_renaming_junk_spoils_neither_undo_nor_settling(user, model):
    settled = user.add(mail("spam"))
    sort(user, model)
    undone = user.add(mail("spam"))
    sort(user, model)
    user.rename("Junk", "Spam")
    assert sort(user, model).done == []
    assert sort(user, model, undo=True).done == ["restored"]
    assert sort(user, model, settle=0).done == ["learned spam"]
    assert (user.where(undone), label_of(model, settled)) == (["INBOX"], "spam")


def test_a_bad_folder_and_a_bad_message_stop_nothing_else(hosted, model):
    with at(hosted, "yahoo") as user:
        user.create("todo[old")
        user.add(mail("ham"), "todo[old", "S")
        hidden = user.add(mail("ham"), "Archive", "S")
        bad, spam = user.add(mail("spam")), user.add(mail("spam"))
        rule = user.proxy.refuse('^(STATUS|EXAMINE) "Archive', "NO [SERVERBUG] Internal error")
        user.proxy.refuse(r"FETCH \S*\b1\b.*BODY.*@INBOX", UNAVAILABLE)
        record = sort(user, model)
        assert (record.done, len(record.notes)) == (["learned ham", "moved"], 2)
        user.rename("todo[old", "todo")  # the user's own client cannot list it
        assert (user.where(bad), user.where(spam)) == (["INBOX"], ["Junk"])
        user.proxy.commands.remove(rule)
        sort(user, model)
        assert label_of(model, hidden) == "ham"


def test_old_mail_is_not_taken_for_new_when_its_date_is_refused(hosted, model):
    with at(hosted, "gmail") as user:
        old = user.add(mail("spam"), age=400 * DAY)
        rule = user.proxy.refuse("INTERNALDATE", "NO Some messages could not be FETCHed (Failure)")
        with pytest.raises(TryAgainError):
            sort(user, model)
        user.proxy.commands.remove(rule)
        assert (sort(user, model).done, user.where(old)) == ([], ["INBOX"])


def test_throttled_runs_keep_what_they_have_done(hosted, model, monkeypatch):
    monkeypatch.setattr("nbspam.mailboxes.imap._UIDS_PER_COMMAND", 3)
    with at(hosted, "exchange") as user:
        filed = [user.add(mail("ham"), "Archive", "S") for _ in range(9)]
        learned = []
        for _ in range(2):
            rule = user.proxy.refuse("BODY", "BAD Request is throttled.", after=1)
            with pytest.raises(TryAgainError):
                sort(user, model)
            user.proxy.commands.remove(rule)
            learned.append(sum(label_of(model, raw) == "ham" for raw in filed))
        assert (learned, sort(user, model).done) == ([3, 6], ["learned ham"] * 3)


@pytest.mark.parametrize("reply", ["NO [NOPERM] Permission denied", "OK Ignored", "NO Failed"])
def test_spam_that_cannot_be_deleted_is_copied_once_and_not_learned(hosted, model, reply):
    with at(hosted, "icloud") as user:
        rule = user.proxy.refuse("^UID (STORE|EXPUNGE)", reply)
        spam = []
        for _ in range(3):
            spam.append(user.add(mail("spam")))
            kind = TryAgainError if reply == "NO Failed" else CannotMoveError
            with pytest.raises(kind, match="delete"):
                sort(user, model)
        assert list(map(user.where, spam)) == [["INBOX", "Junk"], ["INBOX"], ["INBOX"]]
        assert label_of(model, spam[0]) is None
        user.proxy.commands.remove(rule)
        assert sort(user, model).done == ["moved"] * 3
        assert list(map(user.where, spam)) == [["Junk"]] * 3


def test_real_rights_are_asked_for_before_copying(model):
    more = "mail_plugins = acl\nprotocol imap {\nmail_plugins = acl imap_acl\n}\n"
    with (
        dovecot.serving("UIDPLUS ACL", more=more + "plugin {\nacl = vfile\n}\n") as server,
        closing(ImapUser(server)) as user,
    ):
        spam = user.add(mail("spam"))
        user.client.setacl("INBOX", "owner", "lrwstia")
        with pytest.raises(CannotMoveError, match="nothing was moved"):
            sort(user, model)
        assert user.where(spam) == ["INBOX"]
        user.client.setacl("INBOX", "owner", "lrwstiae")
        assert sort(user, model).done == ["moved"]


def test_exit_codes(hosted, model, monkeypatch):
    monkeypatch.setenv("NBSPAM_PASSWORD", PASSWORD)
    with at(hosted, "icloud") as user:
        user.add(mail("spam"))
        for command, reply, code, words in [
            ("^UID STORE", "NO [NOPERM] Permission denied", 69, "delete from INBOX"),
            ("^LIST", "NO [OVERQUOTA] Account exceeded command or bandwidth limits", 75, "quota"),
            ("^LOGIN", "NO [ALERT] Too many simultaneous connections.", 75, "connections"),
        ]:
            user.proxy.refuse(command, reply)
            done = run("sort", user.location, "-m", model)
            assert (done.returncode, b"Traceback" in done.stderr) == (code, False)
            assert words.encode() in done.stderr.splitlines()[-1]


def test_a_home_made_authority_is_accepted_but_not_for_another_host(model, tmp_path, monkeypatch):
    """From Python 3.13 the default is to refuse an authority that states no key usage."""
    monkeypatch.setenv("NBSPAM_PASSWORD", PASSWORD)
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=host -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        call([require("openssl"), *f"{new} {options}".split()], cwd=tmp_path, check=True)
    more = f"ssl_cert = <{tmp_path}/host.pem\nssl_key = <{tmp_path}/host.key\n"
    with dovecot.serving(tls=True, more=more) as server, closing(ImapUser(server)) as user:
        url = f"imaps://{user.name}@127.0.0.1:{server.tls_port}"
        for named in ("ca.pem", "host.pem"):
            options = ["-m", model, "--ca-file", tmp_path / named]
            assert run("sort", url, *options).returncode == 0
        assert_refused(run("sort", url.replace("127.0.0.1", "127.0.0.2"), *options), 76, "host")
