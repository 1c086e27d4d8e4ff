"""Scoring in batches with numpy gives what scoring one message in plain Python gives."""

import csv
import io
import resource
import subprocess
import sys

import pytest

import nbspam
from nbspam.analysis import bulk
from nbspam.analysis.rows import flat
from nbspam.model.gtube import TEST_STRING
from nbspam.training.batch_scoring import BatchScorer
from tests.support import NBSPAM, mail, run, run_json, sample_mail, synthetic, taught, write_table

ODD_MESSAGES = ["", "unheard of", "w100 " * 200, b"", b"Subject: only new words\n\n", TEST_STRING]


def assert_same(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        assert flat(result._asdict()) == pytest.approx(flat(wanted._asdict()), abs=1e-9)


def assert_batches_agree(classifier, messages):
    """Classify one by one, and then in batches of two sizes. Return the results."""
    expected = [classifier.classify(message) for message in messages]
    classifier.expect_batches()
    assert isinstance(classifier.scorer, BatchScorer)
    assert_same(classifier.classify_group(messages), expected)
    assert_same(classifier.classify_group(messages[-9:]), expected[-9:])
    return expected


@pytest.mark.parametrize("k", [0, 1e-9, 0.1, 1e300])
@pytest.mark.parametrize(
    "labels", [("ham", "spam"), ("home", "spam", "work"), ("a", "b", "c"), ("spam",)]
)
def test_any_k_and_any_labels(labels, k):
    rows = [(label, f"always {text}") for label, text in synthetic(91, labels)]
    classifier = taught(rows, k)
    new = [text for _, text in rows[:20] + synthetic(20, labels, seed=1)]
    assert_batches_agree(classifier, new + ODD_MESSAGES)


def test_a_fitted_model_of_mail_with_corrections_rules_and_unsaved_changes():
    examples = [(raw, label) for label, raw in sample_mail()]
    classifier = nbspam.train(examples[::2]).classifier
    assert classifier.model.reads_ngrams
    corrected = next(raw for raw, label in examples[1::2] if label == "spam")
    classifier.learn(corrected, "ham")
    classifier.forget(examples[0][0])
    classifier.model.sender_rules = {"a@example.org": "block"}

    messages = [corrected, mail("lunch"), *[raw for raw, _ in examples], *ODD_MESSAGES]
    results = assert_batches_agree(classifier, messages)
    assert classifier.explain(corrected).shifts
    assert results[1].entry == "block a@example.org"

    classifier.learn("entirely novel words", "spam")  # The batch scorer must not outlive this.
    assert_batches_agree(classifier, ["entirely novel words", *messages])


def test_a_users_corrections(tmp_path):
    examples = [(raw, label) for label, raw in sample_mail()]
    site = tmp_path / "site.joblib"
    nbspam.train(examples).classifier.save(site)
    corrected = next(raw for raw, label in examples if label == "spam")
    with nbspam.edit_user(tmp_path / "users", "kim", site) as kim:
        kim.learn(corrected, "ham")
    kim = nbspam.load_user(tmp_path / "users", "kim", site)
    results = assert_batches_agree(kim, [corrected, *[raw for raw, _ in examples]])
    assert results[0].verdict == "ham"


def test_a_label_that_has_lost_all_its_messages():
    classifier = taught([*synthetic(40), ("work", "w100 agenda")], k=0)
    classifier.forget("w100 agenda")
    assert_batches_agree(classifier, [text for _, text in synthetic(20)] + ODD_MESSAGES)


@pytest.fixture(scope="module")
def table_and_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    model = folder / "model.joblib"
    nbspam.train([(text, label) for label, text in synthetic(300)]).classifier.save(model)
    return write_table(folder / "new.csv", synthetic(2500, seed=1)), model


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_command_prints_the_same_with_any_number_of_jobs(jobs, table_and_model, monkeypatch):
    table, model = table_and_model
    monkeypatch.setattr(bulk, "_BATCHES_WORTH_A_POOL", 2)
    classifier = nbspam.load(model)
    expected = [classifier.classify(text) for _, text in synthetic(2500, seed=1)]

    records = run_json("classify", table, "-m", model, "-j", jobs)
    fields = nbspam.Result._fields
    assert_same([nbspam.Result(*(record[name] for name in fields)) for record in records], expected)
    printed = run("classify", table, "-m", model, "-j", jobs, "--csv").stdout.decode()
    for row, record in zip(csv.DictReader(io.StringIO(printed)), records, strict=True):
        assert row == {
            name: "" if cell is None else str(cell) for name, cell in flat(record).items()
        }


def test_only_a_large_job_imports_numpy(table_and_model, tmp_path):
    large, model = table_and_model
    small = write_table(tmp_path / "small.csv", synthetic(200))
    for table in (small, large):
        command = [sys.executable, "-X", "importtime", NBSPAM, "classify", table, "-m", model]
        imports = subprocess.run(command, capture_output=True, check=True).stderr
        assert (b" numpy\n" in imports) == (table == large)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_a_large_job_is_classified_even_if_there_is_no_room_for_numpy(table_and_model):
    table, model = table_and_model

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (110 << 20, 110 << 20))

    assert len(run_json("classify", table, "-m", model, preexec_fn=limit_memory)) == 2500
