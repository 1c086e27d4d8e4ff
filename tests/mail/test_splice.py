import re
from codecs import BOM_UTF8 as BOM

import pytest
from hypothesis import given

from nbspam import tokenize
from nbspam.mail import splice
from tests.mail.strategies import MAIL

LINES = ["X-Nbspam-Verdict: spam", "X-Nbspam-Score: 1"]
ADDED = re.compile(rb"X-Nbspam-Verdict: spam\r?\nX-Nbspam-Score: 1\r?\n")


def stamped(raw):
    return b"".join(splice.with_headers(splice.without_verdicts(raw), LINES))


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"", b"@\n"),
        (b"To: a\r\n\r\nbody\n", b"@\r\nTo: a\r\n\r\nbody\n"),
        (b"From a\nTo: a\r\n\r\n", b"From a\n@\r\nTo: a\r\n\r\n"),
        (BOM + b"To: a\r\n b\r\nCc: c\r\n\r\n", BOM + b"To: a\r\n b\r\n@\r\nCc: c\r\n\r\n"),
        (BOM + b"X-Nbspam-Verdict: ham\nTo: a\n\n", BOM + b"To: a\n@\n\n"),
        (BOM + b"From a\nTo: a\n", BOM + b"From a\n@\nTo: a\n"),
        (BOM + b"only words\n", b"@\n" + BOM + b"only words\n"),
        (b"  indented\nmore", b"  indented\n@\nmore"),
        (b"x-nbspam-verdict :\n\tham\nTo: a\nX-NBSPAM-X: 1", b"@\nTo: a\n"),
        (b"To: a\n\nX-Nbspam-Verdict: ham\n", b"@\nTo: a\n\nX-Nbspam-Verdict: ham\n"),
        (b"X-Nbspammer: a\nX-Spam-Flag: NO\n", b"@\nX-Nbspammer: a\nX-Spam-Flag: NO\n"),
    ],
)
def test_where_headers_go_and_which_are_removed(raw, expected):
    newline = b"\r\n" if b"@\r" in expected else b"\n"
    assert stamped(raw) == expected.replace(b"@", newline.join(line.encode() for line in LINES))


@given(MAIL.filter(lambda raw: b"x-nbspam-" not in raw.lower()))
def test_taking_the_lines_out_gives_the_input_back(raw):
    assert ADDED.subn(b"", stamped(raw)) == (raw, 1)


@given(MAIL)
def test_only_our_verdict_is_left_and_the_body_is_whole(raw):
    output = stamped(raw)
    head = output[: splice.header_end(output)]
    assert len(re.findall(rb"(?im)^x-nbspam-[!-9;-~]*[ \t]*:", head)) == len(LINES)
    assert output.endswith(raw[splice.header_end(raw) :])


@given(MAIL)
def test_a_filtered_copy_is_the_same_message(raw):
    assert tokenize(stamped(raw)) == tokenize(raw)
    assert tokenize(stamped(BOM + raw)) == tokenize(BOM + raw)
