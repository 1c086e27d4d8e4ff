"""`sort` with each provider's authentication results, and with results that a sender forged."""

import pytest

from tests.mail.providers import LAYOUTS, results
from tests.mailboxes.users import DAY
from tests.sorting.support import command, enter, mail

BANK = "alerts@bank.example"
LIST = "List-Id: <garden.lists.example.org>\n"


def at(provider, domain="bank.example", **outcomes):
    return results(provider, domain, **outcomes).decode()


def first_run(maildir, tmp_path, headers, kept=BANK):
    """Train a new model on a mailbox whose mail all has `headers`, and return the model's path."""
    for number in range(120):
        sender = kept if number < 8 else None
        maildir.add(mail("ham", sender, headers=headers), "Archive", "S", age=10 * DAY)
        maildir.add(mail("spam", headers=headers), "Junk", age=10 * DAY)
    command(maildir, tmp_path / "new.joblib", "--suspects", "Suspects")
    return tmp_path / "new.joblib"


def places_after_sort(maildir, model, messages):
    command(maildir, model, "--suspects", "Suspects")
    return [maildir.where(raw)[0] for raw in messages]


@pytest.mark.parametrize("provider", LAYOUTS)
def test_real_mail_is_spared_and_forgeries_are_not(maildir, tmp_path, provider):
    model = first_run(maildir, tmp_path, at(provider))
    enter(model, "allow", "jo@friend.example")
    enter(model, "allow", "list:garden.lists.example.org")
    failed = at(provider, "forger.example", dmarc="fail")
    list_passed = at(provider, "example.org", dmarc="fail")
    wanted = [
        maildir.add(mail("spam", BANK, headers=at(provider))),
        maildir.add(mail("spam", headers=list_passed + LIST)),
    ]
    forged = [
        maildir.add(mail("spam", BANK, headers=failed)),
        maildir.add(mail("spam", headers=failed + LIST)),
        maildir.add(mail("spam", "jo@friend.example", headers=failed), "Junk"),
    ]
    places = places_after_sort(maildir, model, wanted + forged)
    assert places[:2] == ["INBOX"] * 2
    # The model has seen no list mail, so the forged post may be too unfamiliar for Junk.
    assert places[2:] in (["Junk"] * 3, ["Junk", "Suspects", "Junk"])


def test_where_the_server_writes_no_results_a_senders_own_earn_nothing(maildir, tmp_path):
    model = first_run(maildir, tmp_path, headers="")
    forged = maildir.add(mail("spam", BANK, headers=at("gmail")))
    plain = maildir.add(mail("spam", BANK))
    assert places_after_sort(maildir, model, [forged, plain]) == ["Suspects", "Suspects"]


def test_only_the_owner_of_a_domain_vouches_for_it(maildir, tmp_path):
    sender = "kim@smith.me.uk"
    model = first_run(maildir, tmp_path, at("gmail"), kept=sender)
    messages = [
        maildir.add(mail("spam", sender, headers=at("gmail", signer, dmarc="none")))
        for signer in ("mail.smith.me.uk", "jones.me.uk")
    ]
    assert places_after_sort(maildir, model, messages) == ["INBOX", "Suspects"]
