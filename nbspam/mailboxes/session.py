"""IMAP commands on a logged-in connection, which is reopened if the server closes it."""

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
from nbspam.mailboxes.connection import Connection, as_nbspam_errors, as_refusals
from nbspam.mailboxes.replies import ImapRefusal, RefusalKind, RequestKind
from nbspam.mailboxes.urls import ImapUrl

_MAX_LOGINS = 5  # In one run.
_DEAD_LINK_SECONDS = 30  # How long the server may take to start or end IDLE.
_UPDATE_RESPONSES = ("EXISTS", "EXPUNGE", "FETCH", "VANISHED")
# IMAPClient cannot parse a name such as todo[old, which needs no quotes.
_LISTED = re.compile(rb'\(([^)]*)\) +(?:NIL|"\\?(.)") +(?:"((?:[^"\\]|\\.)*)"|(.*))', re.IGNORECASE)


class Session:
    """A conversation with a server. If the server hangs up, it logs in again, up to a limit."""

    def __init__(self, url: ImapUrl, log_in: Callable[[], Connection]) -> None:
        self.url = url
        self._log_in = log_in
        self._live_connection: Connection | None = log_in()
        self._capabilities = self.client.capabilities()
        self.logins = 1
        self.validity: dict[Folder, int] = {}  # The UIDVALIDITY that each folder's UIDs belong to.
        self.is_listening = False  # If True, any change to the open folder shows in `has_updates`.
        self._open: tuple[Folder, bool] | None = (
            None  # The open folder, and whether it is writable.
        )
        self._opened: dict[bytes, Any] = {}  # The server's response to opening it.
        self._may_idle = self.can("IDLE")

    @property
    def _connection(self) -> Connection:
        if not self._live_connection:
            if self.logins >= _MAX_LOGINS:
                raise TryAgainError(f"{self.url.host} keeps hanging up", "try again")
            self.logins += 1
            self._live_connection = self._log_in()
        return self._live_connection

    @property
    def client(self) -> IMAPClient:
        """The library's client. Call it only within `requesting` or `translate_errors`."""
        return self._connection.client

    @property
    def has_hung_up(self) -> bool:
        """Whether the connection has ended, so that the next command costs a login."""
        return not self._live_connection

    def can(self, capability: str) -> bool:
        """Whether the server has announced a capability."""
        return capability.encode() in self._capabilities

    def close(self) -> None:
        """Log out. The next command, if there is one, logs in again."""
        connection = self._live_connection
        self._live_connection = None
        self._open = None
        self.is_listening = False
        if connection:
            connection.close()

    @contextmanager
    def requesting(self, request: RequestKind, folder: Folder | None = None) -> Iterator[None]:
        """Turn the libraries' errors into an `ImapRefusal`."""
        with as_refusals(request, folder.name if folder else ""):
            try:
                yield
            except (imaplib.IMAP4.abort, OSError):
                self.close()
                raise

    @contextmanager
    def translate_errors(self, folder: Folder | None = None) -> Iterator[None]:
        """Turn any failure into an `NbspamError`.

        It is a `BadFolderError` only if the server refuses `folder` and then opens the inbox.
        """
        with as_nbspam_errors(self.url):
            try:
                with self.requesting(RequestKind.FOLDER if folder else RequestKind.ACCOUNT, folder):
                    yield
            except ImapRefusal as refusal:
                if refusal.kind != RefusalKind.BAD_FOLDER or not folder or "inbox" in folder.uses:
                    raise
                with self.requesting(RequestKind.ACCOUNT):
                    self.select(Folder("INBOX", ()), reopen=True)
                raise BadFolderError(
                    f"{self.url.host} refuses the folder {folder.name} ({refusal})", folder
                ) from None

    def _responses(self, command: str, *arguments: bytes | str) -> list[Any]:
        imap = self._connection.imap
        imap.untagged_responses.pop(command, None)
        status, data = imap._simple_command(command, *arguments)
        if status != "OK":
            raise imap.error(data[-1].decode(errors="replace"))
        return list(imap.untagged_responses.pop(command, []))

    def _last_response(self, command: str, folder: Folder, *arguments: str) -> bytes:
        answers = self._responses(command, self.client._normalise_folder(folder.name), *arguments)
        if not answers:
            raise ValueError(f"no answer to {command}")
        return bytes(answers[-1])

    def list_folders(self, pattern: str = "*") -> Iterator[tuple[set[str], str, str]]:
        """Yield each folder's flags in lower case, its separator and its name."""
        for answer in self._responses("LIST", '""', f'"{pattern}"'):
            line, literal = answer if isinstance(answer, tuple) else (answer, None)
            if match := _LISTED.match(line):
                flags, separator, quoted, bare = match.groups(b"")
                unquoted = re.sub(rb"\\(.)", rb"\1", quoted)
                name = (bare or unquoted) if literal is None else literal
                uses = flags.decode(errors="replace").replace("\\", "").lower().split()
                yield set(uses), separator.decode(), _decoded(name)
            elif line:
                raise ValueError("a list of folders that makes no sense")

    def status(self, folder: Folder, items: Sequence[str]) -> dict[str, int]:
        """Return a folder's counts. Only UIDVALIDITY and MESSAGES are sure to be among them."""
        if self._open and self._open[0] == folder:
            # For the open folder, a server may report the counts from when it was opened.
            self.validity.pop(folder, None)
            self.select(folder, reopen=True)
        answer = self._last_response("STATUS", folder, f"({' '.join(items)})").rpartition(b"(")[2]
        pairs = re.findall(r"(\w+) ([0-9]+)", answer.decode(errors="replace").upper())
        counts = {item: int(count) for item, count in pairs}
        if not {"UIDVALIDITY", "MESSAGES"} <= counts.keys():
            raise ValueError("half an answer to STATUS")
        return counts

    def rights(self, folder: Folder) -> set[str]:
        """Return the user's rights to a folder, as the letters of RFC 4314."""
        return set(self._last_response("MYRIGHTS", folder).decode("latin-1").rpartition(" ")[2])

    def select(
        self, folder: Folder, writable: bool = False, reopen: bool = False
    ) -> dict[bytes, Any]:
        """Open a folder. Raises `TryAgainError` if its UIDs have changed their meaning."""
        self.is_listening = False
        if reopen or self._open != (folder, writable):
            self._open = None
            try:
                opened = self.client.select_folder(folder.name, readonly=not writable)
            except imaplib.IMAP4.readonly:
                self._connection.imap.is_readonly = True
                opened = self.client._process_select_response(
                    self._connection.imap.untagged_responses
                )
            if not {b"UIDVALIDITY", b"EXISTS"} <= opened.keys():
                raise ValueError("half an answer to SELECT")
            if self.validity.setdefault(folder, opened[b"UIDVALIDITY"]) != opened[b"UIDVALIDITY"]:
                raise TryAgainError(f"the server has just renumbered {folder.name}", "try again")
            for kind in _UPDATE_RESPONSES:
                self._connection.imap.untagged_responses.pop(kind, None)
            self._open, self._opened = (folder, writable), opened
        return self._opened

    def search(self, *criteria: str) -> set[int]:
        """Return the UIDs in the open folder that match the criteria."""
        self._connection.imap.untagged_responses.pop(
            "SEARCH", None
        )  # A failed search may leave one.
        return set(self.client.search(criteria))

    def matching(self, uids: Sequence[int], *criteria: str) -> list[int]:
        """Return those of `uids` that are in the open folder and match the criteria."""
        found = self.search("UID", ",".join(map(str, uids)), *criteria) if uids else ()
        return [uid for uid in uids if uid in found]

    def fetch(
        self, folder: Folder, uids: Sequence[int], items: Sequence[str]
    ) -> tuple[dict[int, Any], ImapRefusal | None]:
        """Return the responses by UID, and the refusal if the server stopped partway.

        A broken or silent connection counts as a refusal, since one message may be the cause.
        """
        self.select(folder)
        imap = self._connection.imap
        try:
            with self.requesting(RequestKind.MESSAGES):
                return dict(self.client.fetch(uids, items)), None
        except (OSError, imaplib.IMAP4.abort):
            return {}, ImapRefusal(
                RequestKind.MESSAGES, "the connection breaks when mail is fetched"
            )
        except ImapRefusal as refusal:
            try:
                sent = imap.untagged_responses.pop("FETCH", [None])
                return dict(parse_fetch_response(sent, False)), refusal
            except (imaplib.IMAP4.error, ValueError):
                return {}, refusal

    @property
    def has_updates(self) -> bool:
        """Whether the server has reported a change to the open folder."""
        return any(kind in self._connection.imap.untagged_responses for kind in _UPDATE_RESPONSES)

    def listen(self, seconds: float) -> None:
        """Wait until the server reports a change to the open folder, for `seconds` at most."""
        if self.has_updates:
            return
        if not self._may_idle:
            time.sleep(seconds)
            self._responses("NOOP")
            return
        connection, deadline = self._connection, time.monotonic() + seconds
        with connection.timeout(_DEAD_LINK_SECONDS):
            tag = connection.imap._command("IDLE")
            while (
                not connection.imap.tagged_commands[tag]
                and connection.imap._get_response() is not None
            ):
                connection.imap._check_bye()
            if reply := connection.imap.tagged_commands[tag]:
                # The server refuses IDLE. Polling with NOOP will show any wider problem.
                self._may_idle = False
                del connection.imap.tagged_commands[tag]
                if (
                    refusal := ImapRefusal(RequestKind.FOLDER, repr(reply))
                ).kind == RefusalKind.WAIT:
                    raise refusal
                return
            while not self.has_updates and time.monotonic() < deadline:
                if connection.is_readable_within(deadline - time.monotonic()):
                    connection.imap._get_response()
                    connection.imap._check_bye()
            connection.imap.send(b"DONE\r\n")
            connection.imap._command_complete("IDLE", tag)


def _decoded(name: bytes) -> str:
    try:
        return str(imap_utf7.decode(name))
    except UnicodeError:  # One badly encoded name must not hide the other folders.
        return name.decode(errors="replace")
