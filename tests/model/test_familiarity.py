"""A spam verdict needs positive evidence, from mail like the mail that the model was fitted on."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import nbspam
from nbspam.model.calibration import UNSURE_LOG_ODDS, probability
from nbspam.model.evidence import Evidence, SectionSums, predictors
from tests.support import run, run_json

RELEASED = Path(__file__).parent.parent / "store" / "released"
SPAM_WORDS = [f"prize{n}" for n in range(60)]
HAM_WORDS = [f"agenda{n}" for n in range(60)]
NEW_HEADERS = (
    "Received: from out.courier.test (edge.courier.test) with esmtpsa via relay.inbound.test\n"
    "From: Parcel Desk <track@courier.test>\nTo: Kim <kim@home.test>\n"
    "Reply-To: help@courier.test\nList-Id: <notices.courier.test>\nUser-Agent: Dispatch Suite\n"
)


def headers_of(label, draws):
    return (
        f"Received: from mx{draws.randrange(4)}.{label}.example by here\n"
        f"From: {label}{draws.randrange(5)}@{label}.example\nX-Mailer: {label}\n"
    )


def text_of(label, draws):
    return " ".join(draws.sample(SPAM_WORDS if label == "spam" else HAM_WORDS, 15))


def message(headers, text, subject="hello"):
    return f"{headers}Subject: {subject}\n\n{text}\n".encode()


def corpus(ham=300, spam=60, seed=0):
    draws = random.Random(seed)
    labels = ["ham"] * ham + ["spam"] * spam
    return [(message(headers_of(y, draws), text_of(y, draws)), y) for y in labels]


@pytest.fixture(scope="module", params=[True, False], ids=["svm", "plain"])
def classifier(request):
    return nbspam.train(corpus(), refine=request.param).classifier


def nonsense(draws, count):
    return " ".join("".join(draws.choices("bcdfghjklm", k=8)) for _ in range(count))


def test_the_same_words_are_spam_with_familiar_headers_and_unsure_with_new_ones(classifier):
    draws = random.Random(1)
    text = text_of("spam", draws)
    assert classifier.classify(message(headers_of("spam", draws), text)).verdict == "spam"
    unfamiliar = classifier.classify(message(NEW_HEADERS, text))
    assert (unfamiliar.verdict, unfamiliar.label) == ("unsure", "spam")
    assert unfamiliar.score >= 0.5


def test_being_unfamiliar_does_not_move_ham(classifier):
    raw = message(NEW_HEADERS, text_of("ham", random.Random(1)))
    assert classifier.classify(raw).verdict == "ham"
    assert classifier.explain(raw).unfamiliar is None


def test_nonsense_in_the_subject_does_not_make_spam_unfamiliar(classifier):
    draws = random.Random(2)
    raw = message(headers_of("spam", draws), text_of("spam", draws), nonsense(draws, 40))
    assert classifier.classify(raw).verdict == "spam"
    assert classifier.explain(raw).unfamiliar is None


def test_unknown_words_and_shortness_are_no_evidence():
    for tokens in (0, 3, 5000):
        unknown = SectionSums(tokens, 0, 0.0, 0.0, 0.0, 0.0)
        intercept, *others = predictors(Evidence(unknown, unknown, unknown, 0.0, tokens, 0))
        assert (intercept, any(others)) == (1, False)


def test_a_model_of_mail_calls_no_bare_text_spam(classifier):
    assert classifier.classify(text_of("spam", random.Random(3))).verdict == "unsure"


def test_a_model_of_bare_texts_calls_no_mail_spam_and_a_model_of_both_does():
    draws = random.Random(4)
    texts = [(text_of(label, draws), label) for label in ["ham", "spam"] * 100]
    text = text_of("spam", draws)
    raw = message(headers_of("spam", draws), text)
    of_texts = nbspam.train(texts).classifier
    assert [of_texts.classify(it).verdict for it in (text, raw)] == ["spam", "unsure"]
    of_both = nbspam.train(texts + corpus()).classifier
    assert [of_both.classify(it).verdict for it in (text, raw)] == ["spam", "spam"]


def test_no_fitted_cutoff_calls_unfamiliar_mail_spam():
    classifier = nbspam.train(corpus(), max_ham_loss=0.2).classifier
    assert probability(UNSURE_LOG_ODDS) < classifier.cutoffs.spam < 0.995


def test_explain_says_that_a_message_is_unfamiliar(classifier, tmp_path):
    classifier.save(model := tmp_path / "model.joblib")
    raw = message(NEW_HEADERS, text_of("spam", random.Random(1)))
    assert b"This message is unfamiliar" in run("explain", "-m", model, stdin=raw).stdout
    [fields] = run_json("explain", "-m", model, stdin=raw)
    assert fields["unfamiliar"]["novelty"] > 0.5 > fields["unfamiliar"]["usual_novelty"]
    total = sum(term["share"] for term in fields["shares"])
    assert probability(total) == pytest.approx(fields["score"])
    assert b"unfamiliar" not in run("explain", "-m", model, stdin=corpus()[-1][0]).stdout


def test_pruning_does_not_make_the_usual_spam_unfamiliar():
    def with_rare_relays(rows, seed):
        draws = random.Random(seed)
        for raw, label in rows:
            relays = " ".join(f"relay{draws.randrange(300)}.test" for _ in range(8))
            yield f"Received: from {relays}\n".encode() + raw, label

    classifier = nbspam.train(with_rare_relays(corpus(100, 100), 0)).classifier
    classifier.prune(min_count=8)
    new_spam = [raw for raw, _ in with_rare_relays(corpus(0, 40, seed=1), 1)]
    assert np.mean([it.verdict == "spam" for it in classifier.classify_many(new_spam)]) > 0.8


def test_a_model_of_release_2_0_is_cautious_at_once_and_due_for_a_refit(tmp_path):
    """The files were trained on `corpus(1000, 20)`. That release called both messages spam."""
    for path in RELEASED.glob("rare-spam/format-4.*"):
        shutil.copy(path, tmp_path)
    model, draws = tmp_path / "format-4.joblib", random.Random(1)
    text = text_of("spam", draws)
    messages = [message(headers_of("spam", draws), text), message(NEW_HEADERS, text), text]
    old = nbspam.load(model)
    assert old.info().refit_due
    refitted = nbspam.refit(model, if_due=True).classifier
    assert not refitted.info().refit_due
    for classifier in (old, refitted):
        verdicts = [classifier.classify(it).verdict for it in messages]
        assert verdicts == ["spam", "unsure", "unsure"]
