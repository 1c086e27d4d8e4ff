"""Attached pages, pictures and documents."""

import base64
import io
import itertools
import sys
import time
import zipfile
from urllib.parse import quote

import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.extremes import HTML, MULTIPART, attached, docx, pdf
from nbspam import tokenize
from tests.support import words

LINK = "https://prize.example.com/win"
HOST = "url:prize.example.com"
REFRESH = f"<meta http-equiv=refresh content=0;{LINK} >"
COVER = {"see", "file"}


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


def drawn(kind, **settings):
    """A file from a real program, with fonts of its own."""
    figure = Figure()
    figure.text(0.1, 0.5, "Claim your prize", url=LINK)
    file = io.BytesIO()
    with rc_context(settings):
        figure.savefig(file, format=kind)
    return file.getvalue()


@pytest.mark.parametrize(
    "page",
    [
        f"<META content='0; URL={LINK}' HTTP-EQUIV=Refresh>Loading",
        f"""<meta http-equiv="refresh" content="1;url='{LINK}'">""",
        f"<script>window.location = '{LINK}'</script>",
        f"<script>var u = `{LINK}`; setTimeout(() => top.location.replace(u), 9)</script>",
        "<script>self['location']['href'] = 'htt' + 'ps:\\/\\/prize.exa' + 'mple.com'</script>",
        f"<script>location.assign(atob('{in_base64(LINK)}'))</script>",
        f"<script>eval(atob('{in_base64(f'location={LINK!r}')}'))</script>",
        f"<script>document.write(unescape('{quote(REFRESH)}'))",
        f"<body onload='location.href=&quot;{LINK}&quot;'>",
    ],
)
def test_a_page_that_redirects(page):
    assert {HOST, "page:redirects"} <= set(tokenize(attached("a.html", page.encode())))


def test_a_page_that_asks_for_a_password():
    form = f"<form action='{LINK}'><input name=p type=%s></form>".encode()
    assert {HOST, "page:password"} <= set(tokenize(attached("a.htm", form % b'"Password"')))
    assert not {HOST, "page:password"} & set(tokenize(attached("a.htm", form % b"text")))


def test_an_attached_page_needs_no_file_name():
    form = f"Sign in<form action='{LINK}'><input type=password></form>".encode()
    raw = MULTIPART + b"--b\n\nsee file\n--b\nContent-Disposition: attachment\n" + HTML + form
    assert {HOST, "page:password"} <= set(tokenize(raw))


def test_scripts_that_lead_nowhere_or_never_run_say_nothing():
    idle = f"<script>if (location == '{LINK}') count()</script>".encode()
    inline = f"Content-Type: text/html\n\nNews<script>location = '{LINK}'</script>".encode()
    for raw in (attached("a.html", idle), inline):
        assert not {HOST, "page:redirects"} & set(tokenize(raw))


WORD = docx(
    b'<w:p><w:r><w:t>Cla</w:t></w:r><w:r><w:t xml:space="preserve">im </w:t></w:r></w:p>'
    b"<w:p><w:r><w:t>your</w:t><w:tab/><w:t>&#112;rize</w:t></w:r></w:p>",
    LINK.encode(),
)
FILES = {
    "a.svg": lambda: drawn("svg", **{"svg.fonttype": "none"}),
    "a.pdf": lambda: drawn("pdf"),
    "b.PDF": lambda: drawn("pdf", **{"pdf.fonttype": 42}),
    "nameless": lambda: drawn("pdf"),
    "a.docx": lambda: WORD,
}


@pytest.mark.parametrize("name", FILES)
def test_the_words_and_links_of_a_document(name):
    raw = attached(name, FILES[name]())
    assert words(raw) == COVER | {"claim", "your", "prize"}
    assert {token for token in tokenize(raw) if token.count(".") == 2} == {HOST}


def test_a_picture_that_redirects():
    picture = (
        f"<svg xmlns='http://www.w3.org/2000/svg'><script><![CDATA[location='{LINK}']]></script>"
    )
    raw = attached("a.svg", picture.encode())
    assert {HOST, "page:redirects"} <= set(tokenize(raw))
    assert words(raw) == COVER


def test_a_pdf_is_not_opened_for_a_message_that_says_enough():
    assert "prize" not in words(attached("a.pdf", drawn("pdf"), b"word " * 61))


def test_without_the_extra_a_pdf_says_nothing(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    assert words(attached("a.pdf", pdf(b"BT /F1 9 Tf (prize) Tj ET"))) == COVER


def test_a_pdf_is_read_no_further_than_the_budget():
    text = b"BT /F1 9 Tf (prize) Tj ET "
    assert "prize" in words(attached("a.pdf", pdf(b"0 0 m 9 9 l S " * 10_000 + text)))
    costly_font = b"1 beginbfchar\n" + b"<01> <0041>\n" * 30_000
    assert words(attached("a.pdf", pdf(text, costly_font))) == COVER


def test_a_pdf_reads_the_same_however_slow_the_machine(monkeypatch):
    raw = attached("a.pdf", drawn("pdf"), b"a slow machine")
    for clock in ("monotonic", "perf_counter", "process_time", "thread_time", "time"):
        monkeypatch.setattr(time, clock, itertools.count(step=100).__next__)
    assert "prize" in words(raw)


def test_a_pdf_whose_font_has_codes_of_its_own():
    font = b"3 beginbfchar\n<01> <0077>\n<02> <0069>\n<03> <006e>\nendbfchar"
    assert words(attached("a.pdf", pdf(b"BT /F1 9 Tf <010203> Tj ET", font))) == {*COVER, "win"}


def test_a_long_page_of_a_pdf_gives_its_opening():
    lines = b"".join(b"0 -9 Td (w%d) Tj\n" % number for number in range(5000))
    found = words(attached("a.pdf", pdf(b"BT /F1 9 Tf " + lines + b"ET")))
    assert "w100" in found
    assert "w4000" not in found


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.svg"])
def test_a_damaged_document_costs_no_other_token_and_prints_nothing(name, capsys):
    whole = FILES[name]()
    for data in (b"", whole[:100], whole[: len(whole) // 2], whole[:20] + whole[40:]):
        assert {*COVER, "attachment:" + name[2:]} <= set(tokenize(attached(name, data)))
    assert capsys.readouterr() == ("", "")


def test_compression_that_cannot_be_stopped_is_not_undone():
    assert words(attached("a.docx", docx(b"<w:t>prize</w:t>", method=zipfile.ZIP_BZIP2))) == COVER
