"""Which mail a user's corrections speak for."""

import pytest

import nbspam
from nbspam.mail.message import parse
from nbspam.model.origin import Origin, origin_of
from nbspam.store import user_corrections
from tests.hooks.mail import newsletter
from tests.support import HAM, SPAM, sample_mail

OTHER = {"ham": "spam", "spam": "ham"}


def user(path, lessons=(), layer=None):
    found = nbspam.load(path).for_user(layer or user_corrections.UserCorrections("kim", ""))
    for label, message in lessons:
        found.learn(message, label)
    return found


def post(number, label="ham", poster=None):
    poster = f"poster{number}@home{number}.example" if poster is None else poster
    return newsletter(number, label, poster, "club.example")


def numbered(number, label):
    return newsletter(number, label, f"The Club <news-{number}@club.example>")


def verdicts(classifier, messages):
    return {classifier.classify(message).verdict for message in messages}


@pytest.mark.parametrize("issue", [newsletter, post, numbered])
@pytest.mark.parametrize("label", ["ham", "spam"])
def test_two_corrections_decide_the_next_messages_and_no_others(sample_model, issue, label):
    site, following = nbspam.load(sample_model), [issue(n, label) for n in range(2, 8)]
    kim = user(sample_model, [(OTHER[label], issue(n, label)) for n in (0, 1)])
    assert OTHER[label] not in verdicts(site, following)
    assert verdicts(kim, following) == {OTHER[label]}
    changed = [raw for _, raw in sample_mail() if kim.classify(raw) != site.classify(raw)]
    assert not changed


def test_one_correction_decides_that_message_and_its_copies(sample_model):
    own = b"\nkestrel merlin hobby goshawk buzzard harrier osprey kite"
    kim = user(sample_model, [("spam", newsletter(0) + own)])
    copy = newsletter(0, sender="another@else.example") + own + b"\nPS hello"
    assert verdicts(kim, [newsletter(0) + own, copy]) == {"spam"}
    assert "spam" not in verdicts(kim, [newsletter(1)])


def test_real_spam_on_a_list_or_under_a_friends_name_loses_none_of_their_mail(sample_model):
    for issue in (post, newsletter):
        kim = user(sample_model, [("spam", issue(n, "spam")) for n in range(8)])
        assert verdicts(kim, [issue(n, "ham") for n in range(8)]) == {"ham"}


def test_junking_one_poster_does_not_junk_the_list(sample_model):
    kim = user(sample_model, [("spam", post(n, poster="bore@x.example")) for n in range(4)])
    assert verdicts(kim, [post(5, poster="bore@x.example")]) == {"spam"}
    assert "spam" not in verdicts(kim, map(post, range(5, 9)))


def test_a_user_can_change_their_mind(sample_model):
    kim = user(sample_model, [("spam", newsletter(n)) for n in range(5)])
    assert kim.learn(newsletter(0), "ham") == "moved"
    assert "spam" not in verdicts(kim, [newsletter(7)])
    for number in (5, 6):
        kim.learn(newsletter(number), "spam")
    assert verdicts(kim, [newsletter(7)]) == {"spam"}


def test_corrections_reach_any_cut_off(sample_model):
    kim = user(sample_model, [("spam", HAM), ("ham", SPAM)])
    kim.override_cutoffs(1e-9, 1 - 1e-9)
    assert [kim.classify(each).verdict for each in (HAM, SPAM)] == ["spam", "ham"]


def test_a_layer_holds_when_the_site_changes_its_mind(model):
    layer = user(model, [("ham", newsletter(n)) for n in (0, 1)]).user_corrections
    with nbspam.edit(model) as site:
        for number in range(8):
            site.learn(newsletter(number), "spam")
    assert nbspam.load(model).classify(newsletter(7)).verdict != "ham"
    assert verdicts(user(model, layer=layer), [newsletter(7)]) == {"ham"}


@pytest.mark.parametrize(
    ("head", "origin"),
    [
        (b'From: "Kim <x>" <Kim@A.example>', Origin("kim@a.example", "kim <x", "")),
        (b"From: kim@a.example (Kim)", Origin("kim@a.example", "kim", "")),
        (b"From: k@a\nSender: <k@a>", Origin("k@a", "", "")),
        (b"From: k@a\nSender: o@b\nList-Id: The\n club <Club.b>", Origin("k@a", "", "club.b")),
        (b"To: k@a\nMailing-List: list c@b; contact o@b", Origin("", "", "c@b")),
    ],
)
def test_origins(head, origin):
    assert origin_of(parse(head + b"\n\ntext").fields) == origin
