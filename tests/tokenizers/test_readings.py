"""Whatever is taken for hidden, rightly or wrongly, some reading holds the spam and no padding."""

import json
from pathlib import Path

import pytest

from nbspam import tokenize
from nbspam.mail import budget
from nbspam.tokenizers import Tokenizer
from tests.support import sample_mail, words
from tests.tokenizers.limits import HTML, each
from tests.tokenizers.test_disguises import words_and_hosts

SAMPLES = Path(__file__).with_name("misread")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text("utf-8"))
SPAM, HAM = each(b"spam# ", 50), each(b"ham# ", 200)


def readings(raw):
    """The bare words of each, the one that is learned first."""
    found = Tokenizer().readings(raw)
    assert found._replace(others=()) == Tokenizer().features(raw)
    return [{word for word in r.body.split() if b":" not in word} for r in (found, *found.others)]


def styled(style, text):
    return b'<div style="%s">%s</div>' % (style, text)


def alternatives(*parts):
    body = b"".join(b"\n--b\n" + part for part in parts)
    return b"Content-Type: multipart/alternative; boundary=b\n" + body + b"\n--b--\n"


@pytest.mark.parametrize("name", [name for name in EXPECTED if "shown" in EXPECTED[name]])
def test_what_each_sample_shows_is_read(name):
    raw = (SAMPLES / name).read_bytes()
    assert words_and_hosts(raw) >= words_and_hosts(EXPECTED[name]["shown"]) != set()


@pytest.mark.parametrize(
    "raw",
    [
        HTML + SPAM + styled(b"display:none", HAM),
        HTML + HAM + styled(b"color:white", SPAM),
        HTML + b"hello" + styled(b"color:white", SPAM) + styled(b"display:none", HAM),
        HTML + b"hello" + styled(b"color:white", SPAM + styled(b"display:none", HAM)),
        HTML + styled(b"font-size:0", HAM) + styled(b"opacity:0", SPAM),
        HTML + SPAM + styled(b"mso-hide:all", HAM),
        HTML + SPAM + b"<span style='float:left;height:0;overflow:hidden'>" + HAM,
        HTML + b"<img src=//a.example.org>" + styled(b"opacity:0", SPAM),
        alternatives(b"\n" + HAM, HTML + b"hello" + styled(b"color:white", SPAM)),
        alternatives(b"\n" + SPAM, HTML + HAM),
        alternatives(HTML + b"<p>" * 1000 + SPAM, HTML + HAM),
    ],
    ids=range(11),
)
def test_some_reading_is_the_spam_alone(raw):
    assert set(SPAM.split()) in readings(raw)


def test_the_second_reading_has_everything_in_its_place():
    page = (
        HTML
        + b"fr<b hidden>e</b>e <div hidden><p>one<p>two</div>three "
        + styled(b"opacity:0", HAM)
    )
    shown, whole, *_ = readings(page)
    assert shown == {b"fre", b"three"}
    assert whole == {b"free", b"one", b"two", b"three", *HAM.split()}


def test_hidden_links_are_in_the_second_reading():
    page = HTML + b"hello" + styled(b"display:none", b"<a href=//a.example.org>buy it</a>")
    found = Tokenizer().readings(page)
    assert b"url:" not in found.body
    assert all(b" url:a.example.org" in other.body for other in found.others) and found.others


def test_a_preview_line_makes_no_second_reading_unless_it_is_most_of_the_message():
    preview = styled(b"display:none", each(b"w# ", 40))
    assert len(readings(HTML + preview + HAM)) == 1
    assert len(readings(HTML + preview + b"hello")) > 1


def test_a_page_on_which_nothing_is_seen_is_learned_whole():
    assert words(HTML + styled(b"color:white", b"buy now")) == {"buy", "now"}


def test_honest_mail_has_one_reading():
    assert {len(readings(raw)) for label, raw in sample_mail() if label == "ham"} == {1}


@pytest.mark.parametrize(
    "page",
    [
        b"<html><head><title>a</title><style>p{color:red}</style></head><body></body></html>",
        b"<!doctype html><!-- a --><div>&nbsp;<br></div>\xc2\xa0",
    ],
)
def test_an_empty_page_does_not_hide_the_plain_part(page):
    assert words(alternatives(b"\nbuy now", HTML + page)) == {"buy", "now"}


def test_a_page_of_one_picture_is_not_empty():
    assert words(alternatives(b"\ndecoy", HTML + b"<img src=cid:1>")) == set()


def test_what_lies_past_the_limit_on_tags_is_read_as_plain_text():
    found = tokenize(HTML + b"<i></i>" * 5000 + b"<a href='//a.example.org'>caf&eacute;</a>")
    assert {"café", "url:a.example.org"} <= set(found)


def test_all_the_pages_of_a_message_share_one_budget():
    def page(number):
        sheet = b"<style>%s</style>" % (b"p{color:red}" * 300) + b"<p>" * 300
        return b"--b\n" + HTML + sheet + b"seen <b hidden>hidden%d</b>\n" % number

    head = b"Content-Type: multipart/mixed; boundary=b\n\n"
    assert words(head + page(0)) == {"seen"}
    found = words(head + b"".join(map(page, range(9))))
    assert "hidden0" not in found
    assert "hidden8" in found


@pytest.mark.parametrize("name", [name for name in EXPECTED if "slow" in EXPECTED[name]])
def test_costly_samples_use_up_the_budget_and_are_still_read(name, monkeypatch):
    spent = []

    class Noted(budget.Spent):
        def __init__(self):
            spent.append(self)

    monkeypatch.setattr(budget, "Spent", Noted)
    assert "x" in words((SAMPLES / name).read_bytes())
    assert spent
