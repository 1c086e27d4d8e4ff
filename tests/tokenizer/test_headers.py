import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbspam import tokenize
from nbspam.tokenizer import SENDER_PREFIXES, TRACE_PREFIXES, Tokenizer, ngrams
from tests.support import sample_mail

MESSAGE = b"""From: "help@bank.example" <News@Mail.Shop.co.uk>
Reply-To: desk@other.co.uk
DKIM-Signature: v=1; bh=abcd=; d=shop.co.uk; s=key
Message-ID: <20260105.a1B2@shop.co.uk>
Subject: Sale

See https://www.shop.co.uk/sale
"""


def of_kind(prefix, raw):
    return {token for token in tokenize(raw) if token.startswith(prefix)}


@pytest.mark.parametrize(
    ("sender", "poses"),
    [
        ("help@bank.example <a@shop.example>", True),
        ('"Bank <help@bank.example>" <a@shop.example>', True),
        ("a@shop.example (<help@bank.example>)", True),
        ("=?utf-8?q?help=40bank.example?= <a@shop.example>", True),
        ("help\uff20bank.example <a@shop.example>", True),
        ('"A@Shop.example" <a@shop.example>', False),
        ('"Dana @ Shop, dana@home" <a@shop.example>', False),
    ],
)
def test_a_display_name_that_holds_another_address(sender, poses):
    raw = f"From: {sender}\n\nHello".encode()
    assert ("agree:name=no" in tokenize(raw)) == poses
    assert {token for token in of_kind("from:", raw) if "@" in token} == {"from:a@shop.example"}


def test_who_sent_it_and_whether_the_parts_agree():
    assert of_kind(("agree:", "signer:", "id:", "order:"), MESSAGE) == {
        "agree:signer=yes",
        "agree:links=yes",
        "agree:reply-to=no",
        "agree:name=no",
        "signer:shop.co.uk",
        "id:<99999999.a",
        "order:from>reply-to",
        "order:reply-to>message-id",
        "order:message-id>subject",
    }
    assert "from:news@mail.shop.co.uk" in tokenize(MESSAGE)


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        (
            ["mx; spf=pass (dkim=fail); DKIM=pass; dmarc=fail"],
            "spf=pass dkim=pass dmarc=fail server=mx",
        ),
        (["mx; arc=none", "mx; dkim=pass"], "dkim=pass server=mx several-fields=mx"),
        (["mx; dkim=fail", "mx; dmarc=fail"], "dkim=fail dmarc=fail"),
        (["mx; dkim=fail", "forged; dmarc=pass"], "dkim=fail"),
        (["mx; dkim=fail", "mx; dkim=pass"], "dkim=fail"),
        (["spf=none (x) smtp.mailfrom=a; dkim=none; compauth=fail"], "spf=none dkim=none"),
    ],
)
def test_only_the_receiving_servers_results_count(reports, expected):
    raw = "".join(f"Authentication-Results: {each}\n" for each in reports).encode() + MESSAGE
    assert of_kind("auth:", raw) == {f"auth:{each}" for each in expected.split()}


def test_verdicts_and_mailbox_state_change_no_feature():
    added = b"X-Spam-Flag: YES\nX-Rspamd-Score: 9\nStatus: RO\nX-UID: 7\nX-New-Filter: junk\n"
    marked = MESSAGE.replace(b"Subject: ", added + b"Subject: [SPAM] ")
    plain, other = Tokenizer().features(MESSAGE), Tokenizer().features(marked)
    assert (plain.sections(), plain.ngrams) == (other.sections(), other.ngrams)


def test_a_tokens_prefix_tells_its_section():
    for raw in [MESSAGE, *(raw for _, raw in sample_mail())]:
        body, sender, route = Tokenizer().features(raw).sections()
        assert not any(token.startswith(SENDER_PREFIXES + TRACE_PREFIXES) for token in body)
        assert all(token.startswith(SENDER_PREFIXES) for token in sender)
        assert all(token.startswith(TRACE_PREFIXES) for token in route)


@given(st.lists(st.binary(max_size=200) | st.binary(max_size=3), max_size=5), st.integers(1, 2))
def test_both_ways_to_grams_follow_the_definition(pieces, copies):
    samples = [piece * copies for piece in pieces]
    expected = list(map(ngrams_by_definition, samples))
    assert ngrams.with_numpy(samples) == list(map(ngrams.without_numpy, samples)) == expected


@given(st.text(" \t\n\v\f\r\x1c\xa0ab", max_size=30), st.integers(1, 200))
def test_grams_are_of_the_opening_with_single_spaces(piece, copies):
    opening = f"{piece} {(piece * copies)[:3000]}".encode()
    expected = ngrams_by_definition(b" ".join(opening.split())[:1000])
    assert ngrams.of([(piece, piece * copies)]) == [expected]


def ngrams_by_definition(sample):
    runs = {sample[at : at + 4] for at in range(len(sample) - 3)}
    hashes = {(int.from_bytes(run, "little") * 2654435761 % 2**32) >> 15 for run in runs}
    return b"".join(each.to_bytes(2, "little") for each in sorted(hashes) if each < 1 << 16)
