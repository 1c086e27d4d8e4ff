"""The Postfix wrapper script, with a stand-in for sendmail."""

import os

import pytest

from tests.hooks.mail import AWKWARD, unstamped, verdicts
from tests.hooks.programs import call
from tests.hooks.recipes import MODEL, PROGRAM, snippet, write
from tests.support import HAM, NBSPAM, SPAM

# An empty sender, as on a bounce, and a recipient that must not be split.
ENVELOPE = ["-f", "", "--", "sam@example.com", '"two words"@example.com']
RECORD = 'printf "%s\\n" "$@" >> arguments; cat >> sent'


@pytest.fixture
def wrapper(home, home_model):
    (home / "tmp").mkdir()

    def run(message, nbspam=f'exec {NBSPAM} "$@"', sendmail=RECORD, temporary=home / "tmp"):
        paths = {
            PROGRAM: write(home / "nbspam", f"#!/bin/sh\n{nbspam}\n", 0o700),
            "/usr/sbin/sendmail": write(home / "sendmail", f"#!/bin/sh\n{sendmail}\n", 0o700),
            MODEL: home_model,
        }
        script = write(home / "wrapper", snippet(f"{PROGRAM}-postfix", paths), 0o700)
        environment = {"PATH": "/usr/bin:/bin", "TMPDIR": temporary}
        done = call([script, *ENVELOPE], message, cwd=home, env=environment)
        assert os.listdir(home / "tmp") == []
        return done.returncode

    return run


@pytest.mark.parametrize(
    ("message", "verdict"),
    [(SPAM, "spam"), (HAM, "ham"), (AWKWARD, "ham")],
    ids=["spam", "ham", "awkward"],
)
def test_mail_is_sent_on_once_with_its_envelope(wrapper, home, message, verdict):
    assert wrapper(message) == 0
    sent = (home / "sent").read_bytes()
    assert (verdicts(sent), unstamped(sent)) == ([verdict], message)
    assert (home / "arguments").read_text().splitlines() == ["-G", "-i", *ENVELOPE]


def test_a_missing_model_defers(wrapper, home, home_model):
    home_model.unlink()
    assert wrapper(SPAM) == 75
    assert not (home / "sent").exists()


@pytest.mark.parametrize("ending", ["exit 1", "exec ./missing", "kill -KILL $$"])
def test_a_filter_that_dies_part_way_defers(wrapper, home, ending):
    assert wrapper(SPAM, nbspam=f"head -n 3; {ending}") == 75
    assert not (home / "sent").exists()


def test_no_room_for_the_temporary_file_defers(wrapper, home):
    assert wrapper(SPAM, temporary=home / "missing") == 75
    assert not (home / "sent").exists()


@pytest.mark.parametrize("failure", ["exit 1", "exit 69", "kill -TERM $PPID $$"])
def test_a_failing_sendmail_defers(wrapper, failure):
    assert wrapper(SPAM, sendmail=failure) == 75
