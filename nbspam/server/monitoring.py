"""A server's counts of requests, and the client with which `nbspam status` asks for them.

The request is `STATS SPAMC/1.5`, which is nbspam's own addition to the protocol. The body of the
reply is one JSON object, whose fields docs/hooks.md lists.
"""

import json
import socket
import time
from collections import Counter
from typing import Any

from nbspam.errors import UnavailableError
from nbspam.labels import HAM, SPAM, UNSURE
from nbspam.model.verdict_headers import three_way
from nbspam.server.listeners import host_and_port
from nbspam.server.protocol import Answer, Request
from nbspam.util.times import iso_time

_TIMEOUT_SECONDS = 10
_MAX_REPLY_BYTES = 1 << 20


class Counts:
    """What a server has done since it started. Only the main thread may use this."""

    def __init__(self) -> None:
        self._started = time.time()
        self._requests: Counter[str] = Counter()
        self._verdicts = dict.fromkeys([HAM, UNSURE, SPAM], 0)
        self._errors = 0

    def add(self, request: Request | None, answer: Answer) -> None:
        """Count a request. It is None if not even its first lines could be read."""
        if request and request.verb == "STATS":
            return  # Monitoring a server should not change its counts.
        self._requests[request.verb if request else "malformed"] += 1
        if answer.result:
            self._verdicts[three_way(answer.result)] += 1
        if answer.is_error:
            self._errors += 1

    def as_json(self) -> dict[str, object]:
        """Return the counts as the fields of a STATS reply."""
        return {
            "started": iso_time(self._started),
            "requests": self._requests.total(),
            "verbs": dict(sorted(self._requests.items())),
            "verdicts": self._verdicts,
            "errors": self._errors,
        }


def ask(socket_path: str | None, host: str | None) -> dict[str, Any]:
    """Return the STATS of the server at a Unix socket, or else at `host`, which is HOST:PORT.

    Raises UnavailableError if there is no answer in time, or if it is not nbspam's.
    """
    where = socket_path or host
    try:
        with _connect(socket_path, host) as connection:
            connection.sendall(b"STATS SPAMC/1.5\r\n\r\n")
            with connection.makefile("rb") as file:
                response = file.read(_MAX_REPLY_BYTES)
    except OSError as error:
        remedy = "check the address, and that nbspam serve is running"
        if isinstance(error, PermissionError):
            remedy = "run this as a member of the socket's group"
        cause = f"no answer from {where}: {error.strerror or error}"
        raise UnavailableError(cause, remedy) from error
    try:
        fields = json.loads(response.partition(b"\r\n\r\n")[2])
    except ValueError:
        fields = None
    if not (isinstance(fields, dict) and "verdicts" in fields):
        raise UnavailableError(
            f"the server at {where} does not give its counts",
            "check that it is nbspam serve, and restart it if you have upgraded",
        )
    return fields


def _connect(socket_path: str | None, host: str | None) -> socket.socket:
    if not socket_path:
        return socket.create_connection(host_and_port(host or ""), _TIMEOUT_SECONDS)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(_TIMEOUT_SECONDS)
        connection.connect(socket_path)
    except OSError:
        connection.close()
        raise
    return connection
