"""The commands of a logged-in account, each of which answers or raises an `ImapRefusal`."""

import imaplib
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from imapclient import IMAPClient, imap_utf7
from imapclient.response_parser import parse_fetch_response

from nbspam.errors import TryAgainError
from nbspam.mailboxes import BadFolderError, Folder
from nbspam.mailboxes.connection import Wire, refusals, translated
from nbspam.mailboxes.replies import Asked, Fault, ImapRefusal
from nbspam.mailboxes.urls import ImapUrl

_MOST_LOGINS = 5  # in one run
_DEAD_LINK_SECONDS = 30  # the time allowed for ending IDLE
_NEWS = ("EXISTS", "EXPUNGE", "FETCH", "VANISHED")
# IMAPClient cannot parse a name such as todo[old, which needs no quotes.
_LISTED = re.compile(rb'\(([^)]*)\) +(?:NIL|"\\?(.)") +(?:"((?:[^"\\]|\\.)*)"|(.*))', re.IGNORECASE)


class Session:
    """A conversation with a server. If that hangs up, it logs in again, but only a few times."""

    def __init__(self, url: ImapUrl, log_in: Callable[[], Wire]) -> None:
        self.url = url
        self._log_in = log_in
        self._connected: Wire | None = log_in()
        self._capabilities = self.client.capabilities()
        self.logins = 1
        self.validity: dict[Folder, int] = {}  # under which each folder's UIDs were taken
        self.is_listening = False  # any change to the open folder will show in `has_news`
        self._open: tuple[Folder, bool] | None = None  # and whether it is writable
        self._opened: dict[bytes, Any] = {}
        self._may_idle = self.can("IDLE")

    @property
    def _wire(self) -> Wire:
        if not self._connected:
            if self.logins >= _MOST_LOGINS:
                raise TryAgainError(f"{self.url.host} keeps hanging up", "try again")
            self.logins += 1
            self._connected = self._log_in()
        return self._connected

    @property
    def client(self) -> IMAPClient:
        """The library's client. Call it only within `asking` or `talking`."""
        return self._wire.client

    @property
    def has_hung_up(self) -> bool:
        """Whether the connection has ended, so that the next command costs a login."""
        return not self._connected

    def can(self, capability: str) -> bool:
        """Whether the server has announced a capability."""
        return capability.encode() in self._capabilities

    def close(self) -> None:
        wire, self._connected, self._open, self.is_listening = self._connected, None, None, False
        if wire:
            wire.close()

    @contextmanager
    def asking(self, request: Asked, folder: Folder | None = None) -> Iterator[None]:
        """Turn the libraries' errors into an `ImapRefusal`."""
        with refusals(request, folder.name if folder else ""):
            try:
                yield
            except (imaplib.IMAP4.abort, OSError):
                self.close()
                raise

    @contextmanager
    def talking(self, folder: Folder | None = None) -> Iterator[None]:
        """Turn any failure into one of our errors. A folder is bad only if the inbox is good."""
        with translated(self.url):
            try:
                with self.asking(Asked.FOLDER if folder else Asked.ACCOUNT, folder):
                    yield
            except ImapRefusal as refusal:
                if refusal.fault != Fault.BAD_FOLDER or not folder or "inbox" in folder.uses:
                    raise
                with self.asking(Asked.ACCOUNT):
                    self.select(Folder("INBOX", ()), afresh=True)
                raise BadFolderError(
                    f"{self.url.host} refuses the folder {folder.name} ({refusal})", folder
                ) from None

    def _answers(self, command: str, *arguments: bytes | str) -> list[Any]:
        imap = self._wire.imap
        imap.untagged_responses.pop(command, None)
        status, data = imap._simple_command(command, *arguments)
        if status != "OK":
            raise imap.error(data[-1].decode(errors="replace"))
        return list(imap.untagged_responses.pop(command, []))

    def _last_answer(self, command: str, folder: Folder, *arguments: str) -> bytes:
        answers = self._answers(command, self.client._normalise_folder(folder.name), *arguments)
        if not answers:
            raise ValueError(f"no answer to {command}")
        return bytes(answers[-1])

    def list_folders(self, pattern: str = "*") -> Iterator[tuple[set[str], str, str]]:
        """Each folder's flags, in lower case, its separator and its name."""
        for answer in self._answers("LIST", '""', f'"{pattern}"'):
            line, literal = answer if isinstance(answer, tuple) else (answer, None)
            if found := _LISTED.match(line):
                flags, separator, quoted, bare = found.groups(b"")
                name = bare or re.sub(rb"\\(.)", rb"\1", quoted) if literal is None else literal
                uses = flags.decode(errors="replace").replace("\\", "").lower().split()
                yield set(uses), separator.decode(), _decoded(name)
            elif line:
                raise ValueError("a list of folders that makes no sense")

    def status(self, folder: Folder, items: Sequence[str]) -> dict[str, int]:
        """A folder's counts, of which the server may leave out any but UIDVALIDITY and MESSAGES."""
        if self._open and self._open[0] == folder:  # or they may be as of when it was opened
            self.validity.pop(folder, None)
            self.select(folder, afresh=True)
        answer = self._last_answer("STATUS", folder, f"({' '.join(items)})").rpartition(b"(")[2]
        found = re.findall(r"(\w+) ([0-9]+)", answer.decode(errors="replace").upper())
        counts = {item: int(count) for item, count in found}
        if not {"UIDVALIDITY", "MESSAGES"} <= counts.keys():
            raise ValueError("half an answer to STATUS")
        return counts

    def rights(self, folder: Folder) -> set[str]:
        """The user's rights to a folder, as the letters of RFC 4314."""
        return set(self._last_answer("MYRIGHTS", folder).decode("latin-1").rpartition(" ")[2])

    def select(
        self, folder: Folder, writable: bool = False, afresh: bool = False
    ) -> dict[bytes, Any]:
        """Open a folder, and make sure that its UIDs still mean what they did."""
        self.is_listening = False
        if afresh or self._open != (folder, writable):
            self._open = None
            try:
                opened = self.client.select_folder(folder.name, readonly=not writable)
            except imaplib.IMAP4.readonly:
                self._wire.imap.is_readonly = True
                opened = self.client._process_select_response(self._wire.imap.untagged_responses)
            if not {b"UIDVALIDITY", b"EXISTS"} <= opened.keys():
                raise ValueError("half an answer to SELECT")
            if self.validity.setdefault(folder, opened[b"UIDVALIDITY"]) != opened[b"UIDVALIDITY"]:
                raise TryAgainError(f"the server has just renumbered {folder.name}", "try again")
            for kind in _NEWS:
                self._wire.imap.untagged_responses.pop(kind, None)
            self._open, self._opened = (folder, writable), opened
        return self._opened

    def search(self, *criteria: str) -> set[int]:
        """The UIDs in the open folder that fit the criteria."""
        self._wire.imap.untagged_responses.pop("SEARCH", None)  # left by a search that failed
        return set(self.client.search(criteria))

    def among(self, uids: Sequence[int], *criteria: str) -> list[int]:
        """The UIDs among these that are in the open folder, and fit the criteria."""
        found = self.search("UID", ",".join(map(str, uids)), *criteria) if uids else ()
        return [uid for uid in uids if uid in found]

    def fetch(
        self, folder: Folder, uids: Sequence[int], items: Sequence[str]
    ) -> tuple[dict[int, Any], ImapRefusal | None]:
        """What the server has sent, even if it has then refused to go on.

        A link that breaks or goes silent counts as a refusal, since one message may be the cause.
        """
        self.select(folder)
        imap = self._wire.imap
        try:
            with self.asking(Asked.MESSAGES):
                return dict(self.client.fetch(uids, items)), None
        except (OSError, imaplib.IMAP4.abort):
            return {}, ImapRefusal(Asked.MESSAGES, "the connection breaks when mail is fetched")
        except ImapRefusal as refusal:
            try:
                sent = imap.untagged_responses.pop("FETCH", [None])
                return dict(parse_fetch_response(sent, False)), refusal
            except (imaplib.IMAP4.error, ValueError):
                return {}, refusal

    @property
    def has_news(self) -> bool:
        """Whether the server has told of a change to the open folder."""
        return any(kind in self._wire.imap.untagged_responses for kind in _NEWS)

    def listen(self, seconds: float) -> None:
        """Return when there is news of the open folder, or after so long."""
        if self.has_news:
            return
        if not self._may_idle:
            time.sleep(seconds)
            self._answers("NOOP")
            return
        wire, deadline = self._wire, time.monotonic() + seconds
        with wire.patience(_DEAD_LINK_SECONDS):
            tag = wire.imap._command("IDLE")
            while not wire.imap.tagged_commands[tag] and wire.imap._get_response() is not None:
                wire.imap._check_bye()
            if reply := wire.imap.tagged_commands[tag]:
                self._may_idle = False  # NOOP does as well, and will be refused if all else is
                del wire.imap.tagged_commands[tag]
                if (refusal := ImapRefusal(Asked.FOLDER, repr(reply))).fault == Fault.WAIT:
                    raise refusal
                return
            while not self.has_news and time.monotonic() < deadline:
                if wire.hears_within(deadline - time.monotonic()):
                    wire.imap._get_response()
                    wire.imap._check_bye()
            wire.imap.send(b"DONE\r\n")
            wire.imap._command_complete("IDLE", tag)


def _decoded(name: bytes) -> str:
    try:
        return str(imap_utf7.decode(name))
    except UnicodeError:  # it may not open under this name, but that is no reason to lose the rest
        return name.decode(errors="replace")
