"""How authentication results affect tokens and allow rules, and whose results are believed."""

import re
import subprocess
import sys

import pytest

import nbspam
from nbspam.mail.authentication import FAILED, PASSED, UNCHECKED
from nbspam.mail.headers import fields_of
from nbspam.model.own_servers import OwnServers
from nbspam.store import reading
from tests.mail.providers import LAYOUTS, results
from tests.support import SPAM, assert_refused, run, run_json, sample_mail

SENDER = "winners@megadraw.test"
ON_A_LIST = b"List-Id: Gardening <garden.lists.example.org>\n"


def field(value):
    return f"Authentication-Results: {value}\n".encode()


def sent_by(sender):
    return re.sub(rb"(?m)^From: .*", b"From: " + sender.encode(), SPAM)


def rule_applied(model, raw):
    (result,) = run_json("classify", "-m", model, stdin=raw)
    assert (result["verdict"] == "ham") == (result["entry"] or "").startswith("allow")
    return result["entry"]


@pytest.fixture
def trained_at(tmp_path):
    """Train on the sample mail, with `fields` on top of every message or of the first few ham."""

    def train(fields, on_ham=None, on_spam=True):
        for number, (label, raw) in enumerate(sample_mail()):
            has_fields = on_spam if label == "spam" else on_ham is None or number < on_ham
            (tmp_path / "mail" / label).mkdir(parents=True, exist_ok=True)
            path = tmp_path / "mail" / label / f"{number}.eml"
            path.write_bytes(fields + raw if has_fields else raw)
        run("train", tmp_path / "mail", "-k", 0.1, "-m", tmp_path / "m.joblib", check=True)
        return tmp_path / "m.joblib"

    return train


def state(model, raw):
    return OwnServers.of(reading.load(model).counts).authentication_of(fields_of(raw))


@pytest.mark.parametrize("provider", LAYOUTS)
def test_each_providers_results_are_tokens(provider):
    (message,) = run_json("tokenize", stdin=results(provider, dkim="none", dmarc="fail") + SPAM)
    assert {"auth:spf=pass", "auth:dkim=none", "auth:dmarc=fail"} <= set(message["tokens"])


@pytest.mark.parametrize("provider", LAYOUTS)
def test_a_forgery_of_an_allowed_sender_is_caught_at_each_provider(model, provider):
    run("allow", SENDER, "-m", model, check=True)
    assert rule_applied(model, results(provider, dmarc="fail") + SPAM) is None
    assert rule_applied(model, results(provider) + SPAM) == f"allow {SENDER}"


@pytest.mark.parametrize("provider", LAYOUTS)
def test_a_provider_is_believed_once_its_mail_has_been_learned(model, trained_at, provider):
    assert state(model, results(provider) + SPAM) == UNCHECKED
    assert state(trained_at(results(provider)), results(provider) + SPAM) == PASSED


def test_another_servers_pass_is_not_believed_but_its_failure_is(trained_at):
    model = trained_at(results("gmail"))
    assert state(model, field("mx.megadraw.test; dmarc=pass") + SPAM) == UNCHECKED
    assert state(model, field("dmarc=pass") + SPAM) == UNCHECKED
    assert state(model, field("mx.megadraw.test; dmarc=fail") + SPAM) == FAILED


@pytest.mark.parametrize(
    ("on_ham", "on_spam", "expected"),
    [(0, True, UNCHECKED), (4, False, UNCHECKED), (5, True, PASSED)],
    ids=["spam alone", "a few forwarded messages", "the newest mail"],
)
def test_a_server_must_have_passed_some_wanted_mail(trained_at, on_ham, on_spam, expected):
    model = trained_at(results("gmail"), on_ham, on_spam)
    assert state(model, results("gmail") + SPAM) == expected


@pytest.mark.parametrize(("on_spam", "expected"), [(False, UNCHECKED), (True, PASSED)])
def test_beside_a_large_archive_the_spam_shows_todays_server(on_spam, expected):
    classifier = nbspam.Classifier()
    for number in range(100):
        raw = f"From: a@example.org\nSubject: {number}\n\nword{number}".encode()
        has_fields = number < 5 or (number >= 90 and on_spam)
        label = "ham" if number < 90 else "spam"
        classifier.learn(results("gmail") + raw if has_fields else raw, label)
    servers = OwnServers.of(classifier.model.counts)
    assert servers.authentication_of(fields_of(results("gmail") + SPAM)) == expected


def test_a_sender_cannot_add_a_field_under_a_server_that_writes_one(trained_at):
    model = trained_at(results("gmail"))
    run("allow", SENDER, "list:garden.lists.example.org", "-m", model, check=True)
    forged = field("mx.google.com; dkim=pass header.d=example.org; dmarc=pass")
    assert state(model, field("mx.google.com; spf=none") + forged + SPAM) == UNCHECKED
    failed = field("mx.google.com; spf=softfail")
    assert rule_applied(model, failed + forged + ON_A_LIST + SPAM) is None


