"""What a mail program shows of an invitation (RFC 5545)."""

import re

_FOLD = re.compile(rb"\r?\n[ \t]")
_PROPERTY = re.compile(
    r"""^(summary|description|location|comment|url|organizer|x-alt-desc)
        ((?>;(?:[^":\n]+|"[^"\n]*")*)?):(.*)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_COMMON_NAME = re.compile(r';cn=("[^"]*|[^;]*)', re.IGNORECASE)
_ESCAPED = re.compile(r"\\(.)")


def unfolded(data: bytes) -> bytes:
    """A calendar with whole lines. A fold may cut a character in two, so decode it afterwards."""
    return _FOLD.sub(b"", data)


def shown(calendar: str) -> tuple[str, str]:
    """The text of an unfolded calendar, and the HTML form of its description if it has one."""
    lines, pages = [], []
    for name, parameters, escaped in _PROPERTY.findall(calendar):
        value = _ESCAPED.sub(lambda found: "\n" if found[1] in "nN" else found[1], escaped)
        if name.lower() == "organizer":
            lines += [person.strip('"') for person in _COMMON_NAME.findall(parameters)]
        elif name.lower() == "x-alt-desc":
            pages.append(value)
        else:
            lines.append(value)
    return "\n".join(lines), "\n".join(pages)
