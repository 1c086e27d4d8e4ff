"""Mail as some programs, providers and languages have it gives the words of the plain message."""

import struct
from pathlib import Path

import pytest
from compressed_rtf import compress

from benchmarks.extremes import attached
from nbspam.mail import smime
from nbspam.mail.identity import identity_of
from tests.support import run_json, words

FILES = Path(__file__).with_name("ordinary")


def body_and_subject(*arguments, stdin=b""):
    [found] = run_json("tokenize", *arguments, stdin=stdin)
    return {token for token in found["tokens"] if ":" not in token or token.startswith("subject:")}


@pytest.mark.parametrize("plain", sorted(FILES.glob("*.plain.eml")), ids=lambda path: path.name)
def test_each_file_has_the_words_of_its_plain_form(plain):
    expected = body_and_subject(plain)
    assert body_and_subject(str(plain).replace(".plain", "")) == expected
    assert len(expected) > 2


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("x-windows-949", "cp949", "무료 대출"),
        ("EUC_KR", "euc_kr", "무료 대출"),
        ("MS936", "gbk", "免费发票"),
        ("EUC_CN", "gbk", "免费发票"),
        ("MS950", "big5", "免費發票"),
        ("EUC_JP", "euc_jp", "無料登録"),
        ("ISO2022JP", "iso2022_jp", "無料登録"),
        ("MS874", "cp874", "ฟรีวันนี้"),
        ("8859_1", "latin-1", "déjà"),
        ("ISO8859_5", "iso8859_5", "скидка"),
        ("MacRoman", "mac_roman", "déjà"),
    ],
)
def test_javas_names_for_charsets(label, codec, text):
    raw = f"Content-Type: text/plain; charset={label}\n\n".encode() + text.encode(codec)
    assert body_and_subject(stdin=raw) == words(text)


def test_a_subject_that_can_now_be_read_keeps_its_identity_of_release_1_2():
    assert (
        identity_of(b"Subject: =?MS949?B?uau34Q==?=\n\nhello").hex()
        == "118dae6da5f9a6825e932b3b21726ce5"
    )


@pytest.mark.parametrize(
    ("marked", "plain"), [("שָׁלוֹם עוֹלָם", "שלום עולם"), ("اِرْبَحْ جَائِزَةً", "اربح جائزة")]
)
def test_vowel_marks_make_no_other_word(marked, plain):
    assert body_and_subject("--text", marked) == set(plain.split())


@pytest.mark.parametrize(
    "tag",
    "*** WEB.DE Spamverdacht ***|[SPAM-Verdacht]|[Courrier indésirable]|[Posible SPAM]|[СПАМ]|"
    "【迷惑メール】|[垃圾邮件]|[스팸]|Spamverdacht:".split("|"),
)
def test_a_providers_tag_in_another_language(tag):
    assert body_and_subject(stdin=f"Subject: {tag} note\n\n".encode()) == {"subject:note"}


def winmail(kind, number, value):
    """A file with one property, whose code page is 1251."""
    code_page = b"\x01\x07\x90\x06\0" + struct.pack("<III", 8, 1251, 0) + b"\0\0"
    properties = struct.pack("<IHHII", 1, kind, number, 1, len(value)) + value
    attribute = b"\x01\x03\x90\x06\0" + struct.pack("<I", len(properties)) + properties
    return b"\x78\x9f\x3e\x22\x01\0" + code_page + attribute + b"\0\0"


RTF = rb"{\rtf1\ansi\ansicpg1251{\fonttbl{\f0 Arial;}}{\*\note no}\b \'ef\'f0\u1080?\'e7\b0 \par}"


@pytest.mark.parametrize(
    "file",
    [
        winmail(0x1E, 0x1000, "приз\0".encode("cp1251")),
        winmail(0x1F, 0x1000, "приз\0".encode("utf-16-le")),
        winmail(0x102, 0x1013, "<p>приз".encode("cp1251")),
        winmail(0x102, 0x1009, compress(RTF)),
        winmail(0x102, 0x1009, compress(RTF, compressed=False)),
    ],
    ids=["text", "UTF-16", "HTML", "RTF", "RTF as it is"],
)
def test_each_form_of_body_in_winmail(file):
    assert words(attached("winmail.dat", file)) == {"see", "file", "приз"}
    for end in range(len(file)):
        assert {"see", "file"} <= words(attached("winmail.dat", file[:end]))


def test_compressed_rich_text_that_is_cut_off_gives_its_opening():
    packed = compress(b"{\\rtf1 prize " + b"word " * 20 + b"}")
    for end in range(len(packed) - 12, len(packed)):
        assert "prize" in words(attached("winmail.dat", winmail(0x102, 0x1009, packed[:end])))


def test_a_signed_message_that_was_written_as_a_stream_or_is_cut_off():
    kind = bytes.fromhex("06092a864886f70d0107")
    opening = (
        b"\x30\x80" + kind + b"\x02\xa0\x80\x30\x80\x02\x01\x01\x31\0\x30\x80" + kind + b"\x01"
    )
    file = opening + b"\xa0\x80\x24\x80\x04\x03pri\x04\x81\x02ze\0\0\0\0\x04\x02no"
    assert smime.signed_content(file) == b"prize"
    assert smime.signed_content(file[: file.index(b"ze") + 1]) == b"priz"
    assert smime.signed_content(file.replace(kind + b"\x02", kind + b"\x03")) == b""  # encrypted


def rich_text(source):
    packed = compress(rb"{\rtf1\ansi\ansicpg1252" + source + b"}")
    return attached("winmail.dat", winmail(0x102, 0x1009, packed))


@pytest.mark.parametrize(
    "source",
    [
        rb'{\field{\*\fldinst{HYPERLINK "https://pay.example.com/login"}}{\fldrslt prize}}',
        rb'{\field{\*\fldinst {\f1 HYPERLINK "https://pay.exa}{mple.com/login" \\o "tip"}}{prize}}',
        rb"{\field{\fldinst HYPERLINK https://pay.example.com/login}{\fldrslt prize}}",
        rb'\fromhtml1{\*\htmltag84 <a href="https://pay.example.com/login">}prize',
    ],
    ids=["field", "field in pieces", "field without quotes", "from HTML"],
)
def test_links_in_rich_text(source):
    [message] = run_json("tokenize", stdin=rich_text(source))
    assert {"url:pay.example.com", "path:login"} <= set(message["tokens"])
    assert words(rich_text(source)) == {"see", "file", "prize"}


FONTS = (
    rb"\deff1{\fonttbl{\f0\fswiss\fcharset0 Arial;}{\f1\fcharset204{\*\panose 02}Arial Cyr;}"
    rb"{\f2\fcharset128 MS Gothic;}{\f3\fcharset1 Other;}}"
)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (rb"\'ef\'f0\'e8\'e7 {\f0 caf\'e9} \'e4\'e0", "приз café да"),
        (rb"\f2 \'96\'b3\'97\'bf \plain \'e4\'e0", "無料 да"),
        (rb"\f2 \'95\\\'8e\'a6", "表示"),  # The second byte of the first character is a backslash.
        (rb"\f3 caf\'e9", "café"),
        (rb"\uc2\u28961\'96\'b3\u26009\'97\'bf \uc0\u1076\'e0", "無料 да"),
    ],
)
def test_rich_text_is_decoded_in_the_charset_of_its_font(source, expected):
    assert words(rich_text(FONTS + source)) == {"see", "file", *expected.split()}
