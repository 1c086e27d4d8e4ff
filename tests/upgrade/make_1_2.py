"""Made 1.2.tar.xz: what a user of release 1.2.0 (da7b958) has on the day of an upgrade.

    python tests/upgrade/make_1_2.py PYTHON_OF_THAT_RELEASE

It is here to show what the archive holds. Never make it again with a later release.

    mail/       each message that plays a part, under the part's name
    at-rest/    Maildir, model, journal, settings and users' layers, between two runs of `sort`
    cut-off/    the same, after a run was killed between two of its moves
    made.json   where and when it was made, what that release said of the mail, and what each
                command printed as JSON
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

SAMPLE = Path(__file__).resolve().parents[2] / "data" / "sample"
PARTS = {
    "settling": "spam/009",  # moved by the last run that moved anything
    "rescued": "spam/023",  # moved to Junk, and taken back to the inbox
    "undone": "spam/001",  # moved to Junk, and put back by --undo
    "suspect": "spam/033",  # among the suspects
    "deleted": "spam/043",  # a suspect that was deleted unread
    "unjudged": "spam/038",  # seen by a run with --learn-only
    "unjudged-too": "spam/029",
    "junked": "ham/032",  # judged, and then moved to Junk by the user
    "misfiled": "ham/020",  # from someone whom the user has written to, and delivered to Junk
    "marked": "ham/002",  # delivered to the inbox, read and with the keyword Junk
    "blocked": "ham/011",  # moved to Junk because of its sender
    "asked": "ham/005",  # in the inbox, and taught as spam by its id since the last run
    "junked-by-kim": "ham/023",  # spam in kim's layer
    "wanted-by-kim": "spam/037",  # ham in kim's layer
}
KILLED_AFTER_ONE_MOVE = """
import os, signal
from nbspam.cli import main

def rename(source, target, rename=os.rename):
    rename(source, target)
    if ".Junk" in target:
        os.kill(os.getpid(), signal.SIGKILL)

os.rename = rename
main()
"""
SETTINGS = """# My mail
suspects = "Suspects"
model = "model.joblib"

