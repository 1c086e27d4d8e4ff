"""The opening words and the links of attached SVG, DOCX and PDF files."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from html import unescape

from nbspam.mail import charsets, decode
from nbspam.mail.budget import Budget, Spent
from nbspam.mail.message import Part
from nbspam.mail.views import View, Views

MAX_DOCUMENTS = 10
MAX_CHARACTERS = 2000  # of each; a long report must not drown the message that it came with
_MAX_MARKUP_BYTES = 256 << 10
_STEPS_A_DOCUMENT = 1000
_BYTES_IN_A_STEP = 50
_MARKUP_BYTES_IN_A_STEP = 5
_STEPS_A_ZIP_ENTRY = 15

_EMBEDDED_FILE = re.compile(rb"data:image/[^\"'<>]++")
_SVG_NOTES = re.compile(r"(?s)<(style|script|metadata|title|desc)\b[^<>]*+(?<!/)>.*?(?:</\1|\Z)")
_SVG_INLINE = re.compile(r"</?(?:tspan(?![^<>]*\sd?y=)|a|b|i|span)\b[^<>]*+>|<!\[CDATA\[|\]\]>")
_SVG_LINK = re.compile(r"""(?:href|src)\s*+=\s*+["']\s*+([^\s"'<>#][^\s"'<>]*+)""")
_DOCX_GAP = re.compile(r"</(?:\w++:)?p>|<(?:\w++:)?(?:br|cr|tab)\b")
_DOCX_TEXT = re.compile(r"<(?:\w++:)?t(?:\s[^<>]*+)?>([^<]*+)")
_DOCX_FIELD = re.compile(r"HYPERLINK\s++(?:\"|&quot;)([^\s\"<]+?)(?=\"|&quot;|[\s<]|\Z)")
_DOCX_LINK = re.compile(r"""Target=["'](https?:[^"'<>]++)""")
_TAG = re.compile(r"<[^<>]*+>")


def read(parts: list[Part], budget: Budget, with_pdf: bool) -> Iterator[Views]:
    """Not everyone opens an attachment, so none of this is sure to be seen."""
    for part in parts[:MAX_DOCUMENTS]:
        if part.document == "pdf" and not with_pdf:
            continue
        view, traits = View(), list[bytes]()
        with suppress(Spent):
            budget.spend(_STEPS_A_DOCUMENT + len(part.data) // _BYTES_IN_A_STEP)
            data = decode.undo_transfer(part.data, part.encoding)
            if part.document == "svg":
                view, traits = _svg(data, part.charset, budget)
            else:
                view = _docx(data, budget) if part.document == "docx" else _pdf(data, budget)
        view = View(" ".join(view.text.split())[:MAX_CHARACTERS], view.links)
        if view.text or view.links or traits:
            yield Views(View(), view, view, (), traits)


def _markup(data: bytes, charset: str, budget: Budget) -> str:
    data = data[:_MAX_MARKUP_BYTES]
    budget.spend(len(data) // _MARKUP_BYTES_IN_A_STEP)
    return charsets.to_text(data, charset)


def _svg(data: bytes, charset: str, budget: Budget) -> tuple[View, list[bytes]]:
    from nbspam.mail.page import actions

    source = _markup(_EMBEDDED_FILE.sub(b"", data), charset, budget)
    traits, links = actions.of(source)
    drawn = _SVG_NOTES.sub("<", source)
    links += map(unescape, _SVG_LINK.findall(drawn))
    return View(unescape(_TAG.sub(" ", _SVG_INLINE.sub("", drawn))), links), traits


def _docx(data: bytes, budget: Budget) -> View:
    import zipfile

    def member(name: str) -> str:
        # Other methods of compression cannot be stopped after so many bytes, and Word has none.
        if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return ""
        with archive.open(name) as file:
            return _markup(file.read(_MAX_MARKUP_BYTES), "", budget)

    budget.spend(data.count(b"PK\1\2") * _STEPS_A_ZIP_ENTRY)
    body = relations = ""
    # A damaged or locked file raises errors of many kinds. It then says nothing more.
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
        name = min(filter(re.compile(r"word/document\d*\.xml").fullmatch, archive.namelist()))
        body = member(name)
        relations = member(name.replace("/", "/_rels/") + ".rels")
    text = " ".join("".join(_DOCX_TEXT.findall(line)) for line in _DOCX_GAP.split(body))
    links = _DOCX_LINK.findall(relations) + _DOCX_FIELD.findall(body)
    return View(unescape(text), list(map(unescape, links)))


def _pdf(data: bytes, budget: Budget) -> View:
    if b"%PDF" not in data[:1024]:
        return View()
    from nbspam.mail import pdf

    return pdf.read(data, budget, MAX_CHARACTERS)
