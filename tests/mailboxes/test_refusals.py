"""A server that refuses, throttles, leaves things out and hangs up."""

import re
from contextlib import closing, suppress

import pytest

from nbspam.errors import TryAgainError, UnavailableError
from nbspam.mailboxes import (
    BadFolderError,
    CannotMoveError,
    LoginRefusedError,
    SlowDownError,
    Unreadable,
)
from nbspam.mailboxes.opening import open_mailbox
from tests.mailboxes import providers
from tests.mailboxes.dovecot import PASSWORD
from tests.mailboxes.providers import PROVIDERS
from tests.mailboxes.proxy import DROP
from tests.sorting.support import mail

UNAVAILABLE = "NO [UNAVAILABLE] UID FETCH Server error - Please try again later"
THROTTLED = "BAD Request is throttled. Suggested Backoff Time: 61500 milliseconds"
PASSING = [
    "NO [ALERT] Too many simultaneous connections. (Failure)",
    "NO [OVERQUOTA] Account exceeded command or bandwidth limits",
    "NO User is authenticated but not connected.",
    "NO [UNAVAILABLE] Temporary authentication failure.",
    "NO Something that nobody has seen before",
    "* BYE System Error",
    THROTTLED,
]


@pytest.fixture
def user(hosted):
    """At a provider that has no MOVE."""
    with providers.customer(hosted, PROVIDERS["icloud"]) as customer:
        yield customer


def opened(user, secret=lambda: PASSWORD, **options):
    return closing(open_mailbox(user.location, secret, **options))


def listed(mailbox, name="INBOX"):
    """A folder, and its keys in order. Every folder is stamped first, as `sort` does it."""
    folders = {folder.name: folder for folder in mailbox.folders()}
    for folder in folders.values():
        with suppress(BadFolderError):
            mailbox.stamp(folder)
    return folders[name], sorted(mailbox.listing(folders[name]).marks, key=int)


def fill(user, count, folder="INBOX"):
    return [user.add(mail("spam"), folder) for _ in range(count)]


def bad_keys(fetched):
    return {key for key, raw in fetched.items() if isinstance(raw, Unreadable)}


@pytest.mark.parametrize("reply", PASSING)
def test_a_passing_refusal_is_no_wrong_password(user, reply):
    user.proxy.refuse("^LOGIN", reply)
    with pytest.raises(TryAgainError):
        opened(user)
    assert len(user.proxy.links) == 1


@pytest.mark.parametrize(
    "reply",
    [
        f"NO [AUTHENTICATIONFAILED] {PASSWORD} is wrong; try again later",
        "NO LOGIN failed.",
        "NO Login failed: authentication failure",
        "NO LOGIN Login error or password error",
        "NO [ALERT] Application-specific password required (Failure)",
        "NO no such user",
    ],
)
def test_a_rejection_is_tried_once(user, reply):
    user.proxy.refuse("^LOGIN", reply)
    with pytest.raises(LoginRefusedError) as caught:
        opened(user)
    assert len(user.proxy.links) == 1 and PASSWORD not in str(caught.value)


def test_an_expired_token_is_asked_for_afresh_but_only_once(user):
    with opened(user, iter(["stale", PASSWORD]).__next__, oauth=True) as mailbox:
        assert mailbox.folders()
    with pytest.raises(LoginRefusedError):
        opened(user, iter(["stale", "staler", PASSWORD]).__next__, oauth=True)


@pytest.mark.parametrize("reply", [UNAVAILABLE, "OK Nothing", DROP, *PASSING[1:]])
@pytest.mark.parametrize("after", [0, 1])
def test_a_server_that_gives_nothing_has_no_bad_messages(user, reply, after):
    fill(user, 12)
    user.proxy.refuse("BODY", reply, after)
    fetched = {}
    with opened(user) as mailbox, pytest.raises(TryAgainError):
        inbox, keys = listed(mailbox)
        for batch in (keys[:2], keys[2:]):
            fetched.update(mailbox.fetch(inbox, batch))
    assert (len(fetched), bad_keys(fetched)) == (2 * after, set())
    assert len(user.proxy.links) <= 5
    assert sum("BODY" in command for command in user.proxy.said) <= 10


@pytest.mark.parametrize("reply", PASSING)
@pytest.mark.parametrize("commands", ["^(?!LOGIN|CAPA)", "^(STATUS|EXAMINE)"])
def test_a_server_that_refuses_everything_has_no_bad_folders(user, reply, commands):
    user.proxy.refuse(commands, reply)
    with pytest.raises(TryAgainError) as caught, opened(user) as mailbox:
        mailbox.stamp(mailbox.folders()[0])
    assert not isinstance(caught.value, BadFolderError) and len(user.proxy.links) <= 5


