"""Messages at and far beyond the parser's limits, for the tests and for timing."""

HTML = b"Content-Type: text/html\n\n"
MULTIPART = b"Content-Type: multipart/mixed; boundary=b\n\n"


def _each(template: bytes, times: int) -> bytes:
    return b"".join(template.replace(b"#", b"%x" % number) for number in range(times))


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
