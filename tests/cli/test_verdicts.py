"""What classify, explain, evaluate and tokenize show."""

import csv
import io
import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest

import nbspam
from nbspam.analysis.bulk import for_each
from nbspam.sources.scan import Scan
from tests.support import (
    HAM,
    NBSPAM,
    SAMPLE,
    SPAM,
    assert_refused,
    run,
    run_json,
    synthetic,
    write_table,
)

NEW = SAMPLE / "new"
PRIZE = "Winners Department <winners@megadraw.test>", "You are our lucky winner!"


def on_terminal(*arguments, stream="stdout"):
    ours, theirs = pty.openpty()
    streams = {"stdout": subprocess.DEVNULL, stream: theirs}
    shown = b""
    with subprocess.Popen([NBSPAM, *map(str, arguments)], **streams), suppress(OSError):
        os.close(theirs)
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    return shown.decode()


def run_csv(*arguments, **options):
    done = run(*arguments, "--csv", check=True, **options)
    return list(csv.DictReader(io.StringIO(done.stdout.decode())))


@pytest.mark.parametrize("command", [["classify"], ["evaluate", "--ham"]])
def test_sender_and_subject_are_on_a_terminal_and_in_json_but_not_in_a_pipe(command, sample_model):
    line = [*command, NEW / "prize.eml", "-m", sample_model]
    assert " | ".join(PRIZE) in on_terminal(*line)
    assert b"megadraw" not in run(*line).stdout
    (found,) = run_json(*line)
    for fields in (found.get("worst", [found])[0], run_csv(*line)[0]):
        assert (fields["from"], fields["subject"]) == PRIZE


def test_a_subject_drives_neither_terminal_nor_spreadsheet(sample_model, tmp_path):
    (tmp_path / "a.eml").write_bytes(b"Subject: =?utf-8?q?=3D1+1=1B[2J=0A?= \xa3\n\nhello")
    line = ["classify", tmp_path / "a.eml", "-m", sample_model]
    assert "\x1b" not in on_terminal(*line)
    assert run_csv(*line)[0]["subject"].startswith("'=1+1")
    assert run_json(*line)[0]["subject"].encode().startswith(b"=1+1\x1b[2J ")


def test_only(sample_model):
    line = ["classify", NEW / "prize.eml", NEW / "meeting.eml", "-", "-m", sample_model]
    assert [each["source"] for each in run_json(*line, "--only", "Unsure")] == ["-"]
    both = run_json(*line, "--only", "spam", "--only", "ham")
    assert [each["verdict"] for each in both] == ["spam", "ham"]
    assert_refused(run(*line, "--only", "junk"), 64, "ham, spam, unsure")


def test_typed_text_is_a_body_alone(sample_model):
    text = "Subject: win a prize"
    expected = nbspam.load(sample_model).classify(text).score
    for name in ("classify", "explain"):
        assert run_json(name, "--text", text, "-m", sample_model)[0]["score"] == expected
    assert_refused(run("classify", "--text", "win", "prize", "-m", sample_model), 64, "quotes")
    assert_refused(run("classify", "--csv", "--json", "-m", sample_model), 64, "choose one")


@pytest.mark.parametrize("name", ["classify", "tokenize"])
def test_what_cannot_be_read_is_named_and_the_rest_is_done(name, sample_model, tmp_path):
    (tmp_path / "a").write_bytes(SPAM)
    (tmp_path / "index").write_text("spam a\n" * 2500 + "spam lost\n" + "spam a\n" * 500)
    paths = [tmp_path / "gone", tmp_path / "index", NEW / "meeting.eml"]
    done = run(name, *paths, "-m", sample_model, "--json", "-j", 2)
    first, second = done.stderr.decode().splitlines()
    assert (done.returncode, "gone" in first, "lost" in second) == (66, True, True)
    results = done.stdout.splitlines()
    assert (len(results), json.loads(results[-1])["source"]) == (3001, str(paths[-1]))


