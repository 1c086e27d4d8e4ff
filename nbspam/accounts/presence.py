"""Tell whether a watcher or a server is alive, by a lock that the system frees when it ends."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import blake2s

from nbspam.accounts import xdg_folder


def state_file(key: str, suffix: str) -> str:
    """The path of a file in the user's state folder, which is named by a hash of `key`."""
    folder = os.path.join(xdg_folder("XDG_STATE_HOME", "~/.local/state"), "nbspam")
    return os.path.join(folder, blake2s(os.fsencode(key), digest_size=8).hexdigest() + suffix)


def of_server(model: str) -> str:
    """The lock that this user's servers of a model hold."""
    return state_file(os.path.realpath(model), ".serve")


@contextmanager
def held(lock: str) -> Iterator[None]:
    """Hold a lock, which others may share. The work goes on even if its file cannot be made."""
    with ExitStack() as stack:
        with suppress(OSError):
            os.makedirs(os.path.dirname(lock), mode=0o700, exist_ok=True)
            fcntl.flock(stack.enter_context(open(lock, "ab")), fcntl.LOCK_SH)
        yield


def is_held(lock: str) -> bool:
    """Whether some process holds a lock."""
    try:
        with open(lock, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
