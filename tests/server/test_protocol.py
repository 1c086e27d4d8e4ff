import asyncio
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbspam.model.scoring import Result
from nbspam.server.protocol import Refusal, read_head, read_rest
from nbspam.server.service import points

CHECK = b"CHECK SPAMC/1.5\r\n"
PIECES = [
    CHECK,
    b"\r\n",
    b"\n",
    b"Content-length: ",
    b"Compress: zlib\r\n",
    b"3",
    b"-1",
    b"\xb2",
    b":",
]


def read(data, step=7, max_size=1000):
    chunks = (data[at : at + step] for at in range(0, len(data), step))

    async def receive():
        return next(chunks, b"")

    async def whole():
        return await read_rest(await read_head(receive), receive, max_size)

    return asyncio.run(whole())


@given(st.binary(max_size=200), st.integers(1, 99), st.booleans(), st.booleans())
def test_a_message_arrives_whole_however_it_is_sent(message, step, compress, state_length):
    body = zlib.compress(message) if compress else message
    head = CHECK + b"X-New: 1\r\n" + b"Compress: zlib\r\n" * compress
    head += b"content-LENGTH: %d\r\n" % len(body) * state_length
    assert read(head + b"\r\n" + body, step).message == message


@given(st.binary(max_size=20), st.binary(min_size=1, max_size=20), st.integers(1, 99))
def test_what_follows_the_stated_length_is_ignored(message, surplus, step):
    head = CHECK + b"Content-length: %d\r\n\r\n" % len(message)
    assert read(head + message + surplus, step).message == message


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=12), st.booleans())
def test_anything_is_a_request_or_a_one_line_refusal(pieces, starts_well):
    try:
        request = read(CHECK * starts_well + b"".join(pieces), max_size=20)
    except ConnectionError:
        assert not (starts_well or any(pieces))
    except Refusal as refusal:
        assert refusal.answer().reply[0].count(b"\n") == 1
    else:
        assert len(request.message) <= 20


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", 76),
        (CHECK + b"Content-length: 9\r\n\r\nshort", 76),
        (CHECK + b"X: y\r\n" * 9000, 76),
        (CHECK + b"Compress: zlib\r\n\r\n" + zlib.compress(b"text")[:-3], 76),
        (CHECK + b"Content-length: 1001\r\n\r\n", 65),
        (CHECK + b"\r\n" + b"x" * 1001, 65),
        (CHECK + b"Compress: zlib\r\n\r\n" + zlib.compress(b"x" * 1001), 65),
    ],
    ids=range(7),
)
def test_refusals(data, code):
    with pytest.raises(Refusal) as caught:
        read(data, step=500)
    assert caught.value.code == code


@given(st.floats(0, 1), st.floats(0, 1), st.sampled_from(["spam", "ham", "unsure"]))
def test_points_reach_five_for_spam_alone(score, cutoff, verdict):
    printed = f"{points(Result(verdict, score, None, None, {}), cutoff):.1f}"
    assert (float(printed) >= 5) == (verdict == "spam")
