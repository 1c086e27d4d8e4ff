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
