"""A user's mail program, at work on a Maildir or an account. Flags are Maildir's letters."""

import itertools
import os
import re
import socket
import time
from datetime import UTC, datetime
from string import ascii_lowercase
from typing import NamedTuple

from imapclient import IMAPClient, imap_utf7

from tests.hooks.programs import PATIENCE_SECONDS
from tests.mailboxes.dovecot import PASSWORD

DAY = 86400
_FLAGS = {"F": rb"\Flagged", "R": rb"\Answered", "S": rb"\Seen", "T": rb"\Deleted"}
_numbers = itertools.count(1)


class Held(NamedTuple):
    folder: str
    raw: bytes
    flags: str
    arrived: int


class _User:
    _made = ()
    unseen = ()  # folders that tests of the rules need not know of

    @property
    def folders(self):
        """All that there are, whoever made them. The user's own come first, oldest first."""
        names = [name for name in self._names() if name not in self.unseen]
        return [name for name in dict.fromkeys(["INBOX", *self._made, *names]) if name in names]

    def where(self, raw):
        """The folders that hold a message, once for each copy."""
        return sorted(held.folder for held in self.everything() if held.raw == raw)

    def everything(self):
        return sorted(held for folder in self.folders for held in self._held(folder).values())

    def _find(self, raw, folder):
        return next(key for key, held in self._held(folder).items() if held.raw == raw)

    def move(self, raw, folder, target):
        self.copy(raw, folder, target)
        self.delete(raw, folder)


class MaildirUser(_User):
    def __init__(self, root, folders=("Junk", "Archive", "Sent", "Trash")):
        self.root = root
        self.location = str(root)
        for folder in ("INBOX", *folders):
            self.create(folder)

    def path(self, folder):
        return self.root / ("" if folder == "INBOX" else f".{imap_utf7.encode(folder).decode()}")

    def _names(self):
        names = (path.parent.name[1:].encode() for path in self.root.glob(".*/cur"))
        return ["INBOX", *sorted(map(imap_utf7.decode, names))]

    def subscribed(self):
        lines = (self.root / "subscriptions").read_bytes().splitlines()
        return sorted(map(imap_utf7.decode, lines))

    def rename(self, folder, name):
        self.path(folder).rename(self.path(name))

    def _letters(self, folder, keywords):
        """Each folder has its own letters for keywords, as in Dovecot."""
        known = self._keywords(folder)
        if new := [keyword for keyword in keywords if keyword not in known]:
            known += new
            lines = (f"{at} {keyword}\n" for at, keyword in enumerate(known))
            (self.path(folder) / "dovecot-keywords").write_text("".join(lines))
        return "".join(sorted(chr(ord("a") + known.index(keyword)) for keyword in keywords))

    def _keywords(self, folder):
        path = self.path(folder) / "dovecot-keywords"
        return path.read_text().split()[1::2] if path.exists() else []

    def create(self, folder):
        self._made += (folder,)
        for box in ("cur", "new", "tmp"):
            (self.path(folder) / box).mkdir(parents=True)

    def add(self, raw, folder="INBOX", flags="", age=0, keywords=()):
        flags += self._letters(folder, keywords)
        name = f"{next(_numbers)}.test"
        path = self.path(folder) / (f"cur/{name}:2,{flags}" if flags else f"new/{name}")
        draft = self.path(folder) / "tmp" / name
        draft.write_bytes(raw)
        os.utime(draft, (time.time() - age,) * 2)
        draft.rename(path)
        return raw

    def _held(self, folder):
        paths = [*self.path(folder).glob("new/*"), *self.path(folder).glob("cur/*")]
        return {
            path: Held(
                folder,
                path.read_bytes(),
                path.name.partition(":2,")[2].rstrip(ascii_lowercase),
                int(path.stat().st_mtime),
            )
            for path in paths
        }

    def flag(self, raw, folder, flags, keywords=()):
        flags += self._letters(folder, keywords)
        path = self._find(raw, folder)
        path.rename(path.parent.with_name("cur") / f"{path.name.partition(':')[0]}:2,{flags}")

    def copy(self, raw, folder, target):
        path = self._find(raw, folder)
        name, letters = re.fullmatch(r"(.*?(?::2,[A-Z]*|$))([a-z]*)", path.name).groups()
        keywords = [self._keywords(folder)[ord(letter) - ord("a")] for letter in letters]
        name = f"{next(_numbers)}.{name}{self._letters(target, keywords)}"
        os.link(path, self.path(target) / path.parent.name / name)

    def delete(self, raw, folder):
        self._find(raw, folder).unlink()

    def move_all(self, folder, target):
        """Move all of a folder's mail, none of which has keywords."""
        for path in self._held(folder):
            path.rename(self.path(target) / path.parent.name / path.name)

    def renumber(self, folder):
        """Put a UID in each name, as mbsync does."""
        for path in self._held(folder):
            path.rename(path.with_name(re.sub("^[^:]*", rf"\g<0>,U={next(_numbers)}", path.name)))

    def close(self):
        pass


