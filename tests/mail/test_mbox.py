import io

from hypothesis import given
from hypothesis import strategies as st

from nbspam.mail import mbox
from tests.mail.strategies import MAIL

ENVELOPE = b"From a@example.org Mon Jan  5 10:00:00 2026\n"


class Trickle(io.BytesIO):
    def __init__(self, data, step):
        super().__init__(data)
        self.step = step

    def read1(self, _):
        return super().read1(self.step)


@given(st.lists(MAIL, max_size=5), st.integers(1, 700))
def test_messages_come_back_however_the_stream_is_cut(bodies, step):
    messages = [
        ENVELOPE + body.replace(b"From ", b">From ") + b"x" * 400 + b"\n" for body in bodies
    ]
    assert list(mbox.split(Trickle(b"".join(messages), step))) == messages


@given(MAIL, st.integers(1, 50))
def test_no_byte_is_lost(raw, step):
    assert b"".join(mbox.split(Trickle(ENVELOPE + raw, step))) == ENVELOPE + raw


def test_only_what_looks_like_an_envelope_separates():
    messages = [
        ENVELOPE + b"To: a\n\nFrom the desk of the manager\nSubject: money\n\n",
        b"From caf\xe9@example.org\r\nTo: b\r\n\r\nFrom 10:00 we meet\r\n",
        b"From - Tue, 6 Jan 2026 10:00:00 +0100\nno headers\n",
    ]
    assert list(mbox.split(io.BytesIO(b"".join(messages)))) == messages


def test_the_folders_own_state_is_no_message():
    state = ENVELOPE + b"Subject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA\n\n"
    assert list(mbox.split(io.BytesIO(state + ENVELOPE))) == [ENVELOPE]