def test_a_message_that_breaks_the_work_does_not_end_the_batch():
    errors = []
    texts = ["1"] * 50 + ["private words", "3"]
    done = for_each(lambda group: list(map(int, group)), texts, 1, Scan(on_error=errors.append))
    assert [number for _, _, number in done] == [1] * 50 + [3]
    assert list(map(str, errors)) == ["row 50: internal error, please report it: ValueError"]


def test_tokenize_reads_as_a_model_does(tmp_path):
    run("train", SAMPLE / "texts.csv", "--words-only", "-k", 1, "-m", tmp_path / "m", check=True)
    for options, words_only in [
        ([], False),
        (["--words-only"], True),
        (["-m", tmp_path / "m"], True),
    ]:
        (found,) = run_json("tokenize", *options, stdin=SPAM)
        assert found["tokens"] == nbspam.tokenize(SPAM, words_only=words_only)


def test_explain_leads_with_shares_and_both_accounts_add_up(sample_model):
    line = ["explain", "-m", sample_model]
    (found,) = run_json(*line, stdin=SPAM)
    totals = {"share": found["score_log_odds"], "weight": found["log_odds"]}
    assert sum(each["share"] for each in found["shares"]) == pytest.approx(totals["share"])
    rows = run_csv(*line, stdin=SPAM)
    tables = run(*line, "--top", 3, "--textbook", stdin=SPAM).stdout.decode().split("\n\n")[1:3]
    for (name, total), table in zip(totals.items(), tables, strict=True):
        assert sum(float(row[name] or 0) for row in rows) == pytest.approx(total)
        *terms, last = map(float, re.findall(r"(?m)^.*? ([+-]\d+\.\d+)", table))
        assert [sum(terms), last] == pytest.approx([total, total], abs=0.01)


def test_explain_leads_with_the_sender_words_and_links(sample_model):
    table = run("explain", "-m", sample_model, stdin=SPAM).stdout.decode().split("\n\n")[1]
    assert b"Textbook" not in run("explain", "-m", sample_model, stdin=SPAM).stdout
    names = [line.split("  ")[0] for line in table.splitlines()[2:]]
    kinds = [name.partition(":")[0] for name in names if ":" in name and name[0] != "("]
    assert kinds[0] in ("from", "reply-to") and kinds[-1] in ("url", "path")
    assert {*kinds} <= {"from", "reply-to", "subject", "pair", "url", "path"}
    assert any(name.startswith("(Received headers: ") for name in names)


def test_a_users_corrections_show_in_every_verdict(sample_model, tmp_path):
    with nbspam.edit_user(tmp_path, "ann", sample_model) as hers:
        hers.learn(HAM, "spam")
    line = ["-m", sample_model, "--users", tmp_path, "--user"]
    for user, verdict in [("ann", "spam"), ("bob", "ham")]:
        for name in ("classify", "explain"):
            assert run_json(name, *line, user, stdin=HAM)[0]["verdict"] == verdict
        assert f"Verdict: {verdict}".encode() in run("filter", *line, user, stdin=HAM).stdout


def test_evaluate_warns_of_mail_that_was_trained_on(sample_model):
    line = ["evaluate", "-m", sample_model, "--ham", NEW / "meeting.eml"]
    assert run(*line).stderr == b""
    done = run(*line, "--spam", SAMPLE / "labelled" / "spam", "--json")
    assert b"trained on 48 of these 49" in done.stderr
    assert json.loads(done.stdout)["trained_on"] == 48


def test_evaluate_keeps_0_and_1_on_a_model_of_three_numbers(tmp_path):
    rows = synthetic(90, ("0", "1", "2"))
    model = tmp_path / "model"
    run("train", write_table(tmp_path / "all.csv", rows), "-m", model, check=True)
    some = write_table(tmp_path / "some.csv", [row for row in rows if row[0] != "2"])
    (found,) = run_json("evaluate", some, "-m", model, "--plot", tmp_path / "e.png")
    totals = {truth: sum(row.values()) for truth, row in found["confusion"].items()}
    assert totals == {"0": 30, "1": 30, "2": 0}


def test_a_progress_bar_has_a_total(sample_model):
    shown = on_terminal("classify", SAMPLE / "labelled", "-m", sample_model, stream="stderr")
    assert "100/100" in shown
