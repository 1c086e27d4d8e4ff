"""Times as the commands' JSON has them."""


def iso_time(seconds: float | None) -> str | None:
    """A time since 1970 in ISO 8601, in the local zone."""
    from datetime import datetime

    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
