"""The Dovecot recipe: Sieve at delivery over LMTP, and learning on moves over IMAP."""

import os
import re
import shutil
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

import nbspam
from nbspam.store import writing
from tests.hooks import spamd
from tests.hooks.dovecot import Dovecot
from tests.hooks.mail import (
    AWKWARD,
    FRAMED,
    GTUBE,
    campaign,
    delivered,
    filed_by_verdict,
    newsletter,
    taught,
    unseen,
    unstamped,
    verdicts,
)
from tests.hooks.programs import PATIENCE_SECONDS, require
from tests.support import HAM, SPAM, counts_in


@pytest.fixture(scope="module")
def server():
    program = require("dovecot")
    for needed in ("sievec", "/usr/lib/dovecot/imap", "/usr/lib/dovecot/lmtp"):
        require(needed)
    if os.geteuid() != 0:
        pytest.skip("Dovecot needs root to change users")
    with tempfile.TemporaryDirectory(prefix="nbspam-") as folder:
        dovecot = Dovecot(Path(folder), program)
        dovecot.install()
        with dovecot.serving():
            yield dovecot


@pytest.fixture
def dovecot(server, sample_model):
    """The server, with a fresh model."""
    for path in server.model.parent.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    server.hand_over(shutil.copy(sample_model, server.model))
    server.use_scripts("shared")
    return server


@pytest.fixture
def user():
    return uuid.uuid4().hex


def as_sent(stored):
    """Less the three fields that LMTP adds."""
    return re.sub(rb"\AReturn-Path:.*\nDelivered-To:.*\nReceived:.*\n(\t.*\n)*", b"", stored)


@filed_by_verdict
def test_mail_is_filed_by_its_verdict(dovecot, user, sample_model, message, folder, verdict):
    dovecot.deliver(user, message)
    [(where, stored)] = delivered(dovecot.maildir(user))
    assert (where, verdicts(stored)) == (folder, [verdict])
    assert as_sent(unstamped(stored)) == unstamped(message)
    assert dovecot.model.read_bytes() == sample_model.read_bytes()


@pytest.mark.parametrize("message", [SPAM, AWKWARD, FRAMED], ids=["spam", "awkward", "framed"])
def test_without_a_model_the_original_arrives_once(dovecot, user, message):
    dovecot.model.unlink()
    dovecot.deliver(user, message)
    [(where, stored)] = delivered(dovecot.maildir(user))
    assert (where, as_sent(stored)) == ("INBOX", message)


def test_moving_into_junk_teaches_spam_and_out_of_it_ham(dovecot, user):
    for word in ("first", "second"):
        dovecot.deliver(user, unseen(word))
    messages = sorted(stored for _, stored in delivered(dovecot.maildir(user)))
    for source, target, label in [("INBOX", "Junk", "spam"), ("Junk", "INBOX", "ham")]:
        dovecot.move(user, source, target)
        assert sorted(delivered(dovecot.maildir(user))) == [(target, each) for each in messages]
        assert [taught(dovecot.model, each) for each in messages] == [label, label]


# The first is Trash by its special-use flag alone. The last is Russian, as IMAP spells it.
@pytest.mark.parametrize(
    "target",
    ["Oubliette", "Trash", "Bin", "Papierkorb", "Bin.Old", "Spam", "&BBoEPgRABDcEOAQ9BDA-"],
)
def test_spam_that_is_deleted_teaches_nothing(dovecot, user, sample_model, target):
    dovecot.deliver(user, SPAM)
    dovecot.move(user, "Junk", target)
    assert [where for where, _ in delivered(dovecot.maildir(user))] == [target]
    assert dovecot.model.read_bytes() == sample_model.read_bytes()


@pytest.mark.parametrize("target", ["Receipts", "--help"])
def test_filing_teaches_ham_only_from_junk(dovecot, user, target):
    for source, message in [("INBOX", HAM), ("Junk", SPAM)]:
        dovecot.deliver(user, message)
        dovecot.move(user, source, target)
    filed = [stored for _, stored in delivered(dovecot.maildir(user))]
    labels = {verdicts(stored)[0]: taught(dovecot.model, stored) for stored in filed}
    assert labels == {"ham": None, "spam": "ham"}


