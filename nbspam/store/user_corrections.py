"""Users' layers: one file for each user, in one folder. docs/formats.md describes the format."""

import json
import os
import struct
import zlib
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from nbspam.errors import BadDataError, BadModelError, NbspamError, UsageError, unreadable
from nbspam.labels import HAM, SPAM
from nbspam.model.corrections import Correction, Corrections, Ruling, Traits
from nbspam.model.scoring import Scorer
from nbspam.sources import StrPath
from nbspam.store import reading, records, writing
from nbspam.store.model_file import VERSION
from nbspam.store.records import MessageRecord
from nbspam.tokenizer import Features

MOST_MESSAGES = 2000

_MAGIC = b"nbspam-layer"
# No capitals, as some file systems take them for the small letters.
_PLAIN_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyz0123456789@_+-.")
_MAX_NAME_LENGTH = 200


def layer_path(folder: StrPath | None, user: str | None) -> str:
    """A file directly in `folder` whatever `user` holds, and another for every other user."""
    if folder is None or user is None:
        raise UsageError("--users DIR and --user NAME go together", "give both, or neither")
    if not user:
        raise UsageError("the user's name is empty", "give one with --user")
    raw = user.encode("utf-8", "surrogateescape")
    name = "".join(chr(byte) if byte in _PLAIN_BYTES else f"%{byte:02x}" for byte in raw)
    if name.startswith((".", "-")):  # would be hidden, or look like an option
        name = f"%{raw[0]:02x}{name[1:]}"
    if len(name) > _MAX_NAME_LENGTH:
        name = f"{name[:100]}={sha256(raw).hexdigest()}"
    return os.path.join(checked_folder(folder), f"{name}.layer")


def checked_folder(folder: StrPath) -> str:
    """The folder's path. It need not exist until somebody teaches."""
    path = os.path.expanduser(folder)
    if not path or (os.path.exists(path) and not os.path.isdir(path)):
        raise UsageError(f"{path!r} is not a folder", "give --users a folder for the users' layers")
    return path


class UserSummary(NamedTuple):
    """What one user has taught."""

    user: str
    layer: str  # its file, which is there only if they have taught something
    user_messages: dict[str, int]


class _Held(NamedTuple):
    """A correction, with what it takes to ask the site's model about its message again."""

    correction: Correction
    features: str  # packed, in base64


class UserCorrections:
    """What one user has taught. It moves their verdicts, and never changes the site's model."""

    def __init__(self, user: str, path: str, kept: Iterable[_Held] = ()) -> None:
        self.user, self.path = user, path
        self._kept = {each.correction.key: each for each in kept}  # by identity, oldest first

    @cached_property
    def corrections(self) -> Corrections:
        return Corrections(each.correction for each in self._kept.values())

    def summary(self) -> UserSummary:
        """How many were taught under each label."""
        spam = sum(each.is_spam for each in self.corrections.each)
        return UserSummary(self.user, self.path, {HAM: len(self._kept) - spam, SPAM: spam})

    def labels_of(self, identity: bytes) -> dict[str, int]:
        """The label that it holds a message under, if any, and how often: always once."""
        kept = self._kept.get(identity)
        return {SPAM if kept.correction.is_spam else HAM: 1} if kept else {}

    def keep(self, record: MessageRecord, label: str, site: Scorer) -> None:
        """Add a correction for a message that it does not hold."""
        if label not in (SPAM, HAM):
            raise BadDataError(f"a user can teach only spam and ham, not {label!r}", "drop --user")
        if SPAM not in site.model.counts.columns:
            raise BadModelError("the site's model has no spam label", "teach it some spam first")
        if len(self._kept) >= MOST_MESSAGES:  # drop the oldest that the site agreed with, if any
            agreed = (it for it in self.corrections.each if it.side * it.log_odds > 0)
            self.forget(next(agreed, self.corrections.each[0]).key)
        features, origin = record.unpacked()
        log_odds, counts = site.spam_log_odds(features), site.model.counts
        correction = Correction.of(record.identity, features, origin, label, log_odds, counts)
        self._kept[record.identity] = _Held(correction, _pack(features))
        vars(self).pop("corrections", None)

    def forget(self, identity: bytes) -> bool:
        """Take back a message. False if it was never taught."""
        vars(self).pop("corrections", None)
        return self._kept.pop(identity, None) is not None

    def ruling(self, message: Traits, log_odds: float, site: Scorer) -> Ruling | None:
        """What the user's corrections say of a message, by the site's present scores for them."""

        def log_odds_of(correction: Correction) -> float:
            return site.spam_log_odds(_unpack(self._kept[correction.key].features))

        return self.corrections.ruling(message, log_odds, log_odds_of)

    def encode(self) -> bytes:
        """The bytes of the layer's file."""
        rows = [[kept.correction.as_row(), kept.features] for kept in self._kept.values()]
        body = json.dumps(rows, separators=(",", ":")).encode()
        return b"%s %d %08x\n%s" % (_MAGIC, VERSION, zlib.crc32(body), body)


