import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbspam.mail.identity import MessageSummary, identity_of, summary_of
from nbspam.tokenizer import Tokenizer

MAIL = (
    b"From: Ann <ann@example.org>\nTo: bob@example.org\nSubject: Lunch on Friday\n"
    b"Date: Mon, 5 Jan 2026 10:00:00 +0100\nMessage-ID: <1@example.org>\n\n"
    b"Shall we meet?\nFrom noon I am free.\n"
)
UNDATED = MAIL.replace(b"Date:", b"X-Was:")
TAGS = ["[SPAM]", "***SPAM***", "*****SPAM(5.2)*****", "*** Spam ***", "{Spam?}", "SPAM:", "[EXT] "]

DELIVERIES = [
    lambda raw: b"Received: from a\n\tby b; Mon, 5 Jan 2026 10:00:01 +0100\n" + raw,
    lambda raw: b"Return-Path: <a@b>\nDelivered-To: bob\nX-Spam-Flag: YES\n" + raw,
    lambda raw: raw.replace(b"\n\n", b"\nStatus: RO\nContent-Length: 9\nX-UID: 7\n\n", 1),
    lambda raw: raw.replace(b"\n", b"\r\n"),
    lambda raw: raw.replace(b"\n", b"\r"),
    lambda raw: b"From a Mon Jan  5 10:00:00 2026\n" + raw.replace(b"\nFrom ", b"\n>From ") + b"\n",
    lambda raw: raw.replace(b"Lunch on", b"Lunch\n on"),
    lambda raw: raw.replace(b"Lunch on Friday", b"=?utf-8?q?=5BSPAM=5D_Lunch_on_Friday?="),
    lambda raw: raw.replace(b"Friday", b"Friday [SPAM]"),
    *(lambda raw, t=t: raw.replace(b"Lunch", t.encode() + b" Lunch") for t in TAGS),
]


@pytest.mark.parametrize("raw", [MAIL, UNDATED], ids=["dated", "undated"])
@pytest.mark.parametrize("deliver", DELIVERIES)
def test_delivery_does_not_change_an_identity(deliver, raw):
    assert deliver(raw) != raw
    assert identity_of(deliver(raw)) == identity_of(raw)


def test_all_that_the_sender_wrote_counts():
    changes = [b"ann@", b"bob@", b"Friday", b"10:00", b"<1@", b"meet"]
    others = [MAIL.replace(part, b"x" + part) for part in changes]
    others += [b"Subject: a\nno empty line", b"Subject: a\nanother", b"prose", "a b", "ab", b""]
    assert len(set(map(identity_of, [MAIL, *others]))) == len(others) + 1


def test_text_is_the_same_message_as_bytes_and_after_filtering():
    assert identity_of("café now") == identity_of("X-Nbspam-Verdict: ham\ncafé now\n".encode())


def test_identities_never_change():
    assert [identity_of(each).hex() for each in (MAIL, UNDATED, "text")] == [
        "78ed67da4454b83501829e34f7b6cf0c",
        "0c3a3d0879bddd44fb50df3067361b94",
        "3785c37dac3f0ba0b9ea9903ca67c583",
    ]


def test_a_large_message_is_the_same_with_either_line_end():
    large = MAIL + b"a line of an attachment\n" * 100_000
    assert identity_of(large) == identity_of(large.replace(b"\n", b"\r\n"))


@given(st.binary())
def test_any_bytes_give_an_identity_and_a_heading_that_is_text(noise):
    raw = b"Subject: \xff%s\nFrom: %s\nDate: %s\n\n" % (noise, noise, noise)
    assert len(identity_of(raw)) == 16
    summary = summary_of(Tokenizer().parse(raw))
    assert b"\n" not in "".join(summary).encode()
    assert list(summary.as_json()) == ["from", "subject", "date"]


def test_a_date_is_shown_in_iso_form_or_not_at_all():
    assert summary_of(Tokenizer().parse(MAIL)).as_json()["date"] == "2026-01-05T10:00:00+01:00"
    assert MessageSummary(date="31 Feb 2026 10:00 +9999").as_json()["date"] is None
