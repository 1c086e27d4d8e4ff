"""Every mode of spamc against `nbspam serve`."""

import re
import shutil
import tempfile
import zlib
from pathlib import Path

import pytest

from tests.hooks import spamd
from tests.hooks.mail import AWKWARD, FORGED, taught, unseen, unstamped, verdicts
from tests.hooks.programs import call, connected
from tests.support import HAM, SPAM

spam_and_ham = pytest.mark.parametrize(
    ("message", "verdict"), [(SPAM, "spam"), (HAM, "ham")], ids=["spam", "ham"]
)


@pytest.fixture(scope="module")
def shared(sample_model):
    """A server that tests share, and so must not teach."""
    with tempfile.TemporaryDirectory(prefix="nbspam-") as folder:
        pair = spamd.unix(Path(shutil.copy(sample_model, folder)))
        with spamd.serving(pair):
            yield pair


@pytest.fixture
def spamc(shared):
    return shared.client


@pytest.mark.parametrize("options", [[], ["--headers"], ["-u", "other"]], ids=" ".join)
@pytest.mark.parametrize(
    ("message", "verdict"),
    [
        pytest.param(SPAM, "spam", id="spam"),
        pytest.param(HAM, "ham", id="ham"),
        pytest.param(SPAM.replace(b"\n", b"\r\n"), "spam", id="crlf"),
        pytest.param(FORGED, "spam", id="forged"),
        pytest.param(AWKWARD, "ham", id="awkward"),
    ],
)
def test_the_message_comes_back_with_headers(spamc, options, message, verdict):
    done = call([*spamc, *options], message)
    assert (done.returncode, verdicts(done.stdout)) == (0, [verdict])
    assert (b"X-Spam-Flag: YES" in done.stdout) == (verdict == "spam")
    assert unstamped(done.stdout) == unstamped(message)


@spam_and_ham
def test_check(spamc, message, verdict):
    done = call([*spamc, "-c"], message)
    points = float(re.fullmatch(rb"(-?\d+\.\d)/5\.0\n", done.stdout)[1])
    assert (done.returncode, points >= 5) == ((1, True) if verdict == "spam" else (0, False))


@spam_and_ham
def test_report(spamc, message, verdict):
    done = call([*spamc, "-R"], message)
    assert (done.returncode, verdicts(done.stdout)) == (0, [verdict])
    assert done.stdout.startswith(call([*spamc, "-c"], message).stdout)


def test_report_if_spam(spamc):
    assert verdicts(call([*spamc, "-r"], SPAM).stdout) == ["spam"]
    done = call([*spamc, "-r"], HAM)
    assert (done.returncode, done.stdout) == (0, b"")


@spam_and_ham
def test_symbols(spamc, message, verdict):
    done = call([*spamc, "-y"], message)
    assert (done.returncode, done.stdout.decode().strip()) == (0, f"NBSPAM_{verdict.upper()}")


@spam_and_ham
def test_compression(shared, message, verdict):
    done = call([*shared.client, "-l", "-z"], message)
    answer = done.stdout
    if b"-z support not available" in done.stderr:  # Debian builds spamc without zlib
        answer = send_compressed(shared.address, message)
    assert (verdicts(answer), unstamped(answer)) == ([verdict], message)


def send_compressed(address, message):
    body = zlib.compress(message)
    head = f"PROCESS SPAMC/1.5\r\nCompress: zlib\r\nContent-length: {len(body)}\r\n\r\n"
    with connected(address) as connection, connection.makefile("rb") as reply:
        connection.sendall(head.encode() + body)
        return reply.read().partition(b"\r\n\r\n")[2]


def test_ping(spamc):
    done = call([*spamc, "-K"])
    assert (done.returncode, done.stdout.strip()) == (0, b"SPAMD/1.5 0")


def test_without_layers_every_user_teaches_the_one_model(home_model):
    message = unseen("tell")
    steps = [
        ("spam", b"successfully", "spam"),
        ("spam", b"already", "spam"),
        ("ham", b"successfully", "ham"),
        ("forget", b"successfully", None),
        ("forget", b"already", None),
    ]
    with spamd.serving(spamd.tcp(home_model)) as spamc:
        for number, (lesson, answer, label) in enumerate(steps):
            done = call([*spamc, "-u", f"user{number}", "-L", lesson], message)
            assert (done.returncode, taught(home_model, message)) == (0, label)
            assert answer in done.stdout


def test_teaching_needs_allow_tell(home_model):
    pair = spamd.unix(home_model)
    for option in ("--allow-tell", "--share-reports"):
        pair.server.remove(option)
    with spamd.serving(pair) as spamc:
        assert call([*spamc, "-L", "spam"], SPAM).returncode != 0
    assert taught(home_model, SPAM) is None


def test_without_a_model_or_teaching_no_server_starts_and_spamc_fails(home):
    pair = spamd.unix(home / "missing.joblib")
    for option in ("--allow-tell", "--share-reports"):
        pair.server.remove(option)
    assert call(pair.server).returncode == 66
    assert call([*pair.client, "--connect-retries=1", "--retry-sleep=0"], SPAM).returncode