def test_a_broken_dkim_signature_counts_as_none(model):
    run("allow", SENDER, "-m", model, check=True)
    broken = results("gmail", "megadraw.test", spf="none", dkim="fail", dmarc="none")
    assert rule_applied(model, broken + SPAM) == f"allow {SENDER}"


@pytest.mark.parametrize(
    ("signer", "is_allowed"), [("example.org", True), ("megadraw.test", False)]
)
def test_an_allowed_list_needs_its_own_pass_if_the_poster_fails(model, signer, is_allowed):
    run("allow", SENDER, "list:garden.lists.example.org", "-m", model, check=True)
    post = results("gmail", signer, dmarc="fail") + ON_A_LIST + SPAM
    expected = "allow list:garden.lists.example.org" if is_allowed else None
    assert rule_applied(model, post) == expected


@pytest.mark.parametrize("provider", LAYOUTS)
def test_an_allowed_list_holds_at_each_provider(trained_at, provider):
    model = trained_at(results(provider))
    run("allow", "list:garden.lists.example.org", "-m", model, check=True)
    post = results(provider, "example.org", dmarc="fail") + ON_A_LIST + SPAM
    assert rule_applied(model, post) == "allow list:garden.lists.example.org"


def test_forwarded_mail_passes_where_the_server_writes_spf_first(trained_at):
    model = trained_at(results("proton"))
    run("allow", SENDER, "-m", model, check=True)
    assert rule_applied(model, results("proton", spf="softfail") + SPAM) == f"allow {SENDER}"


@pytest.mark.parametrize(
    ("domain", "signer", "expected"),
    [
        ("smith.me.uk", "jones.me.uk", UNCHECKED),
        ("smith.me.uk", "me.uk", UNCHECKED),
        ("kim.github.io", "lee.github.io", UNCHECKED),
        ("a.公司.cn", "b.xn--55qx5d.cn", UNCHECKED),
        ("smith.me.uk", "mail.smith.me.uk", PASSED),
        ("news.go.de", "mail.go.de", PASSED),
        ("bücher.example", "mail.xn--bcher-kva.example", PASSED),
    ],
)
def test_only_a_domains_owner_can_vouch_for_it(trained_at, domain, signer, expected):
    raw = results("gmail", signer, dmarc="none") + sent_by(f"kim@{domain}")
    assert state(trained_at(results("gmail")), raw) == expected


def test_a_registrable_domain_needs_no_at_sign(model):
    assert run_json("block", "smith.me.uk", "-m", model)[0]["entry"] == "@smith.me.uk"
    assert_refused(run("block", "news.smith.me.uk", "-m", model), 64, "domain or a mailing list")


@pytest.mark.parametrize("name", ["bücher.example", "उदाहरण.example"])
@pytest.mark.parametrize("prefix", ["", "kim@"])
@pytest.mark.parametrize("is_rule_in_unicode", [True, False])
def test_a_rule_matches_either_spelling(model, name, prefix, is_rule_in_unicode):
    spellings = [name.encode("idna").decode(), name]
    typed, other = reversed(spellings) if is_rule_in_unicode else spellings
    run("allow", prefix + typed, "-m", model, check=True)
    for domain in spellings:
        assert rule_applied(model, sent_by(f"kim@{domain}")) == f"allow {prefix or '@'}{typed}"
    run("allow", "--remove", prefix + other, "-m", model, check=True)
    assert run_json("allow", "-m", model) == []


def test_false_punycode_does_not_match_a_rule(model):
    run("allow", "@bank.example", "@bücher.bank.test", "-m", model, check=True)
    for domain in ("xn--bank-.example", "bücher.xn--bank-.test"):
        assert rule_applied(model, sent_by(f"kim@{domain}")) is None


@pytest.mark.parametrize(
    ("headers", "is_loaded"),
    [
        (results("gmail", "mail.megadraw.test", dmarc="none"), False),
        (results("gmail", "example.org", dmarc="fail") + ON_A_LIST, True),
    ],
    ids=["ordinary mail", "a list's subdomain"],
)
def test_filter_loads_the_public_suffix_list_only_when_needed(model, headers, is_loaded):
    run("allow", SENDER, "list:garden.lists.example.org", "-m", model, check=True)
    command = [sys.executable, "-X", "importtime", "-m", "nbspam", "filter", "-m", model]
    done = subprocess.run(command, input=headers + SPAM, capture_output=True, check=True)
    assert b"X-Nbspam-Entry: allow" in done.stdout
    assert (b"publicsuffixlist" in done.stderr) == is_loaded
