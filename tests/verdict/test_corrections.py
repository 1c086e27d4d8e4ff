import pytest

import nbspam
from nbspam.tokenizers import Features
from nbspam.verdict.corrections import Corrections
from nbspam.verdict.model import Model
from nbspam.verdict.origin import Origin
from nbspam.verdict.personal import Correction, Traits
from tests.support import clear_cut, mail, synthetic

OTHER = {"spam": "ham", "ham": "spam"}


@pytest.fixture(params=[False, True], ids=["plain", "refined"])
def refine(request):
    return request.param


def campaign(passing_for, number):
    """Mail that reads like the other label, with some text of its own and some that varies."""
    disguise = " ".join(f"{passing_for}{n}" for n in range(60))
    own = " ".join(f"offer{n}" for n in range(12))
    return mail(f"{disguise} {own} code{number} ref{number}", sender=f"u{number}@example.net")


def verdicts(classifier, rows):
    return [classifier.classify(message).verdict for message, _ in rows]


@pytest.mark.parametrize("label", OTHER)
def test_a_correction_holds_for_its_campaign_and_is_forgotten_exactly(label, refine, tmp_path):
    classifier = nbspam.train(clear_cut(600, 0), k=1, refine=refine).classifier
    first, second = campaign(OTHER[label], 1), campaign(OTHER[label], 2)
    others = clear_cut(100, 1)
    before, others_before = classifier.classify(second), verdicts(classifier, others)
    assert before.verdict == OTHER[label]

    classifier.learn(first, label)
    classifier.save(tmp_path / "model")
    classifier = nbspam.load(tmp_path / "model")
    assert [classifier.classify(each).verdict for each in (first, second)] == [label, label]
    assert sum(a != b for a, b in zip(verdicts(classifier, others), others_before, strict=True)) < 3
    explained = classifier.explain(second)
    assert explained.shares[0].what == "(like a corrected message)"
    assert sum(each.share for each in explained.shares) == pytest.approx(explained.score_log_odds)

    classifier.forget(first)
    assert classifier.classify(second) == before
    assert not classifier.model.corrections.each


def test_a_user_may_change_their_mind():
    classifier = nbspam.train(clear_cut(600, 0), k=1).classifier
    classifier.learn(campaign("ham", 1), "spam")
    classifier.learn(campaign("ham", 2), "ham")
    assert classifier.classify(campaign("ham", 3)).verdict == "ham"


@pytest.mark.parametrize("label", OTHER)
def test_a_run_of_one_label_leaves_the_other_safe(label, refine):
    start, test = clear_cut(400, 0), clear_cut(400, 1)
    run = [row for row in clear_cut(600, 2) if row[1] == label]
    taught = nbspam.train(start, refine=refine).classifier
    for message, _ in run:
        taught.learn(message, label)
    fresh = nbspam.train(start + run, refine=refine).classifier
    ours, theirs = verdicts(taught, test), verdicts(fresh, test)
    assert ours[::2].count("spam") <= theirs[::2].count("spam") + 2
    assert ours[1::2].count("spam") >= theirs[1::2].count("spam") - 20 > 100


def test_the_index_finds_what_a_plain_search_does():
    texts = [Features(text.encode()) for _, text in synthetic(300)]
    counts = Model().counts
    kept = Corrections(Correction.of(b"", it, Origin(), "spam", 0, counts) for it in texts)
    messages = [Traits.of(each, Origin()) for each in texts[::10]]
    plainly = list(map(kept.alike, messages))
    kept.prepare()
    assert list(map(kept.alike, messages)) == plainly
    assert sum(map(len, plainly)) > 60
