import pytest

import nbspam
from nbspam.learning import feedback
from nbspam.sources.scan import Item
from nbspam.store import journal_files, records
from nbspam.store.records import NewExample
from tests.api.support import teach, trained
from tests.support import clear_cut, mail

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
    expected = [label, "spam" if label == "spam" else "unsure"]
    assert [classifier.classify(each).verdict for each in (first, second)] == expected
    assert sum(a != b for a, b in zip(verdicts(classifier, others), others_before, strict=True)) < 3
    explained = classifier.explain(second)
    assert explained.shares[0].what == "(like a corrected message)"
    assert sum(each.share for each in explained.shares) == pytest.approx(explained.score_log_odds)

    classifier.forget(first)
    assert classifier.classify(second) == before
    assert not classifier.model.corrections.oldest_first


def test_a_user_may_change_their_mind():
    classifier = nbspam.train(clear_cut(600, 0), k=1).classifier
    classifier.learn(campaign("ham", 1), "spam")
    classifier.learn(campaign("ham", 2), "ham")
    assert classifier.classify(campaign("ham", 3)).verdict == "ham"


@pytest.mark.parametrize("label", OTHER)
def test_a_run_of_one_label_does_no_more_harm_than_training_on_it(label, refine):
    start, test = clear_cut(400, 0), clear_cut(400, 1)
    run = [row for row in clear_cut(600, 2) if row[1] == label]
    taught = nbspam.train(start, refine=refine).classifier
    list(feedback.learn_items(taught, (Item("", label, message) for message, _ in run), "api"))
    fresh = nbspam.train(start + run, refine=refine).classifier
    ours, theirs = verdicts(taught, test), verdicts(fresh, test)
    assert ours[::2].count("spam") <= theirs[::2].count("spam") + 2
    assert ours[1::2].count("spam") >= theirs[1::2].count("spam") - 20 > 100


@pytest.fixture
def saved(tmp_path):
    return trained(tmp_path / "model.joblib", clear_cut(300, 0), k=1)


def test_refits_keep_what_corrections_decided_even_if_the_model_is_lost(saved):
    copies = [campaign("ham", number) for number in range(5)]
    teach(saved, [(copies[0], "spam")])
    for _ in range(2):
        classifier = nbspam.refit(saved, jobs=1).classifier
        assert [classifier.classify(each).verdict for each in copies] == ["spam"] * 5
        saved.unlink()


def test_teaching_again_what_the_model_holds_and_gets_wrong_puts_it_right(tmp_path):
    missed = campaign("ham", 1)
    for journal in (True, False):
        mail_given = [*clear_cut(300, 0), (missed, "spam")]
        path = trained(tmp_path / "model.joblib", mail_given, k=1, journal=journal)
        assert nbspam.load(path).classify(missed).verdict != "spam"
        assert teach(path, [(missed, "spam")]) == ["known"]
        after = path.read_bytes()
        assert nbspam.load(path).classify(missed).verdict == "spam"
        assert (teach(path, [(missed, "spam")]), path.read_bytes()) == (["known"], after)


def test_a_correction_passes_a_cut_off_that_is_given_when_classifying(saved):
    teach(saved, [(campaign("ham", 1), "spam")])
    assert nbspam.load(saved, spam_cutoff=1 - 1e-9).classify(campaign("ham", 2)).verdict == "spam"


@pytest.mark.parametrize("journal", [True, False])
def test_a_rescue_speaks_for_its_sender_and_not_for_a_forger(journal, tmp_path):
    def from_shop(at, dmarc):
        body = clear_cut(6, 3)[at][0].partition(b"\n\n")[2].decode()
        return f"Authentication-Results: mx; dmarc={dmarc}\n".encode() + mail(body, sender="s@shop")

    path = trained(tmp_path / "model.joblib", clear_cut(300, 0), k=1, journal=journal)
    teach(path, [(from_shop(1, "pass"), "ham")])
    classifier = nbspam.load(path)
    real, forged = (classifier.classify(from_shop(3, it)).score for it in ("pass", "fail"))
    assert real < 0.5 < 0.85 < forged
    for dmarc, is_corrected in [("pass", True), ("fail", False), ("none", False)]:
        record = records.read(from_shop(3, dmarc), classifier.model.tokenizer)
        assert classifier.judge(record) == (classifier.classify(from_shop(3, dmarc)), is_corrected)


def list_post(number):
    text = clear_cut(2, 100 + number, purity=99)[0][0].partition(b"\n\n")[2].decode()
    return b"List-Id: <club.example>\n" + mail(text, sender=f"poster{number}@home{number}.example")


@pytest.mark.parametrize(("is_kept", "needed"), [(True, 4), (False, 2)])
def test_stray_spam_does_not_junk_a_list_that_the_user_keeps(is_kept, needed, tmp_path):
    kept = [(list_post(number), "ham") for number in range(20 * is_kept)]
    path = trained(tmp_path / "model.joblib", clear_cut(300, 0) + kept, k=1)
    posts = [(list_post(number), "spam") for number in range(20, 20 + needed)]
    teach(path, posts[:-1])
    verdict = nbspam.load(path).classify(list_post(30)).verdict
    assert verdict == "ham" if is_kept else verdict != "spam"
    teach(path, posts[-1:])
    assert nbspam.load(path).classify(list_post(30)).verdict == "spam"
    with journal_files.open_to_learn(str(path)) as journal:
        read = records.read(list_post(31), journal.tokenizer)
        journal.learn("sort", [NewExample(read, "ham", implicit=True)])
    teach(path, [])
    assert nbspam.load(path).classify(list_post(30)).verdict != "spam"
    assert nbspam.load(path).classify(posts[0][0]).verdict == "spam"
