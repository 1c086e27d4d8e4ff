"""Extract the opening words and the links of attached SVG, DOCX, PDF and winmail.dat files."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress

from nbspam.mail import actions, charsets, decode, winmail
from nbspam.mail.budget import Budget, BudgetSpent
from nbspam.mail.html import unescaped
from nbspam.mail.message import Part, PartText

MAX_DOCUMENTS = 10
# The limit for each document, so that a long report cannot outweigh the message itself.
MAX_CHARACTERS = 2000
_MAX_MARKUP_BYTES = 256 << 10
_STEPS_PER_DOCUMENT = 1000
_BYTES_PER_STEP = 50
_MARKUP_BYTES_PER_STEP = 5
_STEPS_PER_ZIP_ENTRY = 15

_EMBEDDED_FILE = re.compile(rb"data:image/[^\"'<>]++")
_SVG_UNDRAWN = re.compile(r"(?s)<(style|script|metadata|title|desc)\b[^<>]*+(?<!/)>.*?(?:</\1|\Z)")
_SVG_INLINE = re.compile(r"</?(?:tspan(?![^<>]*\sd?y=)|a|b|i|span)\b[^<>]*+>|<!\[CDATA\[|\]\]>")
_SVG_LINK = re.compile(r"""(?:href|src)\s*+=\s*+["']\s*+([^\s"'<>#][^\s"'<>]*+)""")
_DOCX_BODY_NAME = re.compile(r"word/document\d*\.xml")
_DOCX_GAP = re.compile(r"</(?:\w++:)?p>|<(?:\w++:)?(?:br|cr|tab)\b")
_DOCX_TEXT = re.compile(r"<(?:\w++:)?t(?:\s[^<>]*+)?>([^<]*+)")
_DOCX_FIELD = re.compile(r"HYPERLINK\s++(?:\"|&quot;)([^\s\"<]+?)(?=\"|&quot;|[\s<]|\Z)")
_DOCX_LINK = re.compile(r"""Target=["'](https?:[^"'<>]++)""")
_TAG = re.compile(r"<[^<>]*+>")


def read(parts: list[Part], has_few_words: bool) -> Iterator[PartText]:
    """Yield the text of each document in `parts`, until the message's budget of work is spent.

    PDF and winmail.dat files are slow to open, and add little to a message that has text of its
    own. They are therefore read only if the message `has_few_words`.
    """
    budget = Budget()
    for part in parts[:MAX_DOCUMENTS]:
        if part.document in ("pdf", "winmail") and not has_few_words:
            continue
        try:
            content = _read_document(part, budget)
        except BudgetSpent:
            continue
        text = " ".join(content.text.split())[:MAX_CHARACTERS]
        if text or content.links or content.actions:
            yield content._replace(text=text)


def _read_document(part: Part, budget: Budget) -> PartText:
    budget.spend(_STEPS_PER_DOCUMENT + len(part.data) // _BYTES_PER_STEP)
    data = decode.undo_transfer(part.data, part.encoding)
    if part.document == "svg":
        return _svg(data, part.charset, budget)
    if part.document == "docx":
        return _docx(data, budget)
    if part.document == "pdf":
        return _pdf(data, budget)
    return winmail.read(data, budget)


def _markup(data: bytes, charset: str, budget: Budget) -> str:
    data = data[:_MAX_MARKUP_BYTES]
    budget.spend(len(data) // _MARKUP_BYTES_PER_STEP)
    return charsets.to_text(data, charset)


def _svg(data: bytes, charset: str, budget: Budget) -> PartText:
    source = _markup(_EMBEDDED_FILE.sub(b"", data), charset, budget)
    page_actions, links = actions.detect(source)
    drawn = _SVG_UNDRAWN.sub("<", source)
    links += map(unescaped, _SVG_LINK.findall(drawn))
    text = unescaped(_TAG.sub(" ", _SVG_INLINE.sub("", drawn)))
    return PartText(text, links, actions=page_actions)


def _docx(data: bytes, budget: Budget) -> PartText:
    import zipfile  # Imported here to speed up a cold start.

    def read_member(name: str) -> str:
        # zipfile cannot limit the output of other compression methods, and Word never uses them.
        if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return ""
        with archive.open(name) as file:
            return _markup(file.read(_MAX_MARKUP_BYTES), "", budget)

    budget.spend(data.count(b"PK\1\2") * _STEPS_PER_ZIP_ENTRY)
    body = relations = ""
    # A damaged or encrypted file raises errors of many kinds. Keep what was read before that.
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
        name = min(name for name in archive.namelist() if _DOCX_BODY_NAME.fullmatch(name))
        body = read_member(name)
        relations = read_member(name.replace("/", "/_rels/") + ".rels")
    text = " ".join("".join(_DOCX_TEXT.findall(line)) for line in _DOCX_GAP.split(body))
    links = _DOCX_LINK.findall(relations) + _DOCX_FIELD.findall(body)
    return PartText(unescaped(text), [unescaped(link) for link in links])


def _pdf(data: bytes, budget: Budget) -> PartText:
    if b"%PDF" not in data[:1024]:
        return PartText()
    from nbspam.mail import pdf  # Imported here to speed up a cold start.

    return pdf.read(data, budget, MAX_CHARACTERS)
