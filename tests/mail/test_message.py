import base64
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbspam import tokenize
from nbspam.mail import decode, message
from tests.mail.strategies import MAIL
from tests.support import HAM, words

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_text("utf-8"))
TEXT = b"quarterly invoice attached please review before friday"
ENCODED = base64.b64encode(TEXT)
BASE64 = b"Content-Transfer-Encoding: base64\n\n"
MULTIPART = b"Content-Type: multipart/mixed; boundary=b\n\n"
HTML = b"Content-Type: text/html\n\n"


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", EXPECTED)
def test_each_case_reads_as_its_clean_text(name, newline):
    raw = (CASES / name).read_bytes().replace(b"\r\n", b"\n").replace(b"\n", newline)
    assert words(raw) == words(EXPECTED[name]) != set()


FAULTS = {
    "base64 in capitals and quotes": b'Content-Transfer-Encoding: "BASE64" (sic)\n\n' + ENCODED,
    "base64 without padding": BASE64 + base64.b64encode(TEXT + b" ").rstrip(b"="),
    "base64 with stray characters": BASE64 + ENCODED[:9] + b"!*" + ENCODED[9:],
    "base64 with spaces": BASE64 + ENCODED[:20] + b" " + ENCODED[20:],
    "base64 with empty lines": BASE64 + ENCODED[:20] + b"\n\n" + ENCODED[20:],
    "base64 then words": BASE64 + base64.b64encode(TEXT + b" ") + b" sent from my phone",
    "base64 then a rule": BASE64 + ENCODED + b"\n______________\nList help",
    "base64 then a link": BASE64 + ENCODED + b"\n\nhttp://lists.example.org/x",
    "base64 that is not": BASE64 + TEXT,
    "base64 that is not, after a lone word": BASE64 + TEXT.replace(b" ", b"\n", 1),
    "padded soft break": b"Content-Transfer-Encoding: Quoted-Printable\n\nquar= \n" + TEXT[4:],
    "unknown transfer encoding": b"Content-Transfer-Encoding: plain\n\n" + TEXT,
    "no closing boundary": MULTIPART + b"--b\n\n" + TEXT,
    "wrong boundary": MULTIPART + b"--other\n" + BASE64 + ENCODED + b"\n--other--",
    "preamble and epilogue": MULTIPART + b"unseen\n--b \n\n" + TEXT + b"\n--b--\nunseen",
    "boundary that extends another": MULTIPART
    + b"--b\nContent-Type: multipart/mixed; boundary=b2\n\n--b2\n\n%s\n--b2--\n--b--" % TEXT,
    "boundary in pieces": b'Content-Type: multipart/mixed; boundary*0="a";\n boundary*1=b\n'
    + b"\n--ab\n\n"
    + TEXT,
    "part without an empty line": MULTIPART + b"--b\nContent-Type: text/plain\n" + TEXT,
    "no empty line": b"Subject: note\n" + TEXT + b"\n",
    "broken content type": b"Content-Type: text\n\n" + TEXT,
    "attached message in base64": b"Content-Type: message/rfc822\n"
    + BASE64
    + base64.encodebytes(b"Subject: inner\r\n\r\n" + TEXT),
    "digest": b"Content-Type: multipart/digest; boundary=b\n\n--b\n\nSubject: inner\n\n" + TEXT,
    "utf-16": b"Content-Type: text/plain; charset=utf-16\n"
    + BASE64
    + base64.b64encode(TEXT.decode().encode("utf-16")),
    "flowed": b"Content-Type: text/plain; format=flowed; delsp=yes\n\nquar \n" + TEXT[4:],
    "carriage returns alone": b"Subject: note\r\r" + TEXT,
    "script and style": HTML + b"<style>p{x:y}</style><script>if(a<b)c()</script>" + TEXT,
    "table cells": HTML + b"<table><td>" + TEXT.replace(b" ", b"<td>"),
    "line breaks": HTML + TEXT.replace(b" ", b"<BR>"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_read_as_a_mail_program_shows_them(fault):
    assert words(FAULTS[fault]) - {"inner"} == words(TEXT.decode())


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("ISO-8859-1", "cp1252", "œuvre déjà"),
        ("us-ascii", "utf-8", "déjà vu"),
        ("'koi8-r'", "koi8-r", "скидка сегодня"),
        ("gb2312", "gb18030", "免费𠀀发票"),
        ("big5", "big5", "免費發票"),
        ("x-sjis", "cp932", "無料①登録"),
        ("iso-2022-kr", "iso2022_kr", "무료 대출"),
        ("hz-gb-2312", "hz", "免费发票"),
        ("tis-620", "cp874", "ฟรีวันนี้"),
        ("utf-7", "utf-7", "déjà vu"),
    ],
)
def test_charset_labels(label, codec, text):
    raw = f"Content-Type: text/plain; charset={label}\n\n".encode() + text.encode(codec)
    assert words(raw) == words(text)


def test_html_may_name_its_own_charset():
    raw = HTML + '<meta charset="windows-1251">скидка'.encode("cp1251")
    assert words(raw) == {"скидка"}


@pytest.mark.parametrize(
    "subject",
    [
        b"=?utf-8?Q?caf=C3=A9_noir?=",
        b"=?UTF-8?b?Y2Fmww==?=\n =?utf-8?B?qSBub2ly?=",
        b"=?iso-8859-1*fr?q?caf=E9?= noir",
        b"caf\xe9 noir",
    ],
)
def test_subjects(subject):
    raw = b"Content-Type: text/plain; charset=latin1\nSubject: %s\n\n" % subject
    assert {"subject:café", "subject:noir"} <= set(tokenize(raw))


@pytest.mark.parametrize(
    "text",
    ["URGENT: claim your prize", "From now on\nwin big", "Hi\nTo: be or not", "Note: a\n\nb"],
)
def test_text_without_headers_is_all_body(text):
    assert tokenize(text.encode()) == tokenize(text)


def test_a_string_is_never_parsed_for_headers():
    assert words("Subject: claim\n\nprize") == {"subject", "claim", "prize"}


def test_copies_have_the_same_tokens():
    raw = HAM + b"\nFrom here on\n"
    copies = [
        raw.replace(b"\n", b"\r\n"),
        b"From a\xe9@example.org Mon Jan  5 10:00:00 2026\n" + raw.replace(b"\nFrom ", b"\n>From "),
        raw + b"\n",
    ]
    assert [tokenize(copy) for copy in copies] == [tokenize(raw)] * 3


def test_text_is_read_up_to_its_limit():
    filler = b" " * (message.MAX_TEXT_BYTES - 20)
    assert words(b"\nfirst" + filler + b"inside" + b" " * 20 + b"beyond") == {"first", "inside"}


def test_text_after_a_large_attachment_is_read():
    attachment = b"--b\nContent-Type: image/png\n" + BASE64 + b"AAAA\n" * 1_000_000
    assert words(MULTIPART + attachment + b"--b\n\nfound") == {"found"}


@given(MAIL | st.binary() | st.text())
def test_anything_gives_printable_tokens(raw):
    for token in tokenize(raw):
        assert token.isprintable()
        assert " " not in token


@given(MAIL)
def test_line_ends_never_matter(raw):
    raw = raw.replace(b"\r", b"")
    assert tokenize(raw.replace(b"\n", b"\r\n")) == tokenize(raw)


@given(st.text("AQz+=\n", max_size=30))
def test_clean_base64_decodes_as_it_would_line_by_line(text):
    quick, slow = (decode.undo_transfer(each.encode(), "base64") for each in (text, text + " "))
    assert slow in (quick, quick + b" ")  # what is not base64 stays as it is
