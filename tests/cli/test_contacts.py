"""`allow --from`, with address books as various programs export them."""

import pytest

from tests.support import SPAM, assert_refused, run, run_json

EXPECTED = ["kim@example.org", "kim@work.example", "winners@megadraw.test"]
VCARD = """\
BEGIN:VCARD
VERSION:3.0
FN:Kim Müller
item1.EMAIL;type=INTERNET;type=pref:Kim@Example.org
email;TYPE="work,x:y":mailto:kim@wo
 rk.example
IMPP:xmpp:chat@example.net
NOTE:Never answer scam@example.net
END:VCARD
BEGIN:VCARD
VERSION:2.1
EMAIL;INTERNET;ENCODING=QUOTED-PRINTABLE:winners=40mega=
draw.test
EMAIL:kim@example.org
END:VCARD
"""
GOOGLE = """\
First Name,Notes,E-mail 1 - Label,E-mail 1 - Value,IM 1 - Value
Lee,"No email, only
a phone",,,
Kim Müller,scam@example.net,* Home,Kim@Example.org ::: kim@work.example,chat@example.net
Draw,,,winners@megadraw.test,
"""
FILES = {
    "vCard": VCARD.encode(),
    "vCard with CRLF": VCARD.replace("\n", "\r\n").encode("utf-8-sig"),
    "vCard with trailing spaces": VCARD.replace("\n", " \n").encode(),
    "vCard in UTF-16": VCARD.encode("utf-16"),
    "Google": GOOGLE.encode(),
    "title and semicolons": ("Email contacts\n\n" + GOOGLE.replace(",", ";")).encode("cp1252"),
    "tabs in UTF-16": GOOGLE.replace(",", "\t").encode("utf-16"),
    "Outlook": b'"Name","E-mail Address","E-mail Display Name","E-mail 2 Address"\r\n'
    b'"Kim","kim@example.org","Kim (kim@example.org)","kim@work.example"\r\n'
    b'"Draw","winners@megadraw.test","Draw",""\r\n',
    "French headings": "Nom,Adresse électronique,Notes\nKim,kim@example.org,voir scam@example.net\n"
    "Kim,kim@work.example\nDraw,winners@megadraw.test\n".encode(),
    "a plain list": b"Kim <kim@example.org>\nkim@work.example\nwinners@megadraw.test\n",
}


@pytest.fixture
def contacts(tmp_path):
    (tmp_path / "contacts.vcf").write_text(VCARD)
    return tmp_path / "contacts.vcf"


def rules(kind, model):
    return sorted(rule["entry"] for rule in run_json(kind, "-m", model))


@pytest.mark.parametrize("name", FILES)
def test_each_export_gives_the_same_rules(model, contacts, name):
    contacts.write_bytes(FILES[name])
    done = run("allow", "--from", contacts, "-m", model, check=True)
    assert (done.stdout, done.stderr) == (b"Allowed 3 addresses.\n", b"")
    assert rules("allow", model) == EXPECTED
    assert run_json("classify", "-m", model, stdin=SPAM)[0]["verdict"] == "ham"


def test_a_second_import_adds_only_what_is_new_and_can_be_undone(model, contacts):
    run("allow", "kim@example.org", "@other.example", "-m", model, check=True)
    run("block", "winners@megadraw.test", "-m", model, check=True)
    done = run("allow", "--from", contacts, "-m", model, check=True)
    assert done.stdout == b"Allowed 1 address. Already allowed: 1.\n"
    assert b"(blocked): winners@megadraw.test" in done.stderr
    removed = run_json("allow", "--remove", "--from", contacts, "-m", model)
    assert [rule["entry"] for rule in removed] == EXPECTED[:2]
    assert rules("allow", model) == ["@other.example"]
    assert rules("block", model) == ["winners@megadraw.test"]


def test_the_users_own_address_is_not_allowed(model, contacts, tmp_path):
    settings = tmp_path / "config.toml"
    settings.touch(0o600)
    settings.write_text('[accounts.home]\naddress = "imaps://kim@example.org@mail.example.org"\n')
    done = run("allow", "--from", contacts, "--config", settings, "-m", model, check=True)
    assert b"your own" in done.stderr and rules("allow", model) == EXPECTED[1:]


def test_a_contact_never_allows_a_whole_domain(model, contacts):
    contacts.write_text(VCARD + "EMAIL:@gmail.com\nEMAIL:*@example.com\nEMAIL:example.net\n")
    done = run("allow", "--from", contacts, "-m", model, check=True)
    assert b"Skipped 3 addresses" in done.stderr and rules("allow", model) == EXPECTED


def test_mistakes_change_nothing(model, contacts):
    assert_refused(run("allow", "c.vcf", "-m", model), 64, "allow --from c.vcf")
    assert_refused(run("allow", "--from", "missing.vcf", "-m", model), 66, "missing.vcf")
    for content, cause in [
        (b"Name,Phone\nKim,1\n", "no email address"),
        (b"PK\3\0", "not a text"),
    ]:
        contacts.write_bytes(content)
        assert_refused(run("allow", "--from", contacts, "-m", model), 65, cause)
    assert rules("allow", model) == []
