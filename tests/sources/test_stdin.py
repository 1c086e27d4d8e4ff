import io

import pytest

from nbspam import Inputs, NbspamError
from tests.sources.support import ENVELOPE, PACKERS, A, B, emlx, items_in, mbox_of, wrapped

NOT_ONE_MESSAGE = [
    (mbox_of(A, B), "--mbox"),
    (mbox_of(A, B).replace(b"\n", b"\r\n"), "--mbox"),
    (PACKERS["gzip"](mbox_of(A, B)), "--mbox"),
    (b"/home/kim/My Mail/one\n/home/kim/My Mail/two\n", "file names"),
    (b"Junk/cur/1767607200.M1P1.host:2,S\n", "file names"),
    (b"./a\0./b\0", "file names"),
    (b"a prize.eml\r\n", "file names"),
    (b"00001.7c53\n00002.9c40\n", "file names"),
    (b"1\n2\n", "file names"),
    (b"!BDN\0\0", "readpst"),
    (b"\x89PNG\r\n", "neither mail nor text"),
    (PACKERS["gzip"](A)[:-9], "damaged"),
]


@pytest.fixture
def piped(monkeypatch):
    def read(raw, learning=True, mbox=False):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(raw))))
        return [
            item.content for item in items_in(Inputs(["-"], mbox=mbox), False, learning=learning)
        ]

    return read


@pytest.mark.parametrize(("raw", "words"), NOT_ONE_MESSAGE, ids=range(len(NOT_ONE_MESSAGE)))
def test_what_is_not_one_message_is_classified_but_not_learned(raw, words, piped):
    with pytest.raises(NbspamError, match=words):
        piped(raw)
    assert len(piped(raw, learning=False)) == 1


@pytest.mark.parametrize(
    "raw",
    [
        ENVELOPE + A + b"\nFrom here on\nNote: be early\n",
        A + b"\n" + mbox_of(B, B),
        A + b"/etc/a\n/etc/b\n/etc/c\n/etc/d\n/etc/e\n",
        b"win a prize\n",
        b"https://example.org/new/a.eml\nhttps://example.org/b\n",
    ],
)
def test_one_message_is_learned(raw, piped):
    assert piped(raw) == [raw]


def test_a_message_is_taken_out_of_what_holds_it(piped):
    assert piped(PACKERS["xz"](A)) == piped(emlx(A)) == piped(wrapped(A)) == [A]


def test_a_mailbox_is_read_as_its_file_would_be(piped):
    box = PACKERS["gzip"](mbox_of(A, b"X-Status: D\n" + A, B))
    assert piped(box, mbox=True) == [ENVELOPE + A, ENVELOPE + B]
