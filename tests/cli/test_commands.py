import os
import pty
import re
import subprocess
import sys

import pytest

import nbspam
from nbspam.cli.app import COMMANDS, group
from tests.support import (
    HAM,
    NBSPAM,
    ROOT,
    SAMPLE,
    SPAM,
    assert_refused,
    run,
    run_json,
    synthetic,
    write_table,
)

LABELLED = SAMPLE / "labelled"
REFERENCE = (ROOT / "docs" / "commands.md").read_text()
ENVELOPE = b"From a@example.org Mon Jan  5 10:00:00 2026\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_in_the_reference_and_its_help_explains_every_option(name):
    assert f"nbspam {name}" in run(name, "--help").stdout.decode().partition("Example:")[2]
    assert f"nbspam {name}" in REFERENCE or f"\n## {name}\n" in REFERENCE
    options = [each for each in group.get_command(None, name).params if each.opts[0][0] == "-"]
    assert [each.opts for each in options if not each.help] == []


def test_the_help_lists_each_command_once_under_a_job():
    jobs = run("--help").stdout.decode().partition("Train and classify:")[2]
    listed = re.findall(r"^  ([a-z-]+)  ", jobs, re.MULTILINE)
    assert sorted(listed) == COMMANDS
    assert listed[:6] == ["train", "tune-k", "classify", "filter", "setup", "sort"]
    bare = run()
    assert bare.returncode == 64 and jobs in bare.stderr.decode()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("re", ["refit", "report", "review"]), ("learn --un", ["--undo"])],
)
def test_bash_completes_commands_and_options(typed, offered):
    script = f"""
        eval "$(_NBSPAM_COMPLETE=bash_source {NBSPAM})"
        COMP_WORDS=(nbspam {typed}) COMP_CWORD={len(typed.split())}
        _nbspam_completion {NBSPAM}
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered


def field_names(value):
    if isinstance(value, list):
        return set().union(*map(field_names, value))
    return set(value) | field_names([*value.values()]) if isinstance(value, dict) else set()


@pytest.mark.parametrize(
    "line",
    [
        ["classify"],
        ["explain"],
        ["tokenize"],
        ["forget"],
        ["learn", "--spam"],
        ["block", "a@b.test"],
        ["train", LABELLED, "-k", 1],
        ["tune-k", LABELLED, "-k", 1, "--test", 0.2],
        ["evaluate", "--ham"],
        *([name] for name in "audit info prune refit report status top".split()),
    ],
    ids=lambda line: line[0],
)
def test_every_json_field_is_in_the_reference(line, model):
    names = field_names(run_json(*line, "-m", model, stdin=SPAM))
    assert names
    assert [name for name in names if f"`{name}`" not in REFERENCE] == []


@pytest.mark.parametrize(
    ("folder", "role"),
    [("INBOX", "inbox"), ("INBOX.Papierkorb", "trash"), ("Bin/Old", "trash"), ("Work", "filed")],
)
def test_role(folder, role):
    assert run("role", folder).stdout == f"{role}\n".encode()
    assert run_json("role", folder) == [{"folder": folder, "role": role}]


def test_version_and_completion():
    assert run("--version").stdout.decode() == f"nbspam {nbspam.__version__}\n"
    asked = {
        "_NBSPAM_COMPLETE": "bash_complete",
        "COMP_WORDS": "nbspam train --ref",
        "COMP_CWORD": "2",
    }
    assert run(env=asked).stdout == b"plain,--refine\n"


def test_from_training_to_a_verdict_with_the_default_model(tmp_path):
    done = run("train", "--ham", LABELLED / "ham", "--label", f"Spam={LABELLED / 'spam'}")
    assert b"52 ham, 48 spam" in done.stdout
    assert b"Too little mail" in done.stderr
    path = tmp_path / "xdg" / "nbspam" / "model.joblib"
    (info,) = run_json("info", env={"NBSPAM_MODEL": str(path)})
    assert (info["messages"], info["ready"]) == ({"ham": 52, "spam": 48}, True)
    done = run("classify", SAMPLE / "new" / "prize.eml", "-", stdin=HAM)
    assert [line.split()[0] for line in done.stdout.splitlines()] == [b"verdict", b"spam", b"ham"]
    assert done.stderr == b""


def test_stdin_is_one_message_unless_it_is_called_a_mailbox(sample_model):
    box = ENVELOPE + SPAM + b"\n" + ENVELOPE + HAM
    (one,) = run_json("classify", "-m", sample_model, stdin=box)
    assert list(one) == [
        "source",
        "verdict",
        "score",
        "label",
        "log_odds",
        "posteriors",
        "entry",
        "from",
        "subject",
    ]
    assert b"add --mbox" in run("classify", "-m", sample_model, stdin=box).stderr
    assert run("classify", "-m", sample_model, stdin=ENVELOPE + SPAM).stderr == b""
    two = run_json("classify", "--mbox", "-m", sample_model, stdin=box)
    assert [(each["source"], each["verdict"]) for each in two] == [("-:1", "spam"), ("-:2", "ham")]


@pytest.mark.parametrize(("raw", "code"), [(SPAM, 0), (HAM, 1), (b"", 2)])
def test_exit_code(raw, code, sample_model):
    assert run("classify", "--exit-code", "-m", sample_model, stdin=raw).returncode == code


def test_cutoffs_are_saved_and_can_be_overridden(model):
    run_json("train", LABELLED, "-m", model, "--spam-cutoff", 1, "--ham-cutoff", 0)
    assert run_json("classify", "-m", model, stdin=HAM)[0]["verdict"] == "unsure"
    assert run_json("classify", "-m", model, "--ham-cutoff", 0.5, stdin=HAM)[0]["verdict"] == "ham"


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["clasify"], 64, "clasify"),
        (["classify", "--nope"], 64, "--nope"),
        (["classify", "--exit-code", SAMPLE / "new"], 64, "one message"),
        (["classify", "--ham-cutoff", 0.9, "--spam-cutoff", 0.1], 64, "at most"),
        (["classify", "gone.eml"], 66, "gone.eml"),
        (["explain", SAMPLE / "new"], 64, "one message"),
        (["train", LABELLED, "-k", "-1"], 64, "k cannot"),
        (["train", LABELLED, "-k", "nan"], 64, "k cannot"),
        (["train", "--spam", LABELLED / "spam"], 65, "two labels"),
        (["train", LABELLED, "--ham", "gone"], 66, "gone"),
        (["train", "--label", "work"], 64, "NAME=PATH"),
        (["tune-k", LABELLED, "-k", "1;2"], 64, "commas"),
        (["tune-k", LABELLED, "--validation", 0.6, "--test", 0.5], 64, "below 1"),
        (["tune-k", LABELLED, "--plot", "k.txt"], 64, ".png"),
        (["evaluate", "--label", f"work={SAMPLE / 'new'}"], 65, "'work'"),
        (["learn", "--spam", "-"], 65, "no messages"),
        (["learn", "--spam", SAMPLE / "new", "--ham", "gone"], 66, "gone"),
        (["learn", "--undo", "--spam", SAMPLE / "new"], 64, "name no mail"),
        (["learn", "--undo", "--users", ".", "--user", "kim"], 64, "use forget"),
        (["serve", "--listen", "nowhere"], 64, "HOST:PORT"),
        (["serve", "--listen", "127.0.0.1:0", "--socket", "s"], 64, "give one"),
        (["serve", "--socket", "s", "--socket-mode", "rw"], 64, "octal"),
        (["serve", "--socket-mode", "660"], 64, "--socket PATH"),
        (["tune-k", LABELLED, "--metric", "luck"], 64, "log-loss"),
        (["allow", "--remove"], 64, "needs a rule"),
        (["allow", "--remove", "kim@example.org"], 64, "no rule for kim@example.org"),
    ],
)
def test_errors_are_one_line_and_leave_the_model_alone(arguments, code, words, model):
    before = model.read_bytes()
    assert_refused(run(*arguments, "-m", model), code, words)
    assert model.read_bytes() == before


@pytest.mark.parametrize("name", ["classify", "info", "forget", "prune", "serve"])
def test_a_missing_model(name):
    assert_refused(run(name), 66, "nbspam train")


def test_tune_k(tmp_path):
    options = ["-k", "0,0.01,1", "--test", 0.2, "--metric", "ranking_error"]
    rows = run_json("tune-k", LABELLED, *options, "--save", "--plot", tmp_path / "k.png")
    (best,) = [row for row in rows if row["best"]]
    assert [row["k"] for row in rows] == [0, 0.01, 1]
    assert best["ranking_error"] == min(row["ranking_error"] for row in rows)
    assert best["k"] == best["test"]["k"] == run_json("info")[0]["k"]
    assert (tmp_path / "k.png").read_bytes().startswith(b"\x89PNG")
    assert b"training error" in run("tune-k", LABELLED, *options).stdout


def test_tune_k_keeps_the_choices_of_the_model_that_it_replaces():
    run("train", LABELLED, "-k", 1, "--spam-cutoff", 0.9, check=True)
    for options, cutoff in [([], 0.9), (["--reset"], 0.995)]:
        run("tune-k", LABELLED, "-k", 0.1, "--save", *options, check=True)
        assert run_json("info")[0]["spam_cutoff"] == cutoff
    assert_refused(run("tune-k", LABELLED, "--reset"), 64, "--save")


def test_evaluate(sample_model, tmp_path):
    new = SAMPLE / "new"
    mail = ["--ham", new / "meeting.eml", new / "prize.eml", "--spam", LABELLED / "spam"]
    (found,) = run_json("evaluate", *mail, "-m", sample_model, "--plot", tmp_path / "e.svg")
    assert found["confusion"]["ham"] == {"ham": 1, "spam": 1, "unsure": 0}
    assert found["rates"]["ham_lost"]["rate"] == 0.5
    assert found["worst"][0]["source"] == str(new / "prize.eml")
    assert b"<svg" in (tmp_path / "e.svg").read_bytes()
    assert b"prize.eml" in run("evaluate", *mail, "-m", sample_model).stdout


def test_explain_adds_up(sample_model):
    (found,) = run_json("explain", "-m", sample_model, stdin=SPAM)
    total = sum(token["weight"] for token in found["tokens"]) + found["prior"] + found["absent"]
    assert total == pytest.approx(found["log_odds"])


def test_learn_from_nothing_then_prune_and_forget():
    assert run_json("learn", "--ham", "-", stdin=HAM) == [{"learned": 1, "moved": 0, "known": 0}]
    assert run_json("classify", stdin=HAM)[0]["verdict"] == "unsure"
    assert b"refit is due" in run("learn", LABELLED).stderr
    assert run_json("classify", stdin=SPAM)[0]["label"] == "spam"
    assert run_json("prune", "--max-tokens", 100)[0]["tokens"] == 100
    assert run_json("forget", SAMPLE / "new") == [{"forgotten": 1, "unknown": 3}]


def test_a_files_name_cannot_drive_the_terminal(sample_model, tmp_path):
    (tmp_path / "box").mkdir()
    (tmp_path / "box" / os.fsdecode(b"a\x1b[2J\n\xff")).write_bytes(b"Subject: \x1b[2J\n")
    for command in (["classify", "-m", sample_model], ["tokenize"]):
        done = run(*command, tmp_path / "box")
        assert b"a\\x1b[2J\\n" in done.stdout
        assert b"\x1b" not in done.stdout


def test_a_closed_pipe_ends_quietly(tmp_path):
    table = write_table(tmp_path / "a.csv", synthetic(6000))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([NBSPAM, "tokenize", "--json", table], **pipes) as process:
        for _ in range(100):
            process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    subprocess.run(
        [NBSPAM, "train", LABELLED], stdout=subprocess.DEVNULL, stderr=theirs, check=True
    )
    assert b"Reading mail" in os.read(ours, 4096)


ASKS_FOR_ALL_HELP = """
import sys
from nbspam.cli import app

for words in [[], *([command] for command in app.COMMANDS)]:
    assert app.run([*words, "--help"]) == 0
sys.exit(", ".join({"numpy", "scipy", "pandas"} & sys.modules.keys()) or 0)
"""


def test_help_imports_no_heavy_library():
    done = subprocess.run([sys.executable, "-c", ASKS_FOR_ALL_HELP], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("command", [["classify"], ["filter"], ["learn", "--spam", "-"]])
def test_one_message_imports_no_heavy_library(command, model):
    line = [sys.executable, "-X", "importtime", "-m", "nbspam", *command, "-m", model]
    report = subprocess.run(line, input=SPAM, capture_output=True, check=True).stderr.decode()
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "nbspam.tokenizer" in imported
    assert not imported & {"numpy", "pandas", "joblib", "scipy"}