class ImapUser(_User):
    def __init__(self, server, folders=("Junk", "Archive", "Sent", "Trash")):
        self.name = f"user{next(_numbers)}@example.com"
        self.location = f"imap://{self.name}@127.0.0.1:{server.port}"
        self.server = server
        self.root = server.root / "mail" / self.name.partition("@")[0] / "Maildir"
        self._log_in()
        for folder in folders:
            self.create(folder)

    def _log_in(self):
        self.client = IMAPClient("127.0.0.1", self.server.port, ssl=False, timeout=PATIENCE_SECONDS)
        # Or each APPEND waits 40 ms for an acknowledgement.
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.login(self.name, PASSWORD)

    def _names(self):
        listed = self.client.list_folders()
        return sorted(name for flags, _, name in listed if rb"\Noselect" not in flags)

    def subscribed(self):
        return sorted(name for _, _, name in self.client.list_sub_folders() if name != "INBOX")

    def rename(self, folder, name):
        self.client.select_folder("INBOX")
        self.client.rename_folder(folder, name)

    def create(self, folder):
        self._made += (folder,)
        self.client.create_folder(folder)

    def add(self, raw, folder="INBOX", flags="", age=0, keywords=()):
        arrived = datetime.fromtimestamp(time.time() - age, UTC)
        self.client.append(folder, raw, [*map(_FLAGS.get, flags), *keywords], arrived)
        return raw

    def _held(self, folder):
        self.client.select_folder(folder)
        replies = self.client.fetch(self.client.search(), ["BODY.PEEK[]", "FLAGS", "INTERNALDATE"])
        return {
            uid: Held(
                folder,
                reply[b"BODY[]"].replace(b"\r\n", b"\n"),
                "".join(letter for letter, flag in _FLAGS.items() if flag in reply[b"FLAGS"]),
                int(reply[b"INTERNALDATE"].timestamp()),
            )
            for uid, reply in replies.items()
        }

    def flag(self, raw, folder, flags, keywords=()):
        self.client.set_flags([self._find(raw, folder)], [*map(_FLAGS.get, flags), *keywords])

    def copy(self, raw, folder, target):
        self.client.copy([self._find(raw, folder)], target)

    def delete(self, raw, folder):
        uid = self._find(raw, folder)
        self.client.add_flags([uid], [_FLAGS["T"]])
        self.client._imap.uid("EXPUNGE", str(uid))  # Dovecot has it, whatever it announces

    def renumber(self, folder):
        """Give a folder a new UIDVALIDITY and new UIDs, as a server that lost its index does."""
        self.client.logout()
        path = self.root / ("" if folder == "INBOX" else f".{folder}")
        for name in ("dovecot-uidlist", "dovecot.index*", "dovecot.list.index*"):
            for file in (*path.glob(name), *self.root.glob("dovecot.list.index*")):
                file.unlink(missing_ok=True)
        self._log_in()

    def close(self):
        self.client.logout()