def test_a_read_only_folder_stops_the_learning_but_not_the_move(dovecot, user, sample_model):
    dovecot.deliver(user, HAM)
    [(_, stored)] = delivered(dovecot.maildir(user))
    dovecot.model.parent.chmod(0o555)
    try:
        dovecot.move(user, "INBOX", "Junk")
    finally:
        dovecot.model.parent.chmod(0o755)
    assert delivered(dovecot.maildir(user)) == [("Junk", stored)]
    assert dovecot.model.read_bytes() == sample_model.read_bytes()


@pytest.mark.parametrize(("folder", "label"), [("Junk", "spam"), ("INBOX", None)])
def test_an_upload_teaches_spam_only_in_junk(dovecot, user, folder, label):
    dovecot.append(user, folder, unseen("upload"))
    assert delivered(dovecot.maildir(user)) == [(folder, unseen("upload"))]
    assert taught(dovecot.model, unseen("upload")) == label


@pytest.mark.parametrize("kind", ["through the server", "without the server"])
def test_one_user_junks_a_newsletter_and_another_keeps_it(dovecot, user, sample_model, kind):
    def next_issue_goes_to(name, number):
        before = delivered(dovecot.maildir(name))
        dovecot.deliver(name, newsletter(number))
        [(where, _)] = set(delivered(dovecot.maildir(name))) - set(before)
        return where

    dovecot.use_scripts(kind)
    with ExitStack() as stack:
        if kind == "through the server":
            stack.enter_context(spamd.serving(spamd.unix(dovecot.model), group=spamd.GROUP))
        assert [next_issue_goes_to(user, number) for number in (0, 1)] == ["INBOX", "INBOX"]
        dovecot.move(user.upper(), "INBOX", "Junk")
        assert next_issue_goes_to(user, 2) == "Junk"
        assert next_issue_goes_to(f"other-{user}", 2) == "INBOX"
        dovecot.move(user, "Junk", "INBOX")
        assert next_issue_goes_to(user, 3) == "INBOX"
    assert counts_in(dovecot.model) == counts_in(sample_model)


def test_what_two_users_junk_is_junked_for_a_third_and_so_is_gtube(dovecot, user, sample_model):
    def goes_to(name, message):
        dovecot.deliver(f"{name}-{user}", message)
        [(where, _)] = delivered(dovecot.maildir(f"{name}-{user}"))
        return where

    dovecot.use_scripts("through the server")
    shutil.copy(sample_model.with_suffix(".journal"), dovecot.model.with_suffix(".journal"))
    refitting = {name: value for name, value in os.environ.items() if name != "NBSPAM_NO_REFIT"}
    with spamd.serving(spamd.unix(dovecot.model), group=spamd.GROUP, env=refitting):
        assert goes_to("tester", GTUBE) == "Junk"
        assert goes_to("early", campaign("bank", 98)) == "INBOX"
        for number in range(10):
            dovecot.deliver(f"{number % 2}-{user}", campaign("bank", number))
        with writing.locked(str(dovecot.model)):  # A move does not wait for the site's model.
            for number in range(2):
                dovecot.move(f"{number}-{user}", "INBOX", "Junk")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while nbspam.load(dovecot.model).info().messages["spam"] < 58:
            assert time.monotonic() < deadline
            time.sleep(0.2)
        assert goes_to("late", campaign("bank", 99)) == "Junk"
        assert goes_to("friend", HAM) == "INBOX"


def test_with_the_server_down_the_original_arrives_once(dovecot, user):
    dovecot.use_scripts("through the server")
    dovecot.deliver(user, FRAMED)
    [(where, stored)] = delivered(dovecot.maildir(user))
    assert (where, as_sent(stored)) == ("INBOX", FRAMED)
