"""The corrections of a server's users: one file for each user, all in one folder.

The Python API, the JSON output and the files' ending call one user's corrections a "layer".
docs/formats.md describes the file.
"""

import json
import os
import struct
import zlib
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import NamedTuple

from nbspam.errors import BadDataError, BadModelError, MissingInputError, UsageError, unreadable
from nbspam.labels import HAM, SPAM
from nbspam.model.corrections import Correction, Corrections, Ruling, Traits
from nbspam.model.scoring import Scorer
from nbspam.sources import StrPath
from nbspam.store import reading, records, writing
from nbspam.store.model_file import VERSION
from nbspam.store.records import MessageRecord
from nbspam.tokenizer import Features

MOST_MESSAGES = 2000  # of one user
SUFFIX = ".layer"

_MAGIC = b"nbspam-layer"
# Capital letters are escaped too, because some file systems take them for the small ones.
_PLAIN_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyz0123456789@_+-.")
_MAX_NAME_LENGTH = 200


def layer_path(folder: StrPath | None, user: str | None) -> str:
    """Return the path of a user's file. Any name gives a file of its own, directly in `folder`.

    Raises UsageError if either argument is missing or empty.

    >>> layer_path("users", "../Kim")
    'users/%2e.%2f%4bim.layer'
    """
    if folder is None or user is None:
        raise UsageError("--users DIR and --user NAME go together", "give both, or neither")
    if not user:
        raise UsageError("the user's name is empty", "give one with --user")
    raw = user.encode("utf-8", "surrogateescape")
    name = "".join(chr(byte) if byte in _PLAIN_BYTES else f"%{byte:02x}" for byte in raw)
    if name.startswith((".", "-")):  # the file would be hidden, or look like an option
        name = f"%{raw[0]:02x}{name[1:]}"
    if len(name) > _MAX_NAME_LENGTH:
        name = f"{name[:100]}={sha256(raw).hexdigest()}"
    return os.path.join(checked_folder(folder), name + SUFFIX)


def checked_folder(folder: StrPath) -> str:
    """Return the path of the users' folder, which need not exist yet. Raises UsageError."""
    path = os.path.expanduser(folder)
    if not path or (os.path.exists(path) and not os.path.isdir(path)):
        raise UsageError(
            f"{path!r} is not a folder", "give --users a folder for the users' corrections"
        )
    return path


class UserSummary(NamedTuple):
    """What one user of a server has taught, from `Classifier.layer_info`.

    Attributes
    ----------
    user : str
        The user's name.
    layer : str
        The path of the file of their corrections, which exists only if they have any.
    user_messages : dict of str to int
        How many messages they have labelled "ham" and "spam".
    """

    user: str
    layer: str
    user_messages: dict[str, int]


class _Stored(NamedTuple):
    """A correction and its message's features, so that the site's model can score it again."""

    correction: Correction
    features: str  # packed, in base64


class UserCorrections:
    """What one user has taught. It changes that user's verdicts, and never the site's model."""

    def __init__(self, user: str, path: str, stored: Iterable[_Stored] = ()) -> None:
        self.user = user
        self.path = path
        # By the message's identity, oldest first.
        self._stored = {item.correction.key: item for item in stored}
        self._refresh()

    def _refresh(self) -> None:
        self.corrections = Corrections(item.correction for item in self._stored.values())

    def summary(self) -> UserSummary:
        """Return how many messages the user has given each label."""
        spam = sum(1 for item in self._stored.values() if item.correction.is_spam)
        return UserSummary(self.user, self.path, {HAM: len(self._stored) - spam, SPAM: spam})

    def identities(self) -> list[bytes]:
        """Return the identities of the user's messages, oldest first."""
        return list(self._stored)

    def labels_of(self, identity: bytes) -> dict[str, int]:
        """Return `{label: 1}` for a message that is held, as `Ledger.copies` does, or else `{}`."""
        if identity not in self._stored:
            return {}
        return {SPAM if self._stored[identity].correction.is_spam else HAM: 1}

    def keep(self, record: MessageRecord, label: str, site: Scorer) -> None:
        """Add a correction for a message that is not yet held. `site` scores with the site's model.

        Raises BadDataError unless the label is spam or ham, and BadModelError if the site's model
        has no label spam.
        """
        if label not in (SPAM, HAM):
            raise BadDataError(f"a user can teach only spam and ham, not {label!r}", "drop --user")
        if SPAM not in site.model.counts.columns:
            raise BadModelError("the site's model has no spam label", "teach it some spam first")
        if len(self._stored) >= MOST_MESSAGES:
            del self._stored[self._least_useful()]
        features, origin = record.unpacked()
        log_odds, counts = site.spam_log_odds(features), site.model.counts
        correction = Correction.of(record.identity, features, origin, label, log_odds, counts)
        self._stored[record.identity] = _Stored(correction, _pack(features))
        self._refresh()

    def _least_useful(self) -> bytes:
        """Return the oldest message that the site's model had got right, or else the oldest."""
        for identity, (correction, _) in self._stored.items():
            if correction.side * correction.log_odds > 0:
                return identity
        return next(iter(self._stored))

    def forget(self, identity: bytes) -> bool:
        """Remove a message's correction, and return whether there was one."""
        if identity not in self._stored:
            return False
        del self._stored[identity]
        self._refresh()
        return True

    def ruling(self, message: Traits, log_odds: float, site: Scorer) -> Ruling | None:
        """Return what the user's corrections say of a message to which `site` gives `log_odds`.

        The site's model may have changed since a correction was made, so it scores each again.
        """

        def log_odds_of(correction: Correction) -> float:
            return site.spam_log_odds(_unpack(self._stored[correction.key].features))

        return self.corrections.ruling(message, log_odds, log_odds_of)

    def encode(self) -> bytes:
        """Return the bytes of the user's file."""
        rows = [[item.correction.as_row(), item.features] for item in self._stored.values()]
        body = json.dumps(rows, separators=(",", ":")).encode()
        return b"%s %d %08x\n%s" % (_MAGIC, VERSION, zlib.crc32(body), body)


