"""Dovecot's keywords in a Maildir.

A keyword is a lower-case letter among a file's flags. Each folder has its own letters, which its
file `dovecot-keywords` lists, so a message that changes folder needs its letters translated.
"""

import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from string import ascii_lowercase

from nbspam.errors import TryAgainError
from nbspam.mailboxes import layouts

_FILE = "dovecot-keywords"
# Dovecot changes a folder's keywords only while it holds this lock, and breaks one that is stale.
_LOCK = "dovecot-uidlist.lock"
_STALE_LOCK_SECONDS = 120
_LOCK_TRIES = 100
_LOCK_PAUSE_SECONDS = 0.1


def read(folder: str) -> dict[str, str]:
    """Return the keyword that each letter stands for in a folder."""
    try:
        with open(os.path.join(folder, _FILE), encoding="latin-1") as file:
            lines = re.findall(r"(?m)^([0-9]{1,2}) (\S+)", file.read())
    except FileNotFoundError:
        return {}
    letters = dict(enumerate(ascii_lowercase))
    return {letters[int(index)]: name for index, name in lines if int(index) in letters}


def translated(flags: str, source: str, destination: str) -> str | None:
    """Return a file's flags as they must be spelled in another folder.

    Keywords that the destination lacks are added to its list. Returns None if it has no letters
    left for them. Raises `OSError` if the list cannot be written, and `TryAgainError` if Dovecot
    keeps it locked.
    """
    if not any(flag.islower() for flag in flags):
        return flags
    ours, theirs = read(source), read(destination)
    if not ours and not theirs:  # The letters are another program's.
        return flags
    names = [ours[flag] for flag in flags if flag in ours]
    if _missing(names, theirs):
        theirs = _add(destination, names)
    if _missing(names, theirs):
        return None
    letters = {name.lower(): letter for letter, name in theirs.items()}
    standard_flags = [flag for flag in flags if not flag.islower()]
    return "".join(sorted([*standard_flags, *(letters[name.lower()] for name in names)]))


def _missing(names: Collection[str], listed: dict[str, str]) -> list[str]:
    known = {name.lower() for name in listed.values()}
    return [name for name in names if name.lower() not in known]


def _add(folder: str, names: Collection[str]) -> dict[str, str]:
    """Add as many keywords to a folder's list as it has letters for, and return the list."""
    path, draft = os.path.join(folder, _FILE), os.path.join(folder, f"{_FILE}.nbspam")
    with _locked(folder):
        listed = read(folder)
        unused = [letter for letter in ascii_lowercase if letter not in listed]
        listed.update(zip(unused, _missing(names, listed), strict=False))
        with suppress(FileNotFoundError):
            os.unlink(draft)
        with open(draft, "x", encoding="latin-1") as file:
            for letter, name in sorted(listed.items()):
                file.write(f"{ascii_lowercase.index(letter)} {name}\n")
            file.flush()
            os.fsync(file.fileno())
        layouts.inherit(draft, 0o666)
        # Dovecot reads the list again only if its time has changed, in whole seconds.
        with suppress(FileNotFoundError):
            later = max(os.path.getmtime(draft), os.path.getmtime(path) + 1)
            os.utime(draft, (later, later))
        os.rename(draft, path)
    return listed


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    lock = os.path.join(folder, _LOCK)
    for _ in range(_LOCK_TRIES):
        with suppress(FileExistsError), open(lock, "x"):
            break
        with suppress(FileNotFoundError):
            if time.time() - os.path.getmtime(lock) > _STALE_LOCK_SECONDS:
                os.unlink(lock)
        time.sleep(_LOCK_PAUSE_SECONDS)
    else:
        raise TryAgainError(f"Dovecot is holding {lock}", "try again")
    try:
        yield
    finally:
        os.unlink(lock)
