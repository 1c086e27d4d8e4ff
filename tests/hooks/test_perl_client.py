"""SpamAssassin's own client library, Mail::SpamAssassin::Client, against `nbspam serve`."""

import json

import pytest

from tests.hooks import spamd
from tests.hooks.mail import taught, unseen, unstamped, verdicts
from tests.hooks.programs import call, require
from tests.support import HAM, SPAM

_SCRIPT = """
use JSON::PP; use Mail::SpamAssassin::Client;
my $client = Mail::SpamAssassin::Client->new({host => "127.0.0.1", port => shift});
my ($method, @more) = @ARGV;
my $message = join "", <STDIN>;
print JSON::PP->new->ascii->allow_nonref->encode(scalar $client->$method($message, @more));
"""


@pytest.fixture
def ask(home_model):
    perl = require("perl")
    if call([perl, "-MMail::SpamAssassin::Client", "-e1"]).returncode:
        pytest.skip("spamassassin is not installed")
    pair = spamd.tcp(home_model)

    def ask(method, message, *more):
        done = call([perl, "-e", _SCRIPT, pair.address, method, *more], message)
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout)

    with spamd.serving(pair):
        yield ask


def test_it_judges_and_teaches(ask, home_model):
    assert ask("ping", b"") == 1
    assert [ask("check", message)["isspam"] for message in (SPAM, HAM)] == ["True", "False"]
    assert "Verdict: spam" in ask("spam_report", SPAM)["report"]
    assert verdicts(ask("headers", SPAM)["message"].encode("latin-1")) == ["spam"]
    processed = ask("process", HAM)["message"].encode("latin-1")
    assert (verdicts(processed), unstamped(processed)) == (["ham"], HAM)
    message = unseen("perl")
    for kind, label in [(0, "spam"), (1, "ham"), (2, None)]:
        assert (ask("learn", message, kind), taught(home_model, message)) == (1, label)