def load(path: str, user: str = "") -> UserCorrections:
    """Read a user's corrections. There are none if the file does not exist.

    Raises MissingInputError if the file cannot be read or is a symbolic link, and BadModelError
    if it is damaged or too new.
    """
    try:
        with open(path, "rb", opener=_open_unless_link) as file:
            return UserCorrections(user, path, _decode(file.read(), path))
    except FileNotFoundError:
        return UserCorrections(user, path)
    except OSError as error:
        raise unreadable(path, error) from error


def _open_unless_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW)


@contextmanager
def editing(path: str, user: str = "", model_path: str | None = None) -> Iterator[UserCorrections]:
    """Change a user's corrections under their lock. They are saved unless the block raises.

    The file takes its folder's owner, and a new folder takes the owner of the model at
    `model_path`. So the server can still use what root has learned for a user.
    """
    folder = os.path.dirname(os.path.abspath(path))
    if model_path:
        with suppress(OSError):  # it exists, or else taking the lock will say what is wrong
            os.makedirs(folder, mode=0o700)
            writing.give_owner(folder, os.stat(model_path))
    with writing.locked(path, like=folder) as draft:
        users = load(path, user)
        before = users.corrections.oldest_first
        yield users
        if users.corrections.oldest_first == before:
            return
        if users.corrections:
            draft.save(users.encode())
        else:
            writing.remove(path)


def note_folder(model_path: str, folder: str) -> None:
    """Add a users' folder to the list beside a model, so that `forget` will look there.

    Raises an NbspamError if the list cannot be read or written.
    """
    folder = os.path.abspath(folder)
    if folder not in noted_folders(model_path):
        with writing.locked(reading.hidden_path(model_path, "users"), like=model_path) as draft:
            draft.save(json.dumps([*noted_folders(model_path), folder]).encode())


def noted_folders(model_path: str) -> list[str]:
    """Return the folders that `note_folder` has listed. Raises MissingInputError if unreadable."""
    path = reading.hidden_path(model_path, "users")
    try:
        with open(path, "rb") as file:
            return list(json.load(file))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise unreadable(path, error) from error
    except (ValueError, TypeError) as error:
        raise MissingInputError(
            f"{path} is damaged", "remove it, and give nbspam forget --users DIR for each folder"
        ) from error


def _pack(features: Features) -> str:
    unique = Features(
        _without_repeats(features.body), _without_repeats(features.headers), features.ngrams
    )
    return b2a_base64(records.pack(unique), newline=False).decode()


def _without_repeats(tokens: bytes) -> bytes:
    # The order stays, because it tells the trace headers' tokens from the sender's.
    return b"".join(b" " + token for token in dict.fromkeys(tokens.split()))


def _unpack(packed: str) -> Features:
    return records.unpack(a2b_base64(packed))


def _decode(data: bytes, path: str) -> list[_Stored]:
    first_line, _, body = data.partition(b"\n")
    try:
        magic, version, checksum = first_line.split()
        if magic == _MAGIC and int(version) > VERSION:
            raise BadModelError(f"{path} is from a newer nbspam", "upgrade nbspam")
        if magic != _MAGIC or int(checksum, 16) != zlib.crc32(body):
            raise ValueError("the first line does not match the rest")
        rows = json.loads(body)
        if int(version) < VERSION:
            # Imported here, so that a mail hook with a current file does not wait for it.
            from nbspam.store.migrations.user_corrections import migrate_rows

            rows = migrate_rows(int(version), rows)
        return [_Stored(Correction.from_row(row), features) for row, features in rows]
    except (ValueError, TypeError, KeyError, struct.error) as error:
        raise BadModelError(
            f"{path} is not a usable file of corrections",
            "restore a copy, or delete it to start that user afresh",
        ) from error
