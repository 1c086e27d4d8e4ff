"""Explicit and implicit feedback."""

import random
from contextlib import suppress
from unittest import mock

import pytest

import nbspam
from nbspam.mail.identity import identity_of
from nbspam.store import journal_files, records
from nbspam.store.records import NewExample
from nbspam.training import corpus
from tests.api.support import assert_counts_are_those_of, mail, pairs, teach
from tests.learning.test_teaching import copies_killed_at_each_step
from tests.support import clear_cut, run, run_json

NEW = mail("a new message")
SURE_SPAM, SURE_HAM = ("spam", 0.999), ("ham", 0.0001)


def sort_teaches(path, examples, implicit=True, said=(None, None), source="box/INBOX"):
    """As `sort` does: the journal alone, and then the model catches up."""
    how = *said, implicit, source == "box/Offers"
    with journal_files.open_to_learn(str(path)) as journal:
        read = [(records.read(raw, journal.tokenizer, source), y) for raw, y in examples]
        outcomes = journal.learn("sort", [NewExample(record, y, *how) for record, y in read])
        catch_up(path, journal)
    return outcomes


def catch_up(path, journal):
    with nbspam.edit(path, create=True, journal=journal):
        pass


def last_word(path, message):
    with journal_files.open_journal(str(path)) as journal:
        taught = journal.find(identity_of(message))
    return taught and (taught.label, taught.implicit, taught.is_excluded)


def withdraw(path, messages=(), source=None):
    with journal_files.open_to_learn(str(path)) as journal:
        salted = [journal.salted(identity_of(each)) for each in messages]
        withdrawn = journal.withdraw("sort", salted=salted, source=source)
        catch_up(path, journal)
    return withdrawn


@pytest.mark.parametrize(
    ("first", "second", "outcome", "stands"),
    [
        (("ham", True), ("ham", True), "known", ("ham", True)),
        (("ham", True), ("ham", False), "known", ("ham", False)),
        (("ham", False), ("ham", True), "known", ("ham", False)),
        (("ham", True), ("spam", True), "moved", ("spam", True)),
        (("ham", True), ("spam", False), "moved", ("spam", False)),
        (("ham", False), ("spam", True), "known", ("ham", False)),
        (("ham", False), ("spam", False), "moved", ("spam", False)),
    ],
)
def test_explicit_feedback_outranks_implicit(first, second, outcome, stands, path):
    assert sort_teaches(path, [(NEW, first[0])], first[1]) == ["learned"]
    assert sort_teaches(path, [(NEW, second[0])], second[1]) == [outcome]
    assert last_word(path, NEW) == (*stands, False)
    assert_counts_are_those_of(path, [*pairs(60), (NEW, stands[0])])


@pytest.mark.parametrize(("label", "outcome"), [("ham", "learned"), ("spam", "moved"), (None, 0)])
def test_suspected_label_noise_is_not_counted_until_the_user_labels_it(label, outcome, path):
    sort_teaches(path, [(NEW, "ham")], said=SURE_SPAM)
    assert last_word(path, NEW) == ("ham", True, True)
    assert not nbspam.load(path).holds(NEW)
    assert (nbspam.report(path).set_aside, nbspam.report(path).wrong) == (1, 0)
    assert_counts_are_those_of(path, pairs(60))
    with nbspam.edit(path) as classifier:
        assert classifier.learn(NEW, label) == outcome if label else classifier.forget(NEW)
    assert_counts_are_those_of(path, pairs(60) + [(NEW, label)] * bool(label))


@pytest.mark.parametrize("implicit", [False, True])
def test_only_explicit_feedback_is_a_correction(implicit, path):
    sort_teaches(path, [(NEW, "spam")], implicit, ("unsure", 0.9))
    assert bool(nbspam.load(path).model.corrections) != implicit
    assert bool(nbspam.refit(path, jobs=1).classifier.model.corrections) != implicit


def test_withdrawing_takes_only_that_sources_examples_and_is_no_forgetting(path):
    (was_trained, _), filed = pairs(1)[0], [(mail(f"filed {n}"), "ham") for n in range(3)]
    sort_teaches(path, filed, source="box/Old")
    sort_teaches(path, [(was_trained, "spam")], implicit=False, source="box/Old")
    sort_teaches(path, [(NEW, "spam"), filed[1]], source="box/Other")
    teach(path, [filed[0]])
    assert withdraw(path, source="box/Old") == 2
    assert withdraw(path, [NEW, filed[0][0]]) == 1
    assert (last_word(path, NEW), nbspam.report(path).forgotten) == (None, 0)
    assert_counts_are_those_of(path, pairs(60) + filed[:2])


