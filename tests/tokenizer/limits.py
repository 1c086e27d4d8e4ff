"""Messages that between them go past every limit of the reader and the tokenizers.

Their tokens are pinned by digest, so add messages freely and never change one.
"""

import base64

HTML = b"Content-Type: text/html\n\n"
MULTIPART = b"Content-Type: multipart/mixed; boundary=b\n\n"


def each(pattern, count):
    return b"".join(pattern.replace(b"#", b"%d" % number) for number in range(count))


def nested(depth):
    opening = b"Content-Type: multipart/mixed; boundary=b#x\n\n--b#x\n\nlevel#\n--b#x\n"
    return each(opening, depth) + b"\ndeepest"


LIMITS = {
    "word pairs": lambda: b"\n" + each(b"w# ", 100),
    "words": lambda: b"\n" + each(b"w# ", 50_100),
    "word length": lambda: b"\n" + b" ".join(b"x" * size for size in range(40, 60)),
    "links": lambda: b"\n" + each(b"http://h#.example.org/p# ", 250),
    "link length": lambda: b"\nhttp://" + each(b"h#.", 60) + b"org/" + each(b"p#/", 90),
    "path words": lambda: b"\nhttp://a.org/" + b"/".join(b"p" * size for size in range(15, 25)),
    "received fields": lambda: each(b"Received: from h#.example.org\n", 40) + b"\nbody",
    "received length": lambda: b"Received: from " + each(b"h#.org ", 200) + b"\n\nbody",
    "subject length": lambda: b"Subject: " + each(b"s# ", 400) + b"\n\nbody",
    "field length": lambda: b"To: " + each(b"t#@example.org, ", 100) + b"\n\nbody",
    "date length": lambda: b"Date: " + each(b"+#100 ", 12) + b"\n\nbody",
    "header bytes": lambda: b"To: a\n" + each(b"X-#: padding\n", 20_000) + b"Cc: late\n\nbody",
    "text bytes": lambda: b"\n" + each(b"w#" + b" " * 1000, 600),
    "message bytes": lambda: (
        MULTIPART + each(b"--b\nContent-Type: image/gif\n\n" + b"A" * 99_000 + b"\n--b\n\nw#\n", 90)
    ),
    "parts": lambda: MULTIPART + each(b"--b\n\nw#\n", 1100),
    "near boundaries": lambda: MULTIPART + each(b"--b\n\nw#\n" + b"--bb\n" * 100, 600),
    "depth": lambda: nested(40),
    "attached messages": lambda: each(b"Subject: s#\nContent-Type: message/rfc822\n\n", 40),
    "encoded attached message": lambda: (
        b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
        + base64.encodebytes(b"Subject: inner\n\n" + each(b"w#" + b" " * 1000, 300))
    ),
    "parameters": lambda: b"Content-Type: image/gif" + each(b"; p#=1", 700) + b"; name=a.exe\n\n",
    "file ending": lambda: b"Content-Type: image/gif; name=a.abcdefghijklmnop\n\n",
    "tags": lambda: HTML + each(b"<p>w#", 8100),
    "linking tags": lambda: HTML + each(b'<b><a href="http://h#.org/">w#</a><img src=x#>', 300),
    "late charset": lambda: HTML + b" " * 2100 + b'<meta charset="koi8-r">\xd3\xcb\xc9',
    "undecoded bytes": lambda: (
        b"\n" + b" ".join(bytes([0xFC, 0x80 + n % 100, 0xFD, 0x80 + n // 100]) for n in range(5000))
    ),
    "accents": lambda: ("\ne" + "\u0301" * 600 + "-after cafe\u0301").encode(),
    "scripts": lambda: "\nStraße ｆｒｅｅ 免费发票 무료 ฟรี हिन्दी скидка Brand™ 12 345".encode(),
}
