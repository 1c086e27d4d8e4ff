"""Format counts and untrusted text for a person to read."""

from collections.abc import Mapping


def printable(text: str) -> str:
    r"""Escape unprintable characters, so that text from mail cannot control a terminal.

    >>> print(printable("two\nlines"))
    two\nlines
    """
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 message" or "1,034 messages"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def counted(counts: Mapping[str, int]) -> str:
    """Return counts with their names, such as "12 ham, 1,034 spam"."""
    return ", ".join(f"{n:,} {label}" for label, n in counts.items())
