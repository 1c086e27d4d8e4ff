"""One client's visit: read its request, answer it, and limit what it may use."""

import os
import socket
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import NamedTuple

from nbspam.errors import NbspamError
from nbspam.mail import budget
from nbspam.server.loop import READ, WRITE, Conversation, Wait, Work
from nbspam.server.protocol import Refusal, Reply, Request, RequestReader
from nbspam.server.service import Answer

# A TELL may wait long for a lock, and a large or intricate message takes long to read.
THREADS = {"teaching": 4, "slow": 2}
# The main thread gives a message this much, which is enough for most real mail.
_QUICK_BYTES = 128 << 10
_QUICK_STEPS = 15_000

_CHUNK_BYTES = 1 << 16
# A request may trickle in, and its reply out, for this many idle timeouts each.
_TIMEOUTS_PER_REQUEST = 4
_LINGER_SECONDS = 1.0

# Is given the request as far as it was read, its answer, and the seconds since the client came.
Record = Callable[[Request | None, Answer, float], None]


class Limits(NamedTuple):
    """What one client may use."""

    max_size: int = 64 << 20
    max_connections: int = 128
    timeout: float = 30.0


class Server:
    """Serves one request on each connection."""

    def __init__(
        self,
        answer: Callable[[Request], Answer],
        limits: Limits,
        note: Callable[[str], None],
        record: Record | None = None,
    ) -> None:
        self._answer = answer
        self._limits = limits
        self._note = note
        self._record = record

    def converse(self, connection: socket.socket) -> Conversation:
        """The whole visit, for a `Loop` to run."""
        start = time.monotonic()
        reader = RequestReader(self._limits.max_size)
        request: Request | None
        try:
            yield from self._read(connection, reader)
            request = reader.request()
        except ConnectionError:
            return
        except Exception as error:
            request, answer = reader.head, self._refused(error)
        else:
            answer = yield from self._work_on(request)
        if self._record and reader.started:
            self._record(request, answer, time.monotonic() - start)
        ended = reader.ended
        del reader, request  # a refused message may be large
        yield from self._send(connection, answer.reply)
        if not ended:
            yield from self._drain(connection)

    def _read(self, connection: socket.socket, reader: RequestReader) -> Conversation:
        deadline = self._deadline()
        while not reader.complete:
            if time.monotonic() > deadline or not (yield Wait(READ, self._limits.timeout)):
                raise Refusal("Timed out", os.EX_TEMPFAIL)
            reader.feed(connection.recv(_CHUNK_BYTES))
        if reader.ended or not reader.head or reader.head.verb in ("PING", "SKIP"):
            return
        with suppress(BlockingIOError):
            reader.feed(connection.recv(_CHUNK_BYTES))

    def _work_on(self, request: Request) -> Generator[Wait | Work, bool, Answer]:
        answers = []

        def job() -> None:
            try:
                answers.append(self._answer(request))
            except Exception as error:
                answers.append(self._refused(error))

        if request.verb == "TELL":
            yield Work(job, "teaching")
        elif len(request.message) > _QUICK_BYTES or not budget.within(_QUICK_STEPS, job):
            yield Work(job, "slow")
        return answers[0]

    def _refused(self, error: Exception) -> Answer:
        if not isinstance(error, Refusal):
            known = isinstance(error, NbspamError)
            self._note(str(error) if known else f"a request failed: {error!r}")
            error = Refusal("Failed; see the server's log", os.EX_TEMPFAIL)
        return Answer(error.reply(), outcome=f"refused: {error}")

    def _send(self, connection: socket.socket, reply: Reply) -> Conversation:
        if sum(map(len, reply)) < _CHUNK_BYTES:  # one packet, and so no wait for an ACK
            reply = [b"".join(reply)]
        deadline = self._deadline()
        for whole in reply:
            piece = memoryview(whole)
            while piece:
                try:
                    piece = piece[connection.send(piece) :]
                except BlockingIOError:
                    if time.monotonic() > deadline or not (yield Wait(WRITE, self._limits.timeout)):
                        raise TimeoutError from None

    def _drain(self, connection: socket.socket) -> Conversation:
        """Closing with input unread would reset the connection, and lose the reply."""
        connection.shutdown(socket.SHUT_WR)
        deadline = self._deadline()
        while time.monotonic() < deadline and (yield Wait(READ, _LINGER_SECONDS)):
            if not connection.recv(_CHUNK_BYTES):
                return

    def _deadline(self) -> float:
        return time.monotonic() + _TIMEOUTS_PER_REQUEST * self._limits.timeout
