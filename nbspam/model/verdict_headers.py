"""Format a verdict as header fields. They are ASCII, and contain no text from the message."""

from nbspam.labels import HAM, SPAM, UNSURE
from nbspam.model.scoring import Result


def three_way(result: Result) -> str:
    """Return "spam", "unsure" or "ham" for delivery rules. Any other label counts as ham."""
    return result.verdict if result.verdict in (SPAM, UNSURE) else HAM


def header_lines(result: Result, spam_flag: bool) -> list[str]:
    """Return the header lines for a result, without line ends.

    With `spam_flag`, spam also gets SpamAssassin's `X-Spam-Flag: YES`.
    """
    verdict = three_way(result)
    lines = [f"X-Nbspam-Verdict: {verdict}", f"X-Nbspam-Score: {result.score or 0:.6f}"]
    if verdict != result.verdict:
        lines.append(f"X-Nbspam-Label: {_ascii(result.verdict)}")
    if result.entry:
        lines.append(f"X-Nbspam-Entry: {_ascii(result.entry)}")
    if spam_flag and verdict == SPAM:
        lines.append("X-Spam-Flag: YES")
    return lines


def _ascii(text: str) -> str:
    return text.encode("unicode_escape").decode()
