"""Extract the text that a mail program shows of a calendar invitation (RFC 5545)."""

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
    """Join a calendar's folded lines. Do this before decoding, as a fold may split a character."""
    return _FOLD.sub(b"", data)


def shown(calendar: str) -> tuple[str, str]:
    """Return the visible text of an unfolded calendar, and its HTML description or ""."""
    lines, pages = [], []
    for name, parameters, escaped in _PROPERTY.findall(calendar):
        value = _ESCAPED.sub(lambda escape: "\n" if escape[1] in "nN" else escape[1], escaped)
        if name.lower() == "organizer":
            lines += [person.strip('"') for person in _COMMON_NAME.findall(parameters)]
        elif name.lower() == "x-alt-desc":
            pages.append(value)
        else:
            lines.append(value)
    return "\n".join(lines), "\n".join(pages)
