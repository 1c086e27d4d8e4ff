import base64
import tracemalloc

import pytest

from nbspam import tokenize
from nbspam.mail import message
from tests.support import SAMPLE, run_json, words


def part(media_type, content, options=""):
    content = content if isinstance(content, bytes) else content.encode()
    head = f"Content-Type: {media_type}{options}\nContent-Transfer-Encoding: base64\n\n"
    return head.encode() + base64.encodebytes(content)


def multipart(kind, *parts):
    delimiter = b"\n--" + kind.encode()
    head = f"Content-Type: multipart/{kind}; boundary={kind}\n".encode()
    return head + b"".join(delimiter + b"\n" + each for each in parts) + delimiter + b"--\n"


PAGE = part("text/html", "<p>seen")
PLAIN = part("text/plain", "seen")
DECOY = part("text/plain", "garden minutes http://club.example.org/ 12!")
INVITATION = (
    "BEGIN:VCALENDAR\r\nPRODID:no\r\nBEGIN:VEVENT\r\nUID:no\r\nSUMMARY;LANGUAGE=en:caf\udcc3\r\n"
    ' \udca9\r\nDESCRIPTION;ALTREP="cid:no":one\\ntwo\\, three\r\nlocation:hall\r\n'
    'ORGANIZER;CN="Dana":mailto:no@example.org\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n'
).encode(errors="surrogateescape")
INVITATION_WORDS = {"café", "one", "two", "three", "hall", "dana"}

ALTERNATIVES = {
    "plain first": [DECOY, PAGE],
    "plain last": [PAGE, DECOY],
    "two pages": [part("text/html", "<style>p{a:b}</style><p>garden"), PAGE],
    "two plain": [DECOY, PLAIN],
    "page with its images": [multipart("related", PAGE, part("image/png", "x")), DECOY],
    "unknown type": [PLAIN, part("text/x-other", "garden")],
    "named decoy": [PAGE, part("text/plain", "garden", "; name=a.txt")],
    "long decoy": [part("text/plain", "garden " * 100_000), PAGE],
}


@pytest.mark.parametrize("name", ALTERNATIVES)
def test_an_alternative_that_differs_is_read_after_the_one_that_is_shown(name):
    raw = multipart("mixed", multipart("alternative", *ALTERNATIVES[name]))
    assert {"pair:seen+garden", "alternative:differs"} <= set(tokenize(raw))


@pytest.mark.parametrize(
    "parts",
    [
        [part("text/plain", "seen <https://a.example.org/b>"), PAGE],
        [PLAIN, part("text/html", "")],
        [PLAIN, part("text/html", "<title>a</title><!-- b --><div>&nbsp;<br></div>")],
    ],
)
def test_honest_alternatives(parts):
    raw = multipart("alternative", *parts)
    assert words(raw) == {"seen"}
    assert "alternative:differs" not in tokenize(raw)


@pytest.mark.parametrize(
    ("media_type", "options"),
    [
        ("application/octet-stream", ""),
        ("application/octet-stream", '; name="Bill.HTM"'),
        ("application/x-unknown", "; name*=utf-8''bill.shtml"),
        ("application/xhtml+xml", ""),
        ("text/plain", "; name=bill.html"),
    ],
)
def test_a_page_under_another_type(media_type, options):
    assert words(part(media_type, "<html><p>seen", options)) == {"seen"}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "seen", {"seen"}),
        ("a.eml", "Subject: inner\r\n\r\nseen", {"inner", "seen"}),
        ("a.ics", INVITATION, INVITATION_WORDS),
        ("a.txt", "MZ\0\0 program", set()),
        ("a.bin", "some words", set()),
    ],
)
def test_files_under_a_generic_type(name, content, expected):
    assert words(part("application/octet-stream", content, f"; name={name}")) == expected


def test_an_invitation_is_read_beside_the_chosen_alternative():
    raw = multipart("alternative", PLAIN, PAGE, part("text/calendar", INVITATION))
    assert words(raw) == {"seen", *INVITATION_WORDS}


def test_a_delivery_report():
    returned = "From: Dana\r\nSubject: ***SPAM*** =?utf-8?q?caf=C3=A9?=\r\nX-Spam-Flag: YES\r\n"
    status = part("message/delivery-status", "Action: failed\n\nDiagnostic-Code: full")
    for kind in ("text/rfc822-headers", "message/rfc822"):
        raw = multipart("report", PLAIN, status, part(kind, returned))
        assert words(raw) == set("seen action failed diagnostic code full dana café".split())


@pytest.mark.parametrize("charset", ["iso-8859-1", "koi8-r", "utf-16", "gb2312"])
def test_raw_utf8_in_headers_whatever_the_charset_of_the_body(charset):
    raw = f"Subject: café =?utf-8?q?noir?=\nContent-Type: text/plain; charset={charset}\n\n"
    assert {"subject:café", "subject:noir"} <= set(tokenize(raw.encode()))


@pytest.mark.parametrize(
    ("charset", "data", "text"),
    [
        ("euc-jp", b"\xad\xa1\xcc\xb5\xce\xc1\xfc\xe2\xb6\xb6", "①無料髙橋"),
        ("iso-2022-jp", b"\x1b$B-!L5NA\x1b(B", "①無料"),
        ("big5", b"\xa3\xe1\xa7K\xb6O\xf9\xd6\x9d\xef", "€免費碁嘅"),
        ("big5", b"\x81\xa1\xa7K\xb6O", "\ufffd免費"),
    ],
)
def test_charsets_as_browsers_read_them(charset, data, text):
    raw = part("text/plain", data, f"; charset={charset}")
    assert message.parse(raw).parts[0].text == text


CRASHED = {
    "odd UTF-16": part("text/plain", "seen ".encode("utf-16") + b"\n"),
    "half a UTF-16 pair": part("text/html", b"\xfe\xff" + "seen ".encode("utf-16-be") + b"\xd8\0"),
    "UTF-16 subject": b"Subject: =?utf-8?q?=FF=FEa?=\n\nseen",
    "ISO-2022-JP-2": part("text/plain", b"seen \x1b.J\x1bN!", "; charset=iso-2022-jp-2"),
}


@pytest.mark.parametrize("name", CRASHED)
def test_text_that_a_codec_refuses_is_read(name):
    assert "seen" in tokenize(CRASHED[name])


def test_such_text_does_not_end_a_batch(tmp_path):
    (tmp_path / "mail").mkdir()
    for name, raw in CRASHED.items():
        (tmp_path / "mail" / name).write_bytes(raw)
    run_json("train", SAMPLE / "labelled", "-m", tmp_path / "model")
    assert len(run_json("classify", "-m", tmp_path / "model", tmp_path / "mail")) == len(CRASHED)


def test_quoted_lines_take_little_more_memory_than_their_bytes():
    raw = b"Subject: a\n\n" + b">>From x\n" * 300_000
    tracemalloc.start()
    text = message.parse(raw).parts[0].text
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ">" not in text
    assert peak < 4 * len(raw)
