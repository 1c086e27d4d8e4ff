"""Text for a person to read: counts in words, and mail's text made harmless."""

from collections.abc import Mapping


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plural(count: int, noun: str) -> str:
    """A count with its noun, such as "1 message" or "1,034 messages"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def counted(counts: Mapping[str, int]) -> str:
    """Counts with their names, such as "12 ham, 1,034 spam"."""
    return ", ".join(f"{n:,} {label}" for label, n in counts.items())
