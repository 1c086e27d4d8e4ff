"""Messages at and far beyond the parser's limits, for the tests and for timing."""

import base64
import io
import zipfile
import zlib

HTML = b"Content-Type: text/html\n\n"
MULTIPART = b"Content-Type: multipart/mixed; boundary=b\n\n"


def _each(template: bytes, times: int) -> bytes:
    return b"".join(template.replace(b"#", b"%x" % number) for number in range(times))


def attached(name: str, data: bytes, text: bytes = b"see file") -> bytes:
    """A message with a file whose type is left for its name to tell."""
    head = b"Content-Type: application/octet-stream; name=%s\n" % name.encode()
    file = head + b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(data)
    return MULTIPART + b"--b\n\n" + text + b"\n--b\n" + file


def docx(body: bytes, link: bytes = b"", method: int = zipfile.ZIP_DEFLATED) -> bytes:
    """The two members of a Word file that are read."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr(
            "word/document.xml", b"<w:document><w:body>%s</w:body></w:document>" % body
        )
        archive.writestr("word/_rels/document.xml.rels", b'<Relationship Target="%s"/>' % link)
    return file.getvalue()


def pdf(content: bytes, characters: bytes = b"") -> bytes:
    """A page that draws `content`, in a font F1 whose map to Unicode is `characters`."""
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/Contents 5 0 R/Resources<</Font<</F1 4 0 R>>>>>>",
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/ToUnicode 6 0 R>>",
        *(
            b"<</Length %d/Filter/FlateDecode>>stream\n%s\nendstream" % (len(data), data)
            for data in map(zlib.compress, (content, characters))
        ),
    ]
    file, table = b"%PDF-1.4\n", b"xref\n0 7\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, each)
    return file + table + b"trailer<</Size 7/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(file)


EXTREMES = {
    "50 MB": lambda: b"Subject: large\n\n" + _each(b"word# and more\n", 100_000) * 28,
    "10 MB line": lambda: b"Subject: " + b"a" * 10_000_000 + b"\n\n" + b"b" * 10_000_000,
    "1,100 nested parts": lambda: _each(
        b"Content-Type: multipart/mixed; boundary=b#x\n\n--b#x\n", 1100
    ),
    "1,100 nested messages": lambda: b"Content-Type: message/rfc822\n\n" * 1100 + b"text",
    "100,000 parts": lambda: MULTIPART + _each(b"--b\n" + HTML + b"<p>word#\n", 100_000),
    "100,000 headers": lambda: _each(b"Received: from host#.example.org\n", 100_000) + b"\ntext",
    "nested HTML": lambda: HTML + b"<div>" * 200_000 + b"text",
    "HTML attributes": lambda: HTML + b"<p" + _each(b" a#", 100_000) + b">text",
    "HTML formatting": lambda: HTML + b"<p>" + _each(b"<b a=#>", 4000) + b"<p>x" * 4000,
    "near boundaries": lambda: MULTIPART + b"--bx\n" * 2_000_000,
    "encoded words": lambda: b"Subject: " + b"=?utf-8?q?a?= =?big5?b?YQ?=" * 100_000,
    "endless accents": lambda: ("a" + "\u0301\u0323" * 200_000).encode(),
    "every character": lambda: "".join(map(chr, range(0xE000, 0x40000))).encode(),
    "quoted lines": lambda: b">From \n" * 2_000_000,
    "base64 lines": lambda: b"Content-Transfer-Encoding: base64\n\n" + b"A=\n" * 1_000_000,
}

MAX_BYTES = 1_000_000
_FILE_BYTES = MAX_BYTES * 7 // 10  # before base64
_ALTERNATIVE = b"Content-Type: multipart/alternative; boundary=b\n\n--b\n"
_RICH_TEXT = b"\x78\x9f\x3e\x22\x02\x01\x09\x10\x01\0\0\0" + b"\xff" * 12 + b"LZFu\0\0\0\0"
WRAPPINGS = {
    "message": lambda text: text,
    "parts": lambda text: MULTIPART + text,
    "page": lambda text: HTML + text,
    "sheet": lambda text: HTML + b"<style>" + text + b"</style>" + b"<div><p class=c1>x" * 1500,
    "two pages": lambda text: _ALTERNATIVE + b"\n--b\n".join([HTML + text[: MAX_BYTES // 2]] * 2),
    "attached page": lambda text: attached("a.html", text[:_FILE_BYTES]),
    "svg": lambda text: attached("a.svg", text[:_FILE_BYTES]),
    "docx": lambda text: attached("a.docx", docx(text)),
    "rich text": lambda text: attached("winmail.dat", _RICH_TEXT + text[:_FILE_BYTES]),
    "pdf": lambda text: attached("a.pdf", pdf(text)),
    "pdf font": lambda text: attached("a.pdf", pdf(b"BT /F1 9 Tf (a) Tj ET", text)),
}
# A wrapping, and fragments with their counts. `#` is a number, and `¤` a character, new each time.
Recipe = tuple[str, tuple[tuple[str, int], ...]]


def made(recipe: Recipe) -> bytes:
    """The message, cut to `MAX_BYTES`."""
    wrapping, pieces = recipe
    text = io.BytesIO()
    for fragment, count in pieces:
        for number in range(min(count, (MAX_BYTES - text.tell()) // len(fragment))):
            each = fragment.replace("#", f"{number:x}").replace("¤", chr(0x20000 + number))
            text.write(each.encode(errors="surrogateescape"))
    return WRAPPINGS[wrapping](text.getvalue())[:MAX_BYTES]


# Each of these is, or was, slow.
FOUND: dict[str, Recipe] = {
    "every character, hidden": ("two pages", (("<p hidden>", 1), ("¤ ", 100_000))),
    "PDF operators": ("pdf", (("q ", 100_000),)),
    "PDF character ranges": (
        "pdf font",
        (("1 beginbfrange\n", 1), ("<0000> <ffff> <0000>\n", 300)),
    ),
    "PDF brackets": ("pdf", (("BT ", 1), ("<", 10_000), (" Tj", 1))),
    "PDF font of one long line": ("pdf font", (("endbfrange\n", 30_000),)),
    "open braces": ("sheet", (("{", 500_000),)),
    "attributes of the body": ("page", (("<body a# b# c# d# e# f# g# h# i# j# k# l#>", 7900),)),
    "a style for each paragraph": ("page", (("<p style=--v#:a;color:###;scale:#>w", 7900),)),
    "links in links": (
        "page",
        (('<a href="//h#.org/' + "?u=http://a.b/" * 7 + "%41a" * 950 + '">x', 200),),
    ),
    "tags inside values": (
        "page",
        (("<b a='", 3000), ('<i b="', 3000), ("x", 400_000), ("\"'>", 1)),
    ),
    "formatting copied": ("page", (("<p>", 1), ("<b a=#>", 30), ("<p>x", 2000))),
}
