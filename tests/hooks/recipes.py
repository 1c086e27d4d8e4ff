"""The fenced snippets of docs/hooks.md. Each is known by a comment line inside it."""

import re

from tests.support import ROOT

PROGRAM = "/usr/local/bin/nbspam"
MODEL = "/var/lib/nbspam/model.joblib"
USERS = "/var/lib/nbspam/users"
SOCKET = "/run/nbspam/socket"

_TEXT = (ROOT / "docs" / "hooks.md").read_text()
_SNIPPETS = re.findall(r"^```\w+\n(.*?)^```$", _TEXT, re.MULTILINE | re.DOTALL)


def snippet(comment, replacements):
    """Replaced in one pass, so that no new path is rewritten in its turn."""
    (text,) = [each for each in _SNIPPETS if f"# {comment}" in each.splitlines()]
    pattern = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    return re.sub(pattern, lambda found: str(replacements[found[0]]), text)


def write(path, text, mode=0o600):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path