@pytest.fixture
def spoiled(tmp_path):
    """A first run's examples, with opened spam in the inbox and a folder that is full of it."""
    path, examples = tmp_path / "home" / "model.joblib", clear_cut(300, 0, purity=30)
    ham, spam = examples[::2], [message for message, _ in examples[1::2]]
    sort_teaches(path, [(each, "spam") for each in spam[:40]], implicit=False, source="box/Junk")
    sort_teaches(path, ham + [(each, "ham") for each in spam[40:50]])
    sort_teaches(path, [(each, "ham") for each in spam[50:70]], source="box/Offers")
    return path, ham + [(each, "spam") for each in spam[:40]]


def test_a_refit_sets_aside_what_is_disputed_and_every_command_says_so(spoiled):
    path, rightly_filed = spoiled
    for command in ("refit", "info", "report"):
        (found,) = run_json(command, "-m", path)
        assert (found["set_aside"], found["held_back"]) == (30, ["box/Offers"])
    assert_counts_are_those_of(path, rightly_filed)
    assert not nbspam.refit(path, if_due=True)
    assert b"box/Offers (mostly spam)" in run("info", "-m", path).stdout
    listed = [row for row in run_json("audit", "-m", path) if row["set_aside"]]
    assert len(listed) == 30
    assert {row["source"] for row in listed} == {"box/INBOX", "box/Offers"}
    assert len(run_json("audit", "-m", path, "--top", 3)) == 3

    sort_teaches(path, [(NEW, "ham")], said=SURE_HAM, source="box/Offers")
    assert last_word(path, NEW) == ("ham", True, True)


def test_a_refit_takes_back_in_what_it_does_not_dispute(spoiled):
    path, rightly_filed = spoiled
    wanted = clear_cut(2, 1, purity=30)[0]
    sort_teaches(path, [wanted], said=SURE_SPAM)
    nbspam.refit(path, jobs=1)
    assert_counts_are_those_of(path, [*rightly_filed, wanted])


def test_a_model_catches_up_with_a_refit_that_was_killed(spoiled):
    path, _ = spoiled
    sizes = set()
    for copy in copies_killed_at_each_step(path, lambda copy: nbspam.refit(copy, jobs=1)):
        with nbspam.edit(copy) as classifier:
            pass
        assert classifier.info().messages == nbspam.report(copy).messages
        sizes.add(classifier.info().messages["ham"])
    assert sizes == {180, 150}


def test_a_model_of_any_age_comes_to_hold_exactly_what_its_journal_does(path):
    draws, pool = random.Random(0), [mail(f"note {n}") for n in range(4)]
    sort_teaches(path, [(each, "ham") for each in pool])
    saved = [path.read_bytes()]
    for _ in range(10):
        with journal_files.open_to_learn(str(path)) as journal:
            journal.set_excluded({draws.randint(61, 62): draws.random() < 0.5}, [])
        path.write_bytes(draws.choice(saved[-4:]))
        teach(path, [])
        counted = [(each, "ham") for each in pool if not last_word(path, each)[2]]
        assert_counts_are_those_of(path, pairs(60) + counted)
        saved.append(path.read_bytes())


@pytest.mark.parametrize("between", [None, "another writer", "a rollback"])
def test_the_model_is_counted_again_only_if_the_changes_are_not_all_known(between, path):
    def tell(journal, text):
        journal.learn("sort", [NewExample(records.read(mail(text), journal.tokenizer), "ham")])

    with (
        journal_files.open_to_learn(str(path)) as journal,
        journal_files.open_to_learn(str(path)) as other,
    ):
        tell(journal, "first")
        if between == "another writer":
            tell(other, "between")
        elif between:
            with suppress(KeyError), journal.transaction():
                tell(journal, "between")
                raise KeyError
        tell(journal, "last")
        with mock.patch.object(corpus, "from_journal", wraps=corpus.from_journal) as counting:
            catch_up(path, journal)
    assert counting.called == bool(between)
    texts = ["first", "last"] + ["between"] * (between == "another writer")
    assert_counts_are_those_of(path, pairs(60) + [(mail(text), "ham") for text in texts])