def load(path: str, user: str = "") -> UserCorrections:
    """A user's layer, which is empty if there is no file. A link is not followed."""
    try:
        with open(path, "rb", opener=lambda at, flags: os.open(at, flags | os.O_NOFOLLOW)) as file:
            return UserCorrections(user, path, _decode(file.read(), path))
    except FileNotFoundError:
        return UserCorrections(user, path)
    except OSError as error:
        raise unreadable(path, error) from error


@contextmanager
def editing(path: str, user: str = "") -> Iterator[UserCorrections]:
    """Change a user's layer under its lock. It is saved if the block ends well."""
    with writing.locked(path) as draft:
        layer = load(path, user)
        before = layer.corrections.each
        yield layer
        if layer.corrections.each == before:
            return
        if not layer.corrections:
            writing.remove(path)
            return
        draft.save(layer.encode())
        # What root teaches for a user must stay open to the server, which owns the folder.
        with suppress(OSError):
            owner = os.stat(os.path.dirname(path))
            if os.geteuid() == 0 and os.stat(path).st_uid == 0:
                os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def note_folder(model: str, folder: str) -> None:
    """Note beside a model, if we may write there, that a folder has layers on it."""
    if (folder := os.path.abspath(folder)) not in _folders_of(model):
        with suppress(NbspamError), writing.locked(reading.hidden_path(model, "users")) as draft:
            draft.save(json.dumps([*_folders_of(model), folder]).encode())


def files_of(model: str) -> list[str]:
    """Every layer in the folders that were noted for a model."""
    from glob import escape, glob

    return [path for each in _folders_of(model) for path in glob(f"{escape(each)}/*.layer")]


def _folders_of(model: str) -> list[str]:
    with suppress(OSError, ValueError), open(reading.hidden_path(model, "users"), "rb") as file:
        return list(json.load(file))
    return []


def _pack(features: Features) -> str:
    # Less the repeats, but in their order, which is what tells the route's tokens from the rest.
    body, headers = (b"".join(b" " + t for t in dict.fromkeys(s.split())) for s in features[:2])
    return b2a_base64(
        records.pack(Features(body, headers, features.ngrams)), newline=False
    ).decode()


def _unpack(packed: str) -> Features:
    return records.unpack(a2b_base64(packed))


def _decode(data: bytes, path: str) -> list[_Held]:
    head, _, body = data.partition(b"\n")
    try:
        magic, version, checksum = head.split()
        if magic == _MAGIC and int(version) > VERSION:
            raise BadModelError(f"{path} is from a newer nbspam", "upgrade nbspam")
        if magic != _MAGIC or int(checksum, 16) != zlib.crc32(body):
            raise ValueError("not a whole layer")
        rows = json.loads(body)
        if int(version) < VERSION:
            from nbspam.store.migrations.user_corrections import migrate_rows

            rows = migrate_rows(int(version), rows)
        return [_Held(Correction.from_row(row), features) for row, features in rows]
    except (ValueError, TypeError, KeyError, struct.error) as error:
        raise BadModelError(
            f"{path} is not a usable layer",
            "restore a copy, or delete it to start that user afresh",
        ) from error