[accounts.home]
address = "Maildir"
ignore = ["Lists/*"]
trust = ["@work.test"]
"""
# Run in this order, in a copy of at-rest/.
COMMANDS = [
    "info -m model.joblib",
    "classify ../mail/suspect.eml -m model.joblib",
    "explain ../mail/suspect.eml -m model.joblib",
    "tokenize ../mail/suspect.eml -m model.joblib",
    "top -m model.joblib",
    "report -m model.joblib",
    "audit -m model.joblib",
    "review --all --config config.toml",
    "block --config config.toml",
    "allow kim@example.org --config config.toml",
    "sort --config config.toml",
    "status --config config.toml",
    "learn --spam ../mail/suspect.eml -m model.joblib",
    "forget ../mail/suspect.eml -m model.joblib",
    "info -m model.joblib --users users --user kim",
    "refit -m model.joblib",
    "prune -m model.joblib",
    "train SAMPLE/labelled -m new.joblib",
    "evaluate SAMPLE/texts.csv -m new.joblib",
    "tune-k SAMPLE/texts.csv",
    "setup Maildir --yes --no-service --config new.toml -m other.joblib",
    "setup --remove maildir --config new.toml",
]
DAY = 86400
PYTHON = os.path.abspath(sys.argv[1])


def nbspam(*arguments):
    command = [PYTHON, "-m", "nbspam", *arguments, "--json"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


def sort(*options, **expected):
    summary = nbspam("sort", "--config", "config.toml", *options)[-1]
    assert expected.items() <= summary.items(), summary


def deliver(raw, name, box="new", days_ago=0, flags="S"):
    path = Path("Maildir", box, f"{name}.example" + f":2,{flags}" * box.endswith("cur"))
    path.write_bytes(raw)
    arrival = int(time.time()) - days_ago * DAY
    os.utime(path, (arrival, arrival))


def move(raw, folder):
    [path] = [path for path in Path("Maildir").glob("**/new/*") if path.read_bytes() == raw]
    path.rename(Path("Maildir", folder, "new", path.name))


def message(part):
    """A sample again, from a new sender. The first is filed, so that any scoring is sure of it."""
    raw = next(SAMPLE.glob(f"labelled/{PARTS[part]}-*")).read_bytes()
    return re.sub(rb"(?m)^(From|Message-ID):.*", rb"\1: <%s@people.test>" % part.encode(), raw)


def live_through(mail):
    """Leaves the working folder as at-rest/."""

    def arrive(*parts):
        for part in parts:
            deliver(mail[part], part)

    Path("config.toml").write_text(SETTINGS)
    for folder in ("", ".Archive", ".Junk", ".Sent", ".Trash"):
        for box in ("cur", "new", "tmp"):
            Path("Maildir", folder, box).mkdir(parents=True)
    for label, box in [("ham", ".Archive/cur"), ("spam", ".Junk/cur")]:
        for path in sorted((SAMPLE / "labelled" / label).iterdir()):
            deliver(path.read_bytes(), path.stem, box, days_ago=20)
    letter = b"From: sam@example.com\nTo: misfiled@people.test\nSubject: Hello\n\nDo write.\n"
    deliver(letter, "letter", ".Sent/cur", days_ago=10)
    nbspam("block", "blocked@people.test", "--config", "config.toml")
    sort(ready=True)

    arrive("undone")
    sort(moved=1)
    sort("--undo", restored=1)
    arrive("rescued", "junked", "blocked", "asked")
    sort(moved=2, blocked=1)
    arrive("suspect", "deleted")
    sort("--spam-cutoff", "1", suspected=2)
    move(mail["rescued"], "")
    move(mail["junked"], ".Junk")
    move(mail["deleted"], ".Trash")
    deliver(mail["misfiled"], "misfiled", ".Junk/new")
    Path("Maildir/dovecot-keywords").write_text("0 Junk\n")
    deliver(mail["marked"], "marked", "cur", flags="Sa")
    arrive("settling")
    sort("--spam-cutoff", "1", "--learn-only", rescued=1, learned_spam=4)
    [suspect] = Path("Maildir/.Suspects/new").iterdir()
    suspect.rename(suspect.parents[1] / "cur" / f"{suspect.name}:2,S")
    sort(moved=1)
    arrive("unjudged", "unjudged-too")
    sort("--learn-only", moved=0)
    lessons = ["--spam", "../mail/junked-by-kim.eml", "--ham", "../mail/wanted-by-kim.eml"]
    nbspam("learn", *lessons, "--users", "users", "--user", "kim", "-m", "model.joblib")
    [asked] = nbspam("review", "asked@people.test", "--config", "config.toml")
    nbspam("learn", "--spam", asked["id"], "-m", "model.joblib")


def said(*options):
    found = nbspam("classify", "../mail", "-m", "model.joblib", *options)
    return {Path(result.pop("source")).stem: result for result in found}


def main():
    archive_path = Path(__file__).resolve().with_name("1.2.tar.xz")
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="nbspam-") as top:
        os.chdir(top)
        os.environ |= {"HOME": top, "XDG_STATE_HOME": top, "XDG_CONFIG_HOME": top}
        shutil.copytree(SAMPLE, "sample")
        mail = {part: message(part) for part in PARTS}
        os.mkdir("mail")
        for part, raw in mail.items():
            Path("mail", f"{part}.eml").write_bytes(raw)
        os.mkdir("home")
        os.chdir("home")
        live_through(mail)
        shutil.copytree(".", "../at-rest")
        made = {
            "maildir": os.path.realpath("Maildir"),
            "messages": nbspam("info", "-m", "model.joblib")[0]["messages"],
            "site": said(),
            "kim": said("--users", "users", "--user", "kim"),
        }
        command = [PYTHON, "-c", KILLED_AFTER_ONE_MOVE, "sort", "--config", "config.toml"]
        assert subprocess.run(command).returncode == -9
        os.chdir(top)
        os.rename("home", "cut-off")
        os.chdir(shutil.copytree("at-rest", "home"))
        made["printed"] = {
            line: nbspam(*line.replace("SAMPLE", "../sample").split()) for line in COMMANDS
        }
        os.chdir(top)
        text = json.dumps(made | {"time": time.time()}, indent=1)
        Path("made.json").write_text(text.replace(PYTHON, "python"))
        with tarfile.open(archive_path, "w:xz") as archive:
            for name in ("made.json", "mail", "at-rest", "cut-off"):
                archive.add(name)


if __name__ == "__main__":
    main()
