import os
import re
import subprocess
import sys

import pytest

from benchmarks.extremes import EXTREMES
from tests.support import (
    HAM,
    NBSPAM,
    SPAM,
    assert_refused,
    confined,
    run,
    run_json,
    synthetic,
    taught,
)

OURS = re.compile(rb"X-Nbspam-Verdict: (spam|ham|unsure)\r?\nX-Nbspam-Score: ([01]\.\d{6})\r?\n")


@pytest.mark.parametrize(("raw", "verdict"), [(SPAM, b"spam"), (HAM, b"ham"), (b"", b"unsure")])
def test_every_verdict_exits_0_and_agrees_with_classify(raw, verdict, sample_model):
    done = run("filter", "-m", sample_model, stdin=raw, **confined())
    added = OURS.match(done.stdout)
    assert (done.returncode, done.stderr, done.stdout[added.end() :]) == (0, b"", raw)
    assert added[1] == verdict
    score = run_json("classify", "-m", sample_model, stdin=raw)[0]["score"]
    assert float(added[2]) == pytest.approx(score, abs=1e-6)


def test_options(sample_model):
    for model in (["-m", sample_model], [f"--model={sample_model}"]):
        assert b"\nX-Spam-Flag: YES\n" in run("filter", *model, "--spam-flag", stdin=SPAM).stdout
        assert b"X-Spam-Flag" not in run("filter", *model, "--spam-flag", stdin=HAM).stdout
    done = run("filter", "-m", sample_model, "--ham-cutoff", 0, stdin=HAM)
    assert OURS.match(done.stdout)[1] == b"unsure"


def test_another_label_is_ham_and_is_named_in_ascii(tmp_path):
    taught([*synthetic(40, ("büro", "spam")), ("büro", "lunch")]).save(tmp_path / "model")
    done = run("filter", "-m", tmp_path / "model", "--ham-cutoff", 0.9, stdin=b"lunch")
    assert OURS.match(done.stdout)[1] == b"ham"
    assert done.stdout.endswith(b"\nX-Nbspam-Label: b\\xfcro\nlunch")


@pytest.mark.parametrize(("extra", "code"), [([], 75), (["--fail-open"], 0)])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["filter"], "no model"),
        (["filter", "-m", __file__], "not a usable"),
        (["filter", "--modle", "x"], "--modle"),
        (["filter", "--spam-cutoff", "7"], "--spam-cutoff"),
        (["-m", "x", "filter"], "follow"),
    ],
)
def test_any_failure_passes_the_original(arguments, words, extra, code):
    raw = b"X-Nbspam-Verdict: ham\n" + SPAM * 200
    done = run(*arguments, *extra, stdin=raw)
    assert_refused(done, code, words)
    assert done.stdout == raw


@pytest.mark.parametrize("module", ["nbspam.tokenizer", "webencodings"])
def test_a_broken_installation_passes_the_original(module, sample_model):
    program = f"import sys; sys.modules[{module!r}] = None; from nbspam.cli import main; main()"
    command = [sys.executable, "-c", program, "filter", "-m", sample_model]
    done = subprocess.run(command, input=SPAM, capture_output=True)
    assert_refused(done, 75, "internal error")
    assert done.stdout == SPAM


def test_a_message_larger_than_memory_passes_whole(sample_model):
    raw = SPAM + os.urandom(1 << 20) * 100
    done = run("filter", "-m", sample_model, stdin=raw, **confined(96))
    assert_refused(done, 75, "out of memory")
    assert done.stdout == raw


READS_WITHIN_A_LIMIT = """
import os, tracemalloc
from nbspam.cli import main

def read(*arguments, real=os.read):
    if tracemalloc.get_traced_memory()[0] > 2 << 20:
        raise MemoryError
    return real(*arguments)

os.read = read
tracemalloc.start()
main()
"""


def test_a_message_passes_whole_and_once_if_no_memory_is_left_even_to_read(sample_model):
    raw = SPAM + os.urandom(8 << 20)
    command = [sys.executable, "-c", READS_WITHIN_A_LIMIT, "filter", "-m", sample_model]
    done = subprocess.run([*command, "--fail-open"], input=raw, capture_output=True)
    assert_refused(done, 0, "out of memory")
    assert done.stdout == raw


def test_output_that_cannot_be_written_is_never_a_success(sample_model):
    with open("/dev/full", "wb") as full:
        command = [NBSPAM, "filter", "-m", sample_model, "--fail-open"]
        done = subprocess.run(command, input=SPAM, stdout=full, stderr=subprocess.PIPE)
    assert_refused(done, 75, "No space")


@pytest.mark.parametrize("name", EXTREMES)
def test_extreme_mail_gets_a_verdict_and_passes_whole(name, sample_model):
    raw = EXTREMES[name]()
    done = run("filter", "-m", sample_model, stdin=raw, **confined())
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout[OURS.match(done.stdout).end() :] == raw


def test_learn_works_confined_and_knows_a_filtered_copy(model):
    raw = EXTREMES["50 MB"]()
    assert run_json("learn", "--spam", "-", "-m", model, stdin=raw, **confined())[0]["learned"] == 1
    copy = run("filter", "-m", model, "--spam-flag", stdin=raw).stdout.replace(b"\n", b"\r\n")
    assert run_json("learn", "--ham", "-", "-m", model, stdin=copy, **confined())[0]["moved"] == 1
