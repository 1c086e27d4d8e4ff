"""Paths and helpers that tests share."""

import csv
import io
import json
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from unittest import mock

import joblib

import nbspam
from nbspam.cli import app
from nbspam.model.model import Model
from nbspam.store import model_file as model_format

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "data" / "sample"
NBSPAM = str(Path(sys.executable).with_name("nbspam"))
SPAM = (SAMPLE / "new" / "prize.eml").read_bytes()
HAM = (SAMPLE / "new" / "meeting.eml").read_bytes()


def confined(megabytes=256):
    """As Dovecot runs a program."""
    size = megabytes << 20
    return {"env": {}, "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size))}


def spawn(*arguments, stdin=b"", **options):
    """The installed program, as a process."""
    command = [NBSPAM, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=120, **options)


def run(*arguments, stdin=b"", cwd=".", check=False, **options):
    """A command line, in this process, which saves starting Python. Gives what `spawn` would."""
    arguments = list(map(str, arguments))
    if options or "filter" in arguments:
        return spawn(*arguments, stdin=stdin, cwd=cwd, check=check, **options)
    with ExitStack() as stack:
        stack.enter_context(chdir(cwd))
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.getsignal(number))
        _, out, err = (
            stack.enter_context(_stream(number, data))
            for number, data in enumerate([stdin or b"", b"", b""])
        )
        code = app.run(arguments)
        done = subprocess.CompletedProcess(arguments, code, out(), err())
    if check:
        done.check_returncode()
    return done


@contextmanager
def _stream(number, data):
    """Make a file one of the standard streams. Yields a function that gives what it holds."""
    name, before = ("stdin", "stdout", "stderr")[number], os.dup(number)
    with tempfile.TemporaryFile(buffering=0) as file:
        os.pwrite(file.fileno(), data, 0)
        os.dup2(file.fileno(), number)
        mode = "w" if number else "r"
        try:
            with (
                open(number, mode, errors="backslashreplace", closefd=False) as stream,
                mock.patch.object(sys, name, stream),
            ):
                yield lambda: stream.flush() or os.pread(file.fileno(), file.tell(), 0)
        finally:
            os.dup2(before, number)
            os.close(before)


def run_json(*arguments, **options):
    """The objects that a successful command prints with --json."""
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line, parse_constant=_not_json) for line in done.stdout.splitlines()]


def _not_json(constant):
    raise AssertionError(f"{constant} is not JSON")


def assert_refused(done, code, *words):
    """One line on stderr, with these words in it."""
    lines = done.stderr.decode().splitlines()
    assert (done.returncode, len(lines)) == (code, 1), lines
    assert all(str(word) in lines[0] for word in words), lines


def words(message):
    """The bare tokens of a message."""
    return {token for token in nbspam.tokenize(message) if ":" not in token}


def taught(examples, k=0.1):
    """A classifier that has learned `(label, message)` pairs."""
    classifier = nbspam.Classifier(Model(k=k))
    for label, message in examples:
        classifier.learn(message, label)
    return classifier


def counts_in(path):
    """Everything in a model file that counting decides."""
    fields = joblib.load(path)
    return {
        name: fields[name] for name in "labels messages vocabulary counts histograms held".split()
    }


def sample_mail():
    """`(label, raw)` for each labelled sample."""
    return [(path.parent.name, path.read_bytes()) for path in sorted(SAMPLE.glob("labelled/*/*"))]


def mail(text, route="mx.example.org", sender="a@example.org"):
    """A body as raw mail that came by way of the host `route`."""
    return f"Received: from {route} by here\nFrom: {sender}\nSubject: hi\n\n{text}\n".encode()


def write_table(path, rows):
    """A CSV of `(label, text)` rows."""
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([("label", "text"), *rows])
    return path


def synthetic(size, labels=("ham", "spam"), seed=0):
    """`(label, text)` pairs whose labels overlap in their words, so that some are hard."""
    draws = random.Random(seed)
    rows = []
    for number in range(size):
        at = number % len(labels)
        ranks = [int(draws.gauss(100 + 25 * at, 50)) for _ in range(draws.randint(5, 30))]
        rows.append((labels[at], " ".join(f"w{abs(rank)}" for rank in ranks)))
    return rows


def clear_cut(size, seed, purity=5):
    """`(raw, label)` pairs, with words that all mail has, and some that lean to their label."""
    draws = random.Random(seed)
    rows = []
    for label, other in [("ham", "spam"), ("spam", "ham")] * (size // 2):
        leaning = [draws.choice([label] * purity + [other]) for _ in range(25)]
        words = [f"{each}{draws.randrange(300)}" for each in leaning]
        rows.append((mail("the of and " + " ".join(words)), label))
    return rows


def encoded(model):
    """The bytes of a model's file."""
    model_format.dump(model, file := io.BytesIO())
    return file.getvalue()