def test_what_came_before_the_throttling_is_kept_and_the_pause_is_told(user):
    fill(user, 6)
    user.proxy.commands.append(lambda _, command: command.replace("FETCH 1,2,3,4,5,6", "FETCH 1:4"))
    user.proxy.alter(r"OK Fetch completed.*\r", f"{THROTTLED}\r")
    fetched = {}
    with opened(user) as mailbox, pytest.raises(SlowDownError) as caught:
        fetched.update(mailbox.fetch(*listed(mailbox)))
    assert (sorted(fetched), caught.value.seconds) == (["1", "2", "3", "4"], 61.5)
    assert sum("BODY" in command for command in user.proxy.said) == 1


@pytest.mark.parametrize("reply", [UNAVAILABLE, "* BYE FETCH failed: Internal error", DROP])
@pytest.mark.parametrize("bad", ["1", "8", "1|2|3|7"])
def test_messages_that_can_never_be_given_hold_up_no_other(user, reply, bad):
    fill(user, 8)
    user.proxy.refuse(rf"FETCH \S*\b({bad})\b.*BODY", reply)
    with opened(user) as mailbox:
        fetched = dict(mailbox.fetch(*listed(mailbox)))
    assert (len(fetched), bad_keys(fetched)) == (8, set(bad.split("|")))


