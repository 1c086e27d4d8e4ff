"""Lengths of time in seconds, and moments as the commands show them."""

import time
from datetime import datetime

HOUR = 3600
DAY = 24 * HOUR


def iso_time(seconds: float | None) -> str | None:
    """A time since 1970 in ISO 8601, in the local zone."""
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def local_time(seconds: float | None) -> str:
    """A time since 1970, to the minute, for a person to read."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
