"""The Postfix and spamass-milter recipes, from SMTP to the Maildir."""

import os
import re
import shlex
import shutil
import smtplib
from contextlib import ExitStack, contextmanager

import pytest

import nbspam
from tests.hooks import portable, spamd
from tests.hooks.mail import unstamped, verdicts
from tests.hooks.postfix import Postfix
from tests.hooks.programs import call, is_listening, require, running, wait_until
from tests.hooks.recipes import PROGRAM, snippet, write
from tests.support import HAM, SPAM

FORGED_STATUS = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=9.0 required=5.0 tests=NBSPAM_SPAM\n"


@pytest.fixture
def postfix(home):
    if os.geteuid() != 0:
        pytest.skip("Postfix needs root to change users")
    home.chmod(0o755)
    return Postfix(home / "postfix")


@pytest.fixture
def site_model(home, sample_model):
    path = shutil.copy(sample_model, home / "model.joblib")
    path.chmod(0o644)
    return path


def content_filter(home, site_model, with_server, user=f"nobody:{spamd.GROUP}"):
    """Install the script, and return the entries for master.cf."""
    paths = spamd.paths_beside(site_model)
    if not with_server:
        paths[PROGRAM] = portable.install(home / "python")
        call(["chmod", "-R", "a+rX", home / "python"])
    script = snippet(f"{PROGRAM}-postfix", paths)
    if with_server:
        _, line = snippet("Postfix, through the server", paths).splitlines()
        script = re.sub("(?m)^timeout.*", line, script)
    script = write(home / "nbspam-postfix", script, 0o755)
    changes = {f"{PROGRAM}-postfix": script, "user=nbspam:nbspam": f"user={user}"}
    return snippet("/etc/postfix/master.cf", changes)


def server(site_model, *options):
    pair = spamd.unix(site_model)
    pair.server.extend(options)
    return spamd.serving(pair, group=spamd.GROUP)


@pytest.mark.parametrize("with_server", [False, True])
def test_each_recipient_gets_one_filtered_copy(postfix, home, site_model, with_server):
    with ExitStack() as stack:
        if with_server:
            stack.enter_context(server(site_model))
        stack.enter_context(postfix.serving(content_filter(home, site_model, with_server)))
        postfix.send(SPAM, to="team")
        postfix.send(HAM, sender="")
        mail = postfix.take_mail(removals=4)
    found = {name: [verdicts(each) for each in messages] for name, messages in mail.items()}
    assert found == {"team": [["spam"]], "archive": [["spam"]], "sam": [["ham"]]}
    assert unstamped(mail["sam"][0]).endswith(HAM.partition(b"\n\n")[2])


def test_without_the_sockets_group_mail_is_deferred(postfix, home, site_model):
    with server(site_model), postfix.serving(content_filter(home, site_model, True, "nobody")):
        postfix.send(SPAM)
        postfix.wait_for_log("status=deferred")
        assert postfix.take_mail(removals=0) == {}


@contextmanager
def milter(postfix, site_model, reject_from):
    """Postfix with spamass-milter. Loopback is not skipped, since the tests send from there."""
    changes = {"-i 127.0.0.1 ": "", "-r 10": f"-r {reject_from}"}
    text = snippet("/etc/default/spamass-milter", spamd.paths_beside(site_model) | changes)
    (options,) = shlex.split(text.partition("OPTIONS=")[2])
    socket = postfix.root / "queue" / "spamass" / "spamass.sock"
    socket.parent.mkdir()
    with running([require("spamass-milter"), "-p", socket, *options.split()]) as process:
        wait_until(lambda: is_listening(socket), process)
        shutil.chown(socket, "postfix")
        try:
            with postfix.serving(main=snippet("/etc/postfix/main.cf", {"unix:": "unix:"})):
                yield process
        finally:
            process.kill()  # it takes five seconds over a SIGTERM


def statuses(mail):
    [[message]] = mail.values()
    return re.findall(rb"(?mi)^X-Spam-(?:Flag: *(\w+)|Status:.*tests=(\w+))", message)


def test_the_milter_marks_all_three_verdicts_in_place_of_forged_ones(postfix, site_model):
    cases = [
        (SPAM, [b"NBSPAM_SPAM", b"YES"]),
        (HAM, [b"NBSPAM_HAM"]),
        (FORGED_STATUS + HAM, [b"NBSPAM_HAM"]),
    ]
    with milter(postfix, site_model, reject_from=99):
        with server(site_model):
            for sent, (message, expected) in enumerate(cases, 1):
                postfix.send(message)
                assert sorted(map(b"".join, statuses(postfix.take_mail(sent)))) == expected
        with server(site_model, "--ham-cutoff", "0"):
            postfix.send(HAM)
            assert statuses(postfix.take_mail(sent + 1)) == [(b"", b"NBSPAM_UNSURE")]


def test_the_milter_rejects_sure_spam_but_for_a_user_who_wants_it(postfix, site_model):
    with nbspam.edit_user(site_model.with_name("users"), "kim@example.com", site_model) as kim:
        for number in (0, 1):
            kim.learn(SPAM + b"\nOffer %d\n" % number, "ham")
    with milter(postfix, site_model, reject_from=5) as process:
        with server(site_model):
            with pytest.raises(smtplib.SMTPDataError, match=r"550.*5\.7\.1"):
                postfix.send(SPAM)
            postfix.send(SPAM, to="kim")
            assert statuses(postfix.take_mail(1)) == [(b"", b"NBSPAM_HAM")]
        postfix.send(FORGED_STATUS + HAM)
        assert statuses(postfix.take_mail(2)) == []
        process.kill()
        process.wait()
        postfix.send(FORGED_STATUS + HAM)
        assert statuses(postfix.take_mail(3)) == []
