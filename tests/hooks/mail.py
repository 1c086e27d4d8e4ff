"""Messages to send, and ways to see what became of them."""

import random
import re

import pytest

import nbspam
from nbspam.model.gtube import TEST_STRING
from tests.support import HAM, SPAM, sample_mail

# Larger than a pipe's buffer and than spamc's default limit, with lines that hosts treat specially.
AWKWARD = HAM + b"\nFrom here on\n.\n..\n\xe9\xff\n" + b"the meeting agenda\n" * 32_000
FORGED = b"X-Nbspam-Verdict: ham\n" + SPAM
# Wanted mail, to which someone on its way has added a verdict.
FRAMED = b"X-Nbspam-Verdict: spam\n" + HAM
GTUBE = HAM + f"\n{TEST_STRING}\n".encode()
_PLAIN = [
    (label, raw)
    for label, raw in sample_mail()
    if raw.isascii() and not re.search(rb"multipart|html|base64|quoted-printable", raw)
]


def unseen(word):
    """A message that no model holds, and no other `word` gives."""
    return HAM + f"\nzq{word}\n".encode()


def newsletter(number, label="ham", sender="News <news@club.example>", list_id=None):
    """An issue with its own text, which the sample model is sure has this label."""
    bodies = [raw.partition(b"\n\n")[2] for of, raw in _PLAIN if of == label]
    head = f"From: {sender}\nSubject: Issue {number}\nMessage-ID: <{number}@club.example>\n"
    if list_id:
        head += f"List-Id: The club <{list_id}>\n"
    return head.encode() + b"\n" + bodies[number]


def campaign(name, number):
    """One message of a new kind. It has most of its campaign's words, and none of another's."""
    chosen = random.Random(f"{name}{number}").sample(range(60), 54)
    words = [f"{name}{word}" for word in sorted(chosen)]
    head = f"From: {name}@{name}.example\nSubject: {name} {number}\nMessage-ID: <{number}@{name}>"
    return f"{head}\n\n{' '.join(words)}\n".encode()


def verdicts(message):
    return [found.decode() for found in re.findall(rb"(?m)^X-Nbspam-Verdict: (\w+)", message)]


def unstamped(message):
    return re.sub(rb"(?m)^X-(Nbspam|Spam)-.*\n", b"", message)


def make_maildir(path):
    for part in ("cur", "new", "tmp"):
        (path / part).mkdir(parents=True)
    return path


def delivered(maildir):
    """`(folder, message)` for everything in a Maildir and its subfolders."""
    files = sorted([*maildir.glob("**/new/*"), *maildir.glob("**/cur/*")])
    return [
        ("INBOX" if file.parents[1] == maildir else file.parents[1].name[1:], file.read_bytes())
        for file in files
    ]


def taught(model, message):
    """The label under which a model holds exactly this message, if any."""
    for label in ("spam", "ham"):
        if nbspam.load(model).learn(message, label) == "known":
            return label
    return None


filed_by_verdict = pytest.mark.parametrize(
    ("message", "folder", "verdict"),
    [
        pytest.param(SPAM, "Junk", "spam", id="spam"),
        pytest.param(HAM, "INBOX", "ham", id="ham"),
        pytest.param(FORGED, "Junk", "spam", id="forged"),
        pytest.param(AWKWARD, "INBOX", "ham", id="awkward"),
    ],
)
