"""Made 2.0.tar.xz: what a user of release 2.0.0 (d020209) has on the day of an upgrade.

    python tests/upgrade/make_2_0.py PYTHON_OF_THAT_RELEASE

It is here to show what the archive holds. Never make it again with a later release. The archive is
laid out like that of make_1_2.py.
"""

import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

from make_1_2 import (
    COMMANDS,
    KILLED_AFTER_ONE_MOVE,
    PYTHON,
    SAMPLE,
    SETTINGS,
    deliver,
    move,
    nbspam,
    said,
    sort,
)

# Each part's sample, and its sender if that is not named after the part.
PARTS = {
    "settling": ("spam/009", None),  # moved by the last run that moved anything
    "rescued": ("spam/023", None),  # moved to Junk, and taken back to the inbox
    "undone": ("spam/001", None),  # moved to Junk, and put back by --undo
    "suspect": ("spam/033", None),  # among the suspects, and listed in a digest
    "deleted": ("spam/043", None),  # a suspect that was deleted unread
    "unjudged": ("spam/038", None),  # seen by a run with --learn-only
    "unjudged-too": ("spam/029", None),
    "blocked": ("ham/011", None),  # moved to Junk because of its sender
    "asked": ("ham/005", None),  # in the inbox, and taught as spam by its id since the last run
    "junked": ("ham/032", "bore"),  # judged, and then moved to Junk by the user
    "junked-too": ("ham/020", "bore"),
    "filed": ("ham/002", "bank"),
    "old-issue": ("ham/003", "paper"),  # unread in the inbox for months, so never fetched
    "old-issue-too": ("ham/004", "paper"),
    "judged-issue": ("ham/006", "paper"),  # unread in the inbox, and judged
    "junked-by-kim": ("ham/023", None),  # spam in kim's corrections
    "wanted-by-kim": ("spam/037", None),  # ham in kim's corrections
}


def message(part):
    """A sample again, from a new sender."""
    sample, sender = PARTS[part]
    raw = next(SAMPLE.glob(f"labelled/{sample}-*")).read_bytes()
    raw = re.sub(rb"(?m)^From:.*", b"From: <%s@people.test>" % (sender or part).encode(), raw)
    return re.sub(rb"(?m)^Message-ID:.*", b"Message-ID: <%s@people.test>" % part.encode(), raw)


def live_through(mail):
    """Leaves the working folder as at-rest/."""

    def arrive(*parts, days_ago=0):
        for part in parts:
            deliver(mail[part], part, days_ago=days_ago)

    Path("config.toml").write_text(SETTINGS)
    for folder in ("", ".Archive", ".Junk", ".Sent", ".Trash"):
        for box in ("cur", "new", "tmp"):
            Path("Maildir", folder, box).mkdir(parents=True)
    for label, box in [("ham", ".Archive/cur"), ("spam", ".Junk/cur")]:
        for path in sorted((SAMPLE / "labelled" / label).iterdir()):
            deliver(path.read_bytes(), path.stem, box, days_ago=20)
    letter = (
        b"From: sam@example.com\nTo: friend@people.test\nMessage-ID: <letter@example.com>\n\nHi"
    )
    deliver(letter, "letter", ".Sent/cur", days_ago=10)
    deliver(mail["filed"], "filed", ".Archive/cur", days_ago=20)
    arrive("old-issue", "old-issue-too", days_ago=90)
    arrive("judged-issue", days_ago=10)
    nbspam("block", "blocked@people.test", "--config", "config.toml")
    sort(ready=True, moved=0)

    arrive("undone")
    sort(moved=1)
    sort("--undo", restored=1)
    arrive("rescued", "junked", "junked-too", "blocked", "asked")
    sort(moved=2, blocked=1)
    arrive("suspect", "deleted")
    sort("--spam-cutoff", "1", "--digest", suspected=2, digested=2)
    move(mail["rescued"], "")
    move(mail["junked"], ".Junk")
    move(mail["junked-too"], ".Junk")
    move(mail["deleted"], ".Trash")
    arrive("settling")
    sort("--digest", rescued=1, learned_spam=3, moved=1)
    arrive("unjudged", "unjudged-too")
    sort("--learn-only", moved=0)
    labels = ["--spam", "../mail/junked-by-kim.eml", "--ham", "../mail/wanted-by-kim.eml"]
    nbspam("learn", *labels, "--users", "users", "--user", "kim", "-m", "model.joblib")
    [asked] = nbspam("review", "asked@people.test", "--config", "config.toml")
    nbspam("learn", "--spam", asked["id"], "-m", "model.joblib")


def main():
    archive_path = Path(__file__).resolve().with_name("2.0.tar.xz")
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="nbspam-") as top:
        os.chdir(top)
        os.environ |= {"HOME": top, "XDG_STATE_HOME": top, "XDG_CONFIG_HOME": top}
        os.environ["NBSPAM_NO_REFIT"] = "1"  # A refit in the background would race the copying.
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
