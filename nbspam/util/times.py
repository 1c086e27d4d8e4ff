"""Durations in seconds, and the formats in which commands print times."""

import time
from datetime import datetime

HOUR = 3600
DAY = 24 * HOUR


def iso_time(seconds: float | None) -> str | None:
    """Format a Unix time as ISO 8601 in the local time zone. None stays None."""
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def local_time(seconds: float | None) -> str:
    """Format a Unix time as a local date and time, to the minute. None means now."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
