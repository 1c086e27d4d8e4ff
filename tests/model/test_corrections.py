"""The rule of docs/correcting.md, with no model in the way."""

import json
from zlib import crc32

import pytest

from nbspam.mail.authentication import FAILED, PASSED
from nbspam.model import corrections, updates
from nbspam.model.calibration import Cutoffs, logit, probability
from nbspam.model.corrections import Correction, Corrections, Ruling, Traits, is_needed, shifts
from nbspam.model.model import Model
from nbspam.model.origin import Origin
from nbspam.tokenizer import Features
from tests.support import synthetic

CUTOFFS = Cutoffs(0.2, 0.99)
KIM, STRANGER = Origin("kim@a.example", "kim"), Origin("x@x.example")
REAL, FORGED = (KIM._replace(authentication=each) for each in (PASSED, FAILED))


def text(name, words=20, headers=b""):
    return Features(b" ".join(b"%s%d" % (name.encode(), n) for n in range(words)), headers)


def mixed(shared, others):
    return Features(text("w", shared).body + b" " + text("other", others).body)


def post(poster):
    return Origin(f"{poster}@home.example", "", "club")


def taught(*cases, features=None):
    """Each case is a label, its log odds and its origin. Without `features`, no two are alike."""
    return Corrections(
        Correction.of(bytes([at]), features or text(f"t{at}-"), origin, y, odds, Model().counts)
        for at, (y, odds, origin) in enumerate(cases)
    )


def ruled(kept, log_odds, origin, features=None):
    """1 if they decide spam and -1 if ham, half of that if they make it unsure, or else 0."""
    ruling = kept.ruling(Traits.of(features or text("new"), origin), log_odds)
    return ruling.correction.side * (1 if ruling.decides else 0.5) if ruling else 0


def spam(log_odds, origin=KIM):
    return "spam", log_odds, origin


def ham(log_odds, origin=KIM):
    return "ham", log_odds, origin


@pytest.mark.parametrize(
    ("cases", "log_odds", "origin", "expected"),
    [
        # One makes a sender's mail unsure, and two decide, for that sender alone.
        ([spam(0)], 0, KIM, 0.5),
        ([ham(9)], 9, KIM, -0.5),
        ([spam(0)] * 2, 0, KIM, 1),
        ([ham(9)] * 2, 9, KIM, -1),
        ([spam(0)] * 2, 0, Origin("news-2@a.example", "kim"), 1),
        ([spam(0)] * 2, 0, Origin("lee@a.example", "lee"), 0),
        ([spam(0)] * 2, 0, KIM._replace(list="club"), 0),
        ([spam(0, Origin())] * 2, 0, Origin(), 0),
        # Each speaks only for mail within 4 of its own log odds, unless the model was sure.
        ([spam(1)] * 2, -3, KIM, 1),
        ([spam(1)] * 2, -3.1, KIM, 0),
        ([spam(-3)] * 2, -20, KIM, 1),
        ([spam(-2.9)] * 2, -20, KIM, 0),
        ([spam(-9), spam(5), spam(-3)], -20, KIM, 1),
        ([ham(3)] * 2, 20, KIM, -1),
        ([ham(1)] * 2, 5.1, KIM, 0),
        # A forgery borrows nothing, and harms nobody.
        ([ham(5)] * 2, 5, FORGED, 0),
        ([ham(5, REAL)] * 2, 5, KIM, 0),
        ([ham(5, FORGED)] * 2, 5, FORGED, -1),
        ([spam(-5, FORGED)] * 2, -5, KIM, 0),
        ([spam(-5, REAL)] * 2, -5, REAL, 1),
        # The newest count, and any ham ends the spam before it.
        ([spam(0)] * 4 + [ham(0)], 0, KIM, -0.5),
        ([spam(0), ham(0), spam(0)], 0, KIM, 0.5),
        ([ham(0), ham(0), spam(0), spam(0)], 0, KIM, 1),
        ([ham(9), ham(9), spam(20)], 9, KIM, -1),
        ([spam(-9), spam(-9), ham(-20)], -9, KIM, 0),
        # A list takes two posters, and the model must have been sure of both.
        ([spam(-5, post("a")), spam(-5, post("b"))], -5, post("c"), 1),
        ([ham(5, post("a")), ham(5, post("b"))], 9, post("c"), -1),
        ([ham(5, post("a"))], 9, post("c"), -0.5),
        ([ham(1.5, post("a"))], 2, post("c"), 0),
        ([ham(2, post("a"))], 2, post("c"), -0.5),  # Unfamiliar mail scores no higher.
        ([spam(-5, post("a"))] * 2, -5, post("c"), 0),
        ([spam(1, post("a")), spam(1, post("b"))], 1, post("c"), 0),
        ([spam(-5, post("a")), ham(-9, post("b")), spam(-5, post("d"))], 0, post("c"), 0),
        # What was said of one poster comes before what was said of their list.
        ([spam(0, post("a"))] * 2 + [ham(5, post("b")), ham(5, post("c"))], 0, post("a"), 1),
    ],
)
def test_senders_and_lists(cases, log_odds, origin, expected):
    assert ruled(taught(*cases), log_odds, origin) == expected


