"""Made 1.1.tar.xz: what a user of release 1.1.0 (3e9df1c) has on the day of an upgrade.

    python tests/upgrade/make_1_1.py PYTHON_OF_THAT_RELEASE

It is here to show what the archive holds. Never make it again with a later release.

    mail/       each message that plays a part, under the part's name
    at-rest/    Maildir, model, journal and users' layers, between two runs of `sort`
    cut-off/    the same, after a run was killed between two of its moves
    made.json   where and when it was made, and what that release said of the mail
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

SAMPLE = Path(__file__).resolve().parents[2] / "data" / "sample" / "labelled"
PARTS = {
    "settled": "spam/001",  # moved to Junk, and since learned as spam
    "settling": "spam/009",  # moved by the last run that moved anything
    "settling-too": "spam/033",
    "rescued": "spam/023",  # moved to Junk, and taken back to the inbox
    "unjudged": "spam/038",  # seen by a run with --learn-only
    "unjudged-too": "spam/029",
    "trusted": "spam/019",  # from someone whom the user has written to
    "trusted-later": "spam/043",  # likewise, and not yet delivered
    "corrected": "spam/017",  # in Junk, and taught as ham by `learn`
    "read-settled": "ham/002",
    "read": "ham/020",  # in the inbox, and settling
    "unread": "ham/032",  # judged, and left in the inbox
    "forgotten": "ham/011",  # in Archive, and taken out by `forget`
    "junked-by-kim": "ham/023",  # in Archive, and spam in kim's layer
    "wanted-by-kim": "spam/037",  # in Junk, and ham in kim's layer
}
# These come again from a new sender, with the first in Junk, so that any scoring is sure of them.
SENT_AGAIN = ("settling", "unjudged", "trusted")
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
DAY = 86400
PYTHON = os.path.abspath(sys.argv[1])


def nbspam(*arguments):
    command = [PYTHON, "-m", "nbspam", *arguments, "--json"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


def sort(*options, **expected):
    summary = nbspam("sort", "Maildir", "-m", "model.joblib", *options)[-1]
    assert expected.items() <= summary.items(), summary


def deliver(raw, name, box="new", days_ago=0):
    flags = "" if box == "new" else ":2,S"
    path = Path("Maildir", box, f"{name}.example{flags}")
    path.write_bytes(raw)
    arrival = int(time.time()) - days_ago * DAY
    os.utime(path, (arrival, arrival))


def message(part):
    raw = next(SAMPLE.glob(f"{PARTS[part]}-*")).read_bytes()
    if part.startswith(SENT_AGAIN):
        raw = re.sub(rb"(?m)^(From|Message-ID):.*", rb"\1: <%s@offers.test>" % part.encode(), raw)
    return raw


def live_through(mail):
    """Leaves the working folder as at-rest/."""
    for folder in ("", ".Archive", ".Junk", ".Sent", ".Trash"):
        for box in ("cur", "new", "tmp"):
            Path("Maildir", folder, box).mkdir(parents=True)
    filed = ["corrected", "forgotten", "junked-by-kim", "wanted-by-kim"]
    later = [raw for part, raw in mail.items() if part not in filed]
    for label, box in [("ham", ".Archive/cur"), ("spam", ".Junk/cur")]:
        for path in sorted((SAMPLE / label).iterdir()):
            if path.read_bytes() not in later:
                deliver(path.read_bytes(), path.stem, box, days_ago=20)
    for part in ("trusted", "trusted-later"):
        letter = f"From: sam@example.com\nTo: {part}@offers.test\nSubject: Hello\n\nDo write.\n"
        deliver(letter.encode(), f"letter-{part}", ".Sent/cur", days_ago=10)
    sort(ready=True)

    for part in ("settled", "rescued"):
        deliver(mail[part], part)
    deliver(mail["read-settled"], "read-settled", "cur")
    sort(moved=2)
    [rescued] = [
        p for p in Path("Maildir/.Junk/new").iterdir() if p.read_bytes() == mail["rescued"]
    ]
    rescued.rename(Path("Maildir/new", rescued.name))
    sort("--settle", "0", rescued=1, learned_ham=2, learned_spam=1)

    nbspam("learn", "--ham", "../mail/corrected.eml", "-m", "model.joblib")
    nbspam("forget", "../mail/forgotten.eml", "-m", "model.joblib")
    for part in ("settling", "settling-too", "trusted", "unread"):
        deliver(mail[part], part)
    deliver(mail["read"], "read", "cur")
    sort(moved=2, trusted=1, learned=0)
    for part in ("unjudged", "unjudged-too"):
        deliver(mail[part], part)
    sort("--learn-only", moved=0, learned=0)

    # That release could teach a layer only over a model that had no journal beside it.
    alone = shutil.copy("model.joblib", "../alone.joblib")
    lessons = ["--spam", "../mail/junked-by-kim.eml", "--ham", "../mail/wanted-by-kim.eml"]
    nbspam("learn", *lessons, "--users", "users", "--user", "kim", "-m", alone)


def said(*options):
    found = nbspam("classify", "../mail", "-m", "model.joblib", *options)
    return {Path(result.pop("source")).stem: result for result in found}


def main():
    archive_path = Path(__file__).resolve().with_name("1.1.tar.xz")
    with tempfile.TemporaryDirectory(prefix="nbspam-") as top:
        os.chdir(top)
        mail = {part: message(part) for part in PARTS}
        os.mkdir("mail")
        for part, raw in mail.items():
            Path("mail", f"{part}.eml").write_bytes(raw)
        os.mkdir("cut-off")
        os.chdir("cut-off")
        live_through(mail)
        shutil.copytree(".", "../at-rest")
        made = {
            "maildir": os.path.realpath("Maildir"),
            "messages": nbspam("info", "-m", "model.joblib")[0]["messages"],
            "site": said(),
            "kim": said("--users", "users", "--user", "kim"),
        }
        command = [PYTHON, "-c", KILLED_AFTER_ONE_MOVE, "sort", "Maildir", "-m", "model.joblib"]
        assert subprocess.run(command).returncode == -9
        os.chdir(top)
        Path("made.json").write_text(json.dumps(made | {"time": time.time()}, indent=1))
        with tarfile.open(archive_path, "w:xz") as archive:
            for name in ("made.json", "mail", "at-rest", "cut-off"):
                archive.add(name)


if __name__ == "__main__":
    main()
