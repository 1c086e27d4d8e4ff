"""The procmail and maildrop recipes."""

import pytest

from tests.hooks.agents import maildrop, procmail
from tests.hooks.mail import AWKWARD, FRAMED, delivered, filed_by_verdict, unstamped, verdicts
from tests.support import HAM, SPAM

both = pytest.mark.parametrize("agent", [procmail, maildrop])


@both
@filed_by_verdict
def test_mail_is_filed_by_its_verdict(agent, home, home_model, message, folder, verdict):
    assert agent(home, message).returncode == 0
    [(where, stored)] = delivered(home / "Maildir")
    assert (where, verdicts(stored)) == (folder, [verdict])
    assert unstamped(stored) == unstamped(message)


@both
def test_a_verdict_in_the_body_is_ignored(agent, home, home_model):
    assert agent(home, HAM + b"\nX-Nbspam-Verdict: spam\n").returncode == 0
    assert [where for where, _ in delivered(home / "Maildir")] == ["INBOX"]


def test_procmail_keeps_the_envelope_line_out_of_the_message(home, home_model):
    envelope = b"From winners@megadraw.test  Wed Jul  8 11:12:34 2026\n"
    assert procmail(home, envelope + SPAM).returncode == 0
    [(where, stored)] = delivered(home / "Maildir")
    assert where == "Junk"
    assert unstamped(stored) == SPAM


@both
@pytest.mark.parametrize("message", [SPAM, AWKWARD, FRAMED], ids=["spam", "awkward", "framed"])
def test_without_a_model_the_original_arrives_once_in_the_inbox(agent, home, message):
    done = agent(home, message)
    assert done.returncode == 0
    assert str(home).encode() in done.stderr
    assert delivered(home / "Maildir") == [("INBOX", message)]
