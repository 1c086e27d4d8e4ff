"""The name of a file in a Maildir: a key that stays, and flags that change."""

import re

# Where a file system forbids the colon, another character stands before the flags.
_NAME = re.compile("(.*?)(?:(:2,|[;!_\uf022\uf03a]2,(?=[A-Za-z]*$))(.*))?", re.DOTALL)


def split(name: str) -> tuple[str, str, str]:
    """The key, the mark before the flags, and the flags."""
    found = _NAME.fullmatch(name)
    assert found
    return found[1], found[2] or "", found[3] or ""
