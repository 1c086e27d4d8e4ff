"""Deliver one message with the procmail or maildrop recipe, never to a real mailbox."""

from tests.hooks.programs import call, require
from tests.hooks.recipes import PROGRAM, snippet, write
from tests.support import NBSPAM

FILTER = f"{NBSPAM} filter"


def procmail(home, message, command=FILTER):
    recipe = write(home / ".procmailrc", snippet("~/.procmailrc", {f"{PROGRAM} filter": command}))
    # With -m there is no system mailbox to fall back on.
    return call([require("procmail"), "-m", f"HOME={home}", recipe], message, env={}, cwd=home)


def maildrop(home, message, command=FILTER):
    text = snippet("~/.mailfilter", {f"{PROGRAM} filter": command})
    # maildrop takes these from the account, whatever the environment says.
    recipe = write(home / ".mailfilter", f'HOME="{home}"\nDEFAULT="{home}/fallback"\n{text}')
    return call([require("maildrop"), recipe], message, env={}, cwd=home)