@pytest.mark.parametrize("is_cut", [True, False])
def test_a_link_that_ends_or_stalls_in_the_middle_of_one_message(user, monkeypatch, is_cut):
    def half(link, text):
        if not getattr(link, "has_stalled", False) and re.match(r"\* 2 FETCH .*BODY", text):
            link.has_stalled = True
            link.client.sendall(text[: len(text) // 2].encode())
            if is_cut:
                link.cut()
        return "" if getattr(link, "has_stalled", False) else None

    raws = fill(user, 3)
    user.proxy.answers.append(half)
    monkeypatch.setattr("nbspam.mailboxes.connection._REPLY_SECONDS", 120 if is_cut else 1)
    with opened(user) as mailbox:
        fetched = dict(mailbox.fetch(*listed(mailbox)))
    assert bad_keys(fetched) == {"2"} and fetched["3"].replace(b"\r", b"") == raws[2]


def test_a_folders_only_message_is_shown_to_be_bad_by_another_folder(user):
    fill(user, 1), fill(user, 1, "Junk"), fill(user, 1, "Archive")
    user.proxy.refuse("BODY.*@INBOX", UNAVAILABLE)
    user.proxy.refuse('^EXAMINE "(Archive|Sent)', "NO Broken")
    with opened(user) as mailbox:
        assert bad_keys(dict(mailbox.fetch(*listed(mailbox)))) == {"1"}


def test_an_erratic_server_proves_no_message_bad(user):
    fill(user, 2)
    user.proxy.refuse("FETCH 1 .*BODY", UNAVAILABLE, times=1)
    user.proxy.refuse("FETCH 2 .*BODY", UNAVAILABLE, times=2)
    with opened(user) as mailbox:
        inbox, _ = listed(mailbox)
        assert not bad_keys(dict(mailbox.fetch(inbox, ["1"])))
        with pytest.raises(TryAgainError):
            list(mailbox.fetch(inbox, ["2"]))


@pytest.mark.parametrize("answer", ["", "INTERNALDATE NIL "])
def test_a_date_is_never_guessed(user, answer):
    fill(user, 3)
    with opened(user) as mailbox:
        inbox, keys = listed(mailbox)
        user.proxy.alter(r'(UID 2 .*)INTERNALDATE "[^"]*" ?', rf"\1{answer}")
        assert [each.key for each in mailbox.describe(inbox, keys)] == ["1", "3"]
        user.proxy.alter(r'INTERNALDATE "[^"]*" ?', answer)
        with pytest.raises(TryAgainError):
            list(mailbox.describe(inbox, keys))


def test_a_folder_is_not_empty_because_a_search_has_no_answer(user):
    fill(user, 1, "Archive")
    user.proxy.refuse("^UID SEARCH", "OK Done")
    with opened(user) as mailbox, pytest.raises(BadFolderError):
        listed(mailbox, "Archive")


@pytest.mark.parametrize("reply", ["NO Too many receipts: broken", UNAVAILABLE, "* BYE Corrupt"])
def test_one_folder_that_cannot_be_opened(user, reply):
    user.create("Too many receipts")
    user.proxy.refuse("^EXAMINE .*receipts", reply)
    with opened(user) as mailbox:
        with pytest.raises(BadFolderError) as caught:
            listed(mailbox, "Too many receipts")
        assert caught.value.folder.name == "Too many receipts"
        assert listed(mailbox, "Junk")[1] == []


@pytest.mark.parametrize("name", ["todo[old", "a]b", "2024", "NIL", 'a "b" \\c', "a (b", "Été {3}"])
def test_any_name_of_a_folder(user, name):
    user.client.create_folder(name)
    user.add(mail("ham"), name)
    with opened(user) as mailbox:
        assert listed(mailbox, name)[1] == ["1"]


def test_a_name_that_comes_as_a_literal(user):
    user.proxy.alter(r"(\* LIST .*) Archive\r", r"\1 {7}\r\nArchive\r")
    with opened(user) as mailbox:
        assert {each.name for each in mailbox.folders()} == set(user.folders)


def move_all(user):
    with opened(user) as mailbox:
        junk, _ = listed(mailbox, "Junk")
        mailbox.move(*listed(mailbox), junk, "junk", if_unread=True)


@pytest.mark.parametrize(
    "pattern, replacement",
    [(r"READ-WRITE", "READ-ONLY"), (r"(PERMANENTFLAGS.*) \\Deleted", r"\1")],
)
def test_nothing_is_copied_if_the_server_says_that_it_could_not_be_deleted(
    user, pattern, replacement
):
    [spam] = fill(user, 1)
    user.proxy.alter(pattern, replacement)
    with pytest.raises(CannotMoveError, match="nothing was moved"):
        move_all(user)
    assert user.where(spam) == ["INBOX"]


@pytest.mark.parametrize(
    "command, reply",
    [
        ("STORE", "NO [NOPERM] Permission denied"),
        ("STORE", "OK Ignored"),
        ("EXPUNGE", "NO Permission denied"),
        ("EXPUNGE", "OK Ignored"),
    ],
)
def test_an_original_that_will_not_go_is_reported_and_left_as_it_was(user, command, reply):
    [spam] = fill(user, 1)
    rule = user.proxy.refuse(f"^UID {command}", reply)
    with pytest.raises(CannotMoveError, match=r"INBOX.*Junk"):
        move_all(user)
    with opened(user) as mailbox:
        inbox, junk = listed(mailbox)[0], listed(mailbox, "Junk")[0]
        with pytest.raises(CannotMoveError):
            mailbox.finish_move(inbox, "1", junk, "1")
        assert [(held.folder, held.flags) for held in user.everything()] == [
            ("INBOX", ""),
            ("Junk", ""),
        ]
        user.proxy.commands.remove(rule)
        mailbox.finish_move(inbox, "1", junk, "1")
    assert user.where(spam) == ["Junk"]


def test_a_folder_that_may_not_be_made(user):
    user.proxy.refuse("^CREATE", "NO [NOPERM] Permission denied")
    with opened(user) as mailbox, pytest.raises(UnavailableError, match="another name"):
        mailbox.create("Suspects")


@pytest.mark.parametrize("oauth", [False, True])
def test_the_transcript_shows_the_protocol_and_nothing_private(user, oauth):
    user.create("Smith divorce")
    user.add(b"From: ann@lawyers.example\nSubject: custody\n\nthe password\n", "Smith divorce")
    user.add(mail("ham"), "Smith divorce", keywords=["Oncology"])
    user.proxy.alter(r"Logged in", f"Hello {user.name} of 192.0.2.7, with {PASSWORD}")
    user.proxy.alter(r"(?s)(UID 1 .*)\{[0-9]+\}\r\n.*\)", r'\1"the password 4711")')
    user.proxy.refuse("FETCH 2 ", "NO [UNAVAILABLE] Server error at custody of bob@example.org")
    lines = []
    with opened(user, oauth=oauth, debug=lines.append) as mailbox:
        folder, keys = listed(mailbox, "Smith divorce")
        assert len(dict(mailbox.fetch(folder, keys))) == 2
        list(mailbox.fetch(folder, ["2"]))
        mailbox.append(folder, b"Subject: the password is 4711\n\n")
    text = "\n".join(lines)
    private = (
        f"{PASSWORD}|user[0-9]|example|@|192|smith|divorce|custody|password|4711|oncology|dXNl"
    )
    assert not re.findall(private, text, re.IGNORECASE)
    for shown in ("UIDPLUS", 'EXAMINE "w', "BODY.PEEK[]", "NO [UNAVAILABLE] Server error at w"):
        assert shown in text
