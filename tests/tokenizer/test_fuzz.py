"""Mutate real and disguised mail, and feed it to the parsers that this project wrote.

Set NBSPAM_FUZZ_ROUNDS for a longer run.
"""

import encodings.aliases
import io
import os
import random
import re

import webencodings

from nbspam.mail import charsets, decode, mbox, splice
from nbspam.tokenizer import Tokenizer
from tests.mail import strategies, test_message, test_ordinary, test_page, test_shown
from tests.tokenizer import test_disguises, test_links, test_misread

ROUNDS = int(os.environ.get("NBSPAM_FUZZ_ROUNDS", 3000))
FILES = [*test_message.CASES.glob("*.eml"), *test_disguises.SAMPLES.glob("*.eml")]
FILES += [path for path in test_misread.SAMPLES.glob("*.eml") if path.stat().st_size < 5000]
FILES += test_ordinary.FILES.glob("*.eml")
SEEDS = [
    *(path.read_bytes() for path in sorted(FILES)),
    *test_message.FAULTS.values(),
    *test_shown.CRASHED.values(),
    test_shown.multipart("alternative", test_shown.DECOY, test_shown.PAGE),
    *(b"Content-Type: text/calendar\n\n" + test_shown.INVITATION,) * 5,
    *(test_page.HTML + page.encode() for page in test_page.HIDING + test_page.NOT_HIDING[:-1]),
    *map(test_links.linked, test_links.WRAPPED),
    *(url.encode() for url in test_links.WRAPPED),
]
PIECES = [
    *strategies.PIECES,
    *sorted({piece for seed in SEEDS for piece in re.findall(rb"[\w-]{1,20}[:(=]?|\W", seed)}),
    *(
        text.encode()
        for text in "а ο ı İ ß ² ٣ \u202e \u0336 🇫 。 ǅ ﷺ \x85 \u2028 \ufeff".split(" ")
    ),
    *(b"\xff\xfe", b"\xfe\xff", b"\xed\xa0\x80", b"&#xd800;", b"1e99", b"%00", b"%ff", b"xn--"),
    *(b"<svg>", b"<math>", b"<select>", b"<frameset>", b"<table>", b"<i></i>" * 300),
]


def mutated(draws):
    data = bytearray(draws.choice(SEEDS))
    for _ in range(draws.randint(1, 6)):
        at = draws.randint(0, len(data))
        other = draws.choice(SEEDS)
        data[at : at + draws.choice([0, 0, 1, 3, 20])] = draws.choice(
            [
                b"",
                draws.randbytes(2),
                draws.choice(PIECES),
                draws.choice(PIECES) * draws.choice([1, 2, 30]),
                other[draws.randint(0, len(other)) :][:60],
            ]
        )
    return bytes(data)


def test_any_message_gives_printable_tokens():
    draws = random.Random(0)
    for _ in range(ROUNDS):
        raw = mutated(draws)
        assert Tokenizer().features(raw).token_string().decode().isprintable(), raw


def test_splitting_and_splicing_alter_nothing():
    draws = random.Random(0)
    for _ in range(ROUNDS):
        raw = mutated(draws)
        for message in mbox.split(io.BytesIO(raw)):
            assert message.translate(None, b"\r\n") in raw.translate(None, b"\r\n"), raw
        before, _, after = splice.with_headers(raw, ["X-Nbspam-Verdict: ham"])
        assert bytes(before) + bytes(after) == raw


def test_any_bytes_decode_under_any_label():
    draws = random.Random(0)
    shifts = (
        b"\x1b$B \x1b$A \x1b$(D \x1b$)C \x1b.J \x1b.A \x1bN \x1b(I \x0e ~{ + \xff\xfe \x8f".split()
    )
    labels = sorted({*webencodings.LABELS, *encodings.aliases.aliases, *decode.MAIL_CODECS})
    for label in labels:
        for _ in range(ROUNDS // 100):
            data = b"".join(
                draws.choice(shifts) + draws.randbytes(draws.randint(0, 3)) for _ in "abc"
            )
            assert isinstance(decode.to_text(data, label) + charsets.to_text(data, label), str)
