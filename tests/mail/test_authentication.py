"""Authentication-Results, as servers write it and as senders try to bend it."""

import pytest

from nbspam.mail import authentication
from nbspam.mail.authentication import FAILED, PASSED, UNCHECKED
from nbspam.tokenizer import Tokenizer


def message(*reports, sender="Dana <dana@mail.example.org>"):
    fields = "".join(f"Authentication-Results: {report}\n" for report in reports)
    return Tokenizer().parse(f"{fields}From: {sender}\nTo: kim@example.net\n\nHello\n".encode())


@pytest.mark.parametrize(
    "report",
    [
        'mx; spf=fail smtp.mailfrom="x; dmarc=pass"@example.com; dmarc=fail',
        'mx; spf=fail smtp.mailfrom="x\\"; dmarc=pass; (("@example.com; dmarc=fail',
        "mx; spf=fail (a (b); dmarc=pass (c)); dmarc=fail",
        'mx; spf=fail (a \\); dmarc=pass "); dmarc=fail',
        "mx; spf=fail smtp.mailfrom=dmarc=pass@example.com; dmarc=fail",
        "mx; spf=fail reason=no dkim=pass; dmarc=fail",
        "mx 1; SPF / 1 (version) = Fail;\n\tdmarc/1=fail",
        "spf=fail (sender IP is 192.0.2.1)\n smtp.mailfrom=example.org;dmarc=fail action=none",
        "mx; spf=fail; dmarc=fail (unclosed; dkim=pass",
        "mx; spf=fail " + "(" * 5000 + "; dkim=pass" + ")" * 5000 + "; dmarc=fail",
    ],
    ids=lambda report: report[:50],
)
def test_a_result_counts_only_where_the_grammar_has_one(report):
    parsed = message(report)
    assert authentication.authentication_of(parsed.fields) == FAILED
    assert Tokenizer().features(parsed).sections().trace == {b"auth:spf=fail", b"auth:dmarc=fail"}


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("mx; none", UNCHECKED),
        ("mx; spf=fail; dmarc=pass", PASSED),
        ("mx; dmarc=pass; dmarc=fail", FAILED),
        ("mx; dkim=pass header.d=example.org; dmarc=fail", FAILED),
        ("mx; spf=softfail; dkim=none; dmarc=none", FAILED),
        ("mx; dkim=fail header.d=example.org", UNCHECKED),
        ("mx; dkim=fail header.d=example.org; spf=pass smtp.mailfrom=list.example.com", UNCHECKED),
        ("mx; spf=fail; dkim=pass header.d=example.org; dmarc=none", PASSED),
        ("mx; dkim=pass header.i=@news.example.org", PASSED),
        ('mx; spf=pass smtp.mailfrom="bounce@example.org"', PASSED),
        ('mx; spf=pass smtp.mailfrom="a@example.org "@example.com', UNCHECKED),
        ("mx; dkim=pass (header.d=example.org) header.d=example.com", UNCHECKED),
        ("mx; dkim=pass header.d=notexample.org", UNCHECKED),
    ],
)
def test_the_state_that_one_field_claims(report, expected):
    assert authentication.authentication_of(message(report).fields) == expected


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        ([], UNCHECKED),
        (["mx; none", "other; dmarc=pass"], UNCHECKED),
        (["mx; none", "other; none", "mx; dmarc=pass"], UNCHECKED),
        (["spf=none", "dmarc=pass"], UNCHECKED),
        (["mx; dmarc=none", "mx; dmarc=pass"], UNCHECKED),
        (["mx; spf=fail", "mx; dmarc=pass"], FAILED),
        (["mx/4F2A; none", "mx/4F2B; dmarc=fail"], FAILED),
        (["a.example.net; none", "b.example.net; dmarc=pass"], PASSED),
    ],
)
def test_only_the_topmost_servers_fields_are_read(reports, expected):
    assert authentication.authentication_of(message(*reports).fields) == expected


def test_a_display_name_does_not_align():
    posing = message("mx; dkim=pass header.d=example.com", sender='"<a@example.com>" <a@bank.test>')
    assert authentication.authentication_of(posing.fields) == UNCHECKED