@pytest.mark.parametrize(
    ("words", "features", "expected"),
    [
        (20, mixed(8, 12), 1),
        (20, mixed(7, 13), 0),
        (20, mixed(16, 67), 1),  # four times as long, and so half as like
        (20, mixed(15, 68), 0),
        (7, mixed(7, 0), 0),  # too few words of its own
        (8, mixed(5, 3), 1),
    ],
)
def test_like_text(words, features, expected):
    assert ruled(taught(spam(0), features=text("w", words)), 0, STRANGER, features) == expected


def test_one_is_enough_for_the_same_text_but_for_a_rescue_of_sure_spam():
    copy = text("w")
    assert ruled(taught(spam(0), features=copy), -4.1, STRANGER, copy) == 0
    assert ruled(taught(spam(-3), features=copy), -20, STRANGER, copy) == 1
    assert ruled(taught(ham(3), features=copy), 20, STRANGER, copy) == -0.5
    assert ruled(taught(ham(3), ham(3), features=copy), 20, STRANGER, copy) == -1
    assert ruled(taught(spam(0), ham(0), features=copy), 0, STRANGER, copy) == -1
    assert ruled(taught(ham(5, REAL), features=copy), 5, FORGED, copy) == 0
    assert ruled(taught(spam(0, FORGED), features=copy), 0, REAL, copy) == 0
    assert (
        ruled(taught(spam(0, FORGED), features=copy), 0, Origin("a@b", "", "", PASSED), copy) == 1
    )


def test_a_message_is_decided_by_its_own_correction_whatever_came_later():
    assert ruled(taught(spam(9), ham(0), ham(0)), -20, KIM, text("t0-")) == 1


def test_a_sample_is_of_the_words_that_the_other_side_lacks():
    model = Model()
    for number in range(500):
        updates.count(model, [b"w0", *[b"w1"] * (number < 2), *[b"w2"] * (number < 1)], "ham", 1)
    message = text("w", 12, b" subject:hi from:kim")
    updates.count(model, message.token_set(), "spam", 3)
    own = message.token_set() - {b"w0", b"w1", b"from:kim"}
    made = Correction.of(b"", message, KIM, "spam", 0, model.counts)
    assert set(made.sample) == set(map(crc32, own))
    assert len(Correction.of(b"", text("w", 99), KIM, "spam", 0, model.counts).sample) == 64


@pytest.mark.parametrize("side", [1, -1])
def test_a_shift_passes_any_cut_off_and_never_works_against_its_side(side):
    [correction] = taught(spam(0) if side > 0 else ham(0)).oldest_first
    decided, unsure = Ruling(correction, True), Ruling(correction, False)
    strict = Cutoffs(1e-6, 1 - 1e-6)
    assert decided.shift(0, strict) == pytest.approx(side * (logit(strict.spam) + 1.5))
    assert unsure.shift(-30 * side, CUTOFFS) == 30.5 * side
    assert shifts(decided, unsure, side * 7.5, CUTOFFS) == []
    assert [each.log_odds for each in shifts(unsure, decided, 0, CUTOFFS)] == [side / 2, side * 6.5]


def test_a_correction_is_needed_unless_the_score_was_well_past_its_cut_off():
    needed = [is_needed(y, probability(x), CUTOFFS) for y, x in [("spam", 6), ("work", -2.8)]]
    spare = [is_needed(y, probability(x), CUTOFFS) for y, x in [("spam", 6.2), ("ham", -3)]]
    assert (needed, spare, is_needed("ham", None, CUTOFFS)) == ([True] * 2, [False] * 2, False)


def test_a_model_keeps_the_latest_once_each_and_saves_them(monkeypatch):
    monkeypatch.setattr(corrections, "MOST_CORRECTIONS", 3)
    each, kept = (
        taught(spam(1), ham(2, post("é")), spam(3, REAL), ham(4)).oldest_first,
        Corrections(),
    )
    for at in (0, 1, 2, 1, 3):
        kept = kept.plus(each[at])
    assert list(map(Correction.from_row, json.loads(kept.encode()))) == [each[2], each[1], each[3]]


def test_the_index_finds_what_a_plain_search_does():
    texts = [Features(text.encode()) for _, text in synthetic(300)]
    counts = Model().counts
    kept = Corrections(Correction.of(b"", it, Origin(), "spam", 0, counts) for it in texts)
    messages = [Traits.of(each, Origin()) for each in texts[::10]]
    plainly = list(map(kept.with_similar_text, messages))
    kept.prepare()
    assert list(map(kept.with_similar_text, messages)) == plainly
    assert sum(map(len, plainly)) > 20


def test_later_ham_ends_the_vote_of_its_own_sender_alone():
    kept = taught(spam(0), spam(0))
    assert kept.after_ham(Origin("lee@a.example", "lee")) is kept
    assert ruled(kept.after_ham(KIM), 0, KIM) == 0
