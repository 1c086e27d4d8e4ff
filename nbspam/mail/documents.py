"""The opening words and the links of attached SVG, DOCX, PDF and winmail.dat files."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress

from nbspam.mail import actions, charsets, decode, winmail
from nbspam.mail.budget import Budget, Spent
from nbspam.mail.html import unescaped
from nbspam.mail.message import Part, PartText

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


def read(parts: list[Part], has_few_words: bool) -> Iterator[PartText]:
    """The text of as many documents as one budget of work pays for."""
    budget = Budget()
    for part in parts[:MAX_DOCUMENTS]:
        # These two are slow to open, and add little to a message with words of its own.
        if part.document in ("pdf", "winmail") and not has_few_words:
            continue
        found = PartText()
        with suppress(Spent):
            budget.spend(_STEPS_A_DOCUMENT + len(part.data) // _BYTES_IN_A_STEP)
            data = decode.undo_transfer(part.data, part.encoding)
            if part.document == "svg":
                found = _svg(data, part.charset, budget)
            else:
                opener = {"docx": _docx, "pdf": _pdf, "winmail": winmail.read}[part.document]
                found = opener(data, budget)
        found = found._replace(text=" ".join(found.text.split())[:MAX_CHARACTERS])
        if any(found):
            yield found


def _markup(data: bytes, charset: str, budget: Budget) -> str:
    data = data[:_MAX_MARKUP_BYTES]
    budget.spend(len(data) // _MARKUP_BYTES_IN_A_STEP)
    return charsets.to_text(data, charset)


def _svg(data: bytes, charset: str, budget: Budget) -> PartText:
    source = _markup(_EMBEDDED_FILE.sub(b"", data), charset, budget)
    done, links = actions.of(source)
    drawn = _SVG_NOTES.sub("<", source)
    links += map(unescaped, _SVG_LINK.findall(drawn))
    return PartText(unescaped(_TAG.sub(" ", _SVG_INLINE.sub("", drawn))), links, actions=done)


def _docx(data: bytes, budget: Budget) -> PartText:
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
    return PartText(unescaped(text), list(map(unescaped, links)))


def _pdf(data: bytes, budget: Budget) -> PartText:
    if b"%PDF" not in data[:1024]:
        return PartText()
    from nbspam.mail import pdf

    return pdf.read(data, budget, MAX_CHARACTERS)
