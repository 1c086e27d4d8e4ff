"""Accept clients, read each one's request, send the answer, and limit what a client may use.

One thread serves them all, so a client who sends nothing costs only a descriptor.
"""

import asyncio
import os
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from nbspam.errors import explained
from nbspam.mail import budget
from nbspam.server.protocol import Refusal, Reply, Request, read_head, read_rest
from nbspam.server.service import Answer, Service

# The main thread gives a message this much, which is enough for most real mail.
_QUICK_BYTES = 128 << 10
_QUICK_STEPS = 15_000
_STACK_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 16

# A request may trickle in, and its reply out, for this many idle timeouts each.
_TIMEOUTS_PER_REQUEST = 4
_POLL_SECONDS = 0.2
# When every place is taken, a client that has kept us waiting this long gives up its own.
_PATIENCE_SECONDS = 1.0
_SECONDS_TO_FINISH = 10.0

# Is given the request as far as it was read, its answer, and the seconds since the client came.
LogRequest = Callable[[Request | None, Answer, float], None]


class Limits(NamedTuple):
    """What clients may use."""

    max_size: int = 64 << 20
    max_connections: int = 128
    timeout: float = 30


class Server:
    """Serves one request on each connection."""

    def __init__(
        self, service: Service, limits: Limits, note: Callable[[str], None], record: LogRequest
    ) -> None:
        self._service = service
        self._limits = limits
        self._note = note
        self._record = record
        self._visits: dict[socket.socket, asyncio.Task[None]] = {}
        self._waiting_since: dict[socket.socket, float] = {}  # clients whose turn it is to act
        # A TELL may wait long for a lock, and a large or intricate message takes long to read.
        threading.stack_size(_STACK_BYTES)
        self._teaching, self._slow = ThreadPoolExecutor(4), ThreadPoolExecutor(2)

    async def accept_until(self, stop: threading.Event, listener: socket.socket) -> None:
        """Accept clients until `stop` is set, and then those who have already connected."""
        listener.setblocking(False)
        while not stop.is_set():
            self._service.tend()
            if not await _is_ready(listener, _POLL_SECONDS):
                continue
            if len(self._visits) >= self._limits.max_connections or not self._accept(listener):
                await self._turn_away_slower_than(_PATIENCE_SECONDS)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline and self._accept(listener):
            pass

    async def finish(self) -> None:
        """Serve the requests in flight. Clients get a little time, and work all that it needs."""
        while self._visits:
            await self._turn_away_slower_than(_SECONDS_TO_FINISH)

    def _accept(self, listener: socket.socket) -> bool:
        try:
            client, _ = listener.accept()
        except (BlockingIOError, ConnectionError):
            return False
        except (OSError, MemoryError) as error:  # out of descriptors, most likely
            self._note(f"cannot accept a client: {explained(error)}")
            return False
        client.setblocking(False)
        self._visits[client] = asyncio.create_task(self._visit(client))
        return True

    async def _turn_away_slower_than(self, seconds: float) -> None:
        """End the slowest client's visit if it is that slow, and wait a little for one to end."""
        slowest = min(self._waiting_since, key=self._waiting_since.__getitem__, default=None)
        if slowest and time.monotonic() - self._waiting_since[slowest] > seconds:
            self._visits[slowest].cancel()
        if visits := self._visits.values():
            await asyncio.wait(visits, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(_POLL_SECONDS)

    async def _visit(self, client: socket.socket) -> None:
        try:
            with client, suppress(OSError):  # the client has gone, or is too slow
                await self._send(client, await self._reply_to(client))
                await self._drain(client)
        except Exception as error:
            self._note(f"turned a client away: {explained(error)}")
        finally:
            del self._visits[client]
            self._waiting_since.pop(client, None)

    async def _reply_to(self, client: socket.socket) -> Reply:
        start = self._waiting_since[client] = time.monotonic()
        receive = partial(self._receive, client, self._limits.timeout)
        request = None
        try:
            head = await read_head(receive)
            request = head._replace(message=b"")  # for the log, if the rest is refused
            request = await read_rest(head, receive, self._limits.max_size)
            del self._waiting_since[client]
            answer = await self._answer(request)
        except ConnectionError:
            raise
        except TimeoutError:
            answer = _refused(Refusal("Timed out", os.EX_TEMPFAIL))
        except Refusal as refusal:
            answer = _refused(refusal)
        except Exception as error:
            self._note(f"a request failed: {explained(error)}")
            answer = _refused(Refusal("Failed; see the server's log", os.EX_TEMPFAIL))
        self._record(request, answer, time.monotonic() - start)
        return answer.reply

    async def _answer(self, request: Request) -> Answer:
        answers: list[Answer] = []
        if request.verb != "TELL" and len(request.message) <= _QUICK_BYTES:
            budget.within(_QUICK_STEPS, lambda: answers.append(self._service.answer(request)))
        if answers:
            return answers[0]
        threads = self._teaching if request.verb == "TELL" else self._slow
        return await asyncio.wrap_future(threads.submit(self._service.answer, request))

    async def _send(self, client: socket.socket, reply: Reply) -> None:
        self._waiting_since[client] = time.monotonic()
        if sum(map(len, reply)) < _CHUNK_BYTES:  # one packet, and so no wait for an ACK
            reply = [b"".join(reply)]
        for whole in reply:
            piece = memoryview(whole)
            while piece:
                try:
                    piece = piece[client.send(piece) :]
                except BlockingIOError:
                    await self._wait_for(client, self._limits.timeout, to_write=True)

    async def _drain(self, client: socket.socket) -> None:
        """Read what is left, or closing would reset the connection and lose the reply."""
        client.shutdown(socket.SHUT_WR)
        while await self._receive(client, _PATIENCE_SECONDS):
            pass

    async def _receive(self, client: socket.socket, seconds: float) -> bytes:
        await self._wait_for(client, seconds)
        return client.recv(_CHUNK_BYTES)

    async def _wait_for(
        self, client: socket.socket, seconds: float, to_write: bool = False
    ) -> None:
        """Raises TimeoutError after `seconds`, or if the client's whole turn has been too long."""
        spent = time.monotonic() - self._waiting_since[client]
        is_overdue = spent > _TIMEOUTS_PER_REQUEST * self._limits.timeout
        if is_overdue or not await _is_ready(client, seconds, to_write):
            raise TimeoutError


def _refused(refusal: Refusal) -> Answer:
    return Answer(refusal.reply(), outcome=f"refused: {refusal}")


async def _is_ready(end: socket.socket, seconds: float, to_write: bool = False) -> bool:
    """Wait until a socket can be read or written, for at most `seconds`."""
    loop = asyncio.get_running_loop()
    ready: asyncio.Future[bool] = loop.create_future()

    def decide(is_ready: bool) -> None:
        if not ready.done():
            ready.set_result(is_ready)

    (loop.add_writer if to_write else loop.add_reader)(end.fileno(), decide, True)
    timer = loop.call_later(seconds, decide, False)
    try:
        return await ready
    finally:
        timer.cancel()
        (loop.remove_writer if to_write else loop.remove_reader)(end.fileno())
