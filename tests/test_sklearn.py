"""The estimator, and how the Python API fits into pandas."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import nbspam
from nbspam.sklearn import SpamClassifier
from tests.support import SAMPLE, SPAM, run_json, sample_mail, synthetic

TABLE = pd.read_csv(SAMPLE / "texts.csv")
IS_SPAM = (TABLE.label == "spam").to_numpy()
NEW = ["claim your free prize now", "see you at lunch"]


@pytest.fixture(scope="module")
def fitted():
    return SpamClassifier(k=0.1).fit(TABLE.text, TABLE.label)


def test_it_is_the_model_that_train_gives(fitted):
    results = nbspam.train(TABLE, k=0.1).classifier.classify_many(NEW)
    scores = np.array([result.score for result in results])
    assert fitted.predict_proba(NEW) == pytest.approx(np.c_[1 - scores, scores])
    assert fitted.decision_function(NEW) == pytest.approx(np.log(scores / (1 - scores)))
    assert list(fitted.predict(NEW)) == ["spam", "ham"]
    assert list(fitted.verdicts(NEW)) == [result.verdict for result in results]


@pytest.mark.parametrize(
    ("y", "options", "expected"),
    [
        (IS_SPAM, {}, [True, False]),
        (IS_SPAM.astype(float), {}, [1, 0]),
        (pd.Series(~IS_SPAM, name="is_ham").astype(int), {}, [0, 1]),
        (np.where(IS_SPAM, "Junk", "Wanted"), {"spam_label": "Junk"}, ["Junk", "Wanted"]),
        (np.where(IS_SPAM, 1, -1), {"spam_label": 1}, [1, -1]),
    ],
)
def test_any_two_labels_come_back_as_they_were_given(y, options, expected):
    model = SpamClassifier(k=0.1, refine=False, **options).fit(TABLE.text, y)
    assert list(model.predict(NEW)) == expected
    assert list(model.classes_[(model.decision_function(NEW) > 0).astype(int)]) == expected
    assert model.classifier_.classify(NEW[0]).label == "spam"


@pytest.mark.parametrize("labels", [("a", "b", "c"), ("home", "spam", "work")])
def test_more_labels(labels):
    y, X = zip(*synthetic(90, labels), strict=True)
    model = SpamClassifier(k=0.1).fit(X, y)
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(np.ones(90))
    assert model.decision_function(X).shape == (90, 3)
    assert model.score(X, y) > 0.6


def test_it_takes_raw_mail_arrays_and_frames(fitted):
    y, X = zip(*sample_mail(), strict=True)
    assert list(SpamClassifier(k=0.1, refine=False).fit(X, y).predict([SPAM])) == ["spam"]
    for X in (np.array(NEW), np.array(NEW)[:, None], pd.DataFrame({"id": [1, 2], "text": NEW})):
        assert (fitted.predict_proba(X) == fitted.predict_proba(NEW)).all()


def test_it_works_in_scikit_learns_tools():
    estimator = SpamClassifier(k=0.1, words_only=True, journal=False)
    assert is_classifier(estimator)
    assert cross_val_score(estimator, TABLE.text, TABLE.label, cv=2, scoring="roc_auc").min() > 0.9
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame.text), estimator)
    grid = {"spamclassifier__k": np.array([0.1, 1000])}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    search.fit(TABLE, IS_SPAM)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert (
        search.best_estimator_[-1].classifier_.info().k == search.best_params_["spamclassifier__k"]
    )


def test_it_survives_joblib_and_saves_a_model_for_the_command_line(fitted, tmp_path):
    joblib.dump(fitted, tmp_path / "estimator")
    loaded = joblib.load(tmp_path / "estimator")
    assert (loaded.predict_proba(NEW) == fitted.predict_proba(NEW)).all()
    loaded.save(tmp_path / "model")
    [result] = run_json("classify", "--text", NEW[0], "-m", tmp_path / "model")
    assert result["score"] == pytest.approx(fitted.predict_proba(NEW)[0, 1])
    assert run_json("refit", "-m", tmp_path / "model")[0]["messages"]["spam"] == IS_SPAM.sum()


def test_mistakes_are_named(fitted):
    with pytest.raises(NotFittedError):
        clone(fitted).predict(NEW)
    with pytest.raises(ValueError, match="inconsistent"):
        clone(fitted).fit(NEW, ["spam"])
    with pytest.raises(nbspam.NbspamError, match="spam_label"):
        clone(fitted).fit(NEW, pd.Series([0, 1], name="status"))


@pytest.mark.parametrize("function", [nbspam.train, nbspam.tune_k])
def test_separate_labels_point_to_the_estimator(function):
    with pytest.raises(nbspam.NbspamError, match=r"nbspam\.sklearn\.SpamClassifier"):
        function(TABLE.text, TABLE.label)


def test_the_column_options_are_keywords():
    frame = pd.DataFrame({"a": TABLE.text, "b": "the same words", "c": np.where(IS_SPAM, "x", "y")})
    options = {"text_column": "a", "label_column": "c", "spam_label": "x"}
    with pytest.raises(nbspam.NbspamError, match="set text_column to one of"):
        nbspam.train(frame, label_column="c")
    classifier = nbspam.train(frame, k=1, refine=False, **options).classifier
    assert classifier.info().messages["spam"] == IS_SPAM.sum()
    assert classifier.classify_many(frame, text_column="a") == classifier.classify_many(TABLE.text)
    assert nbspam.tune_k(frame, [1], **options).rows == nbspam.tune_k(TABLE, [1]).rows
    expected = nbspam.evaluate(classifier, TABLE).rates
    assert nbspam.evaluate(classifier, frame, **options).rates == expected
    assert nbspam.audit(frame, **options).rows == nbspam.audit(TABLE).rows


def test_dir_lists_the_api():
    assert set(nbspam.__all__) <= set(dir(nbspam))


@pytest.mark.parametrize("index", [None, "text", ["label", "text"]], ids=str)
def test_frames_of_results_keep_the_index(index, fitted):
    test = TABLE.sample(40, random_state=0)
    test = test.set_index(index, drop=False) if index else test
    classifier = fitted.classifier_
    expected = [classifier.classify(text).score for text in test.text]
    for results in (
        classifier.classify_many(test.text),
        classifier.classify_many(test),
        classifier.classify_all(test.text),
        classifier.classify_all(test),
        nbspam.evaluate(classifier, test),
    ):
        assert list(test.assign(score=nbspam.to_frame(results).score).score) == expected
    assert nbspam.to_frame(nbspam.tokenize_all(test)).index.equals(test.index)
