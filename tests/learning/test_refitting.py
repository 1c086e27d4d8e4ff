import shutil

import pytest

import nbspam
from nbspam.store import journal_files, records
from nbspam.store.records import NewExample
from tests.api.support import (
    assert_counts_are_those_of,
    contents,
    in_journal,
    mail,
    pairs,
    teach,
    trained,
)
from tests.support import counts_in

PROBE = mail("w90 w110 w140")


def refit(path, **options):
    return nbspam.refit(path, jobs=1, **options)


@pytest.mark.parametrize("refine", [False, True])
def test_a_refit_is_a_fresh_training_on_the_same_mail(refine, tmp_path):
    first, later = pairs(80) + pairs(3), pairs(40, seed=1)  # with copies
    path = trained(tmp_path / "model.joblib", first, refine=refine)
    teach(path, later)
    before = path.read_bytes()
    done = refit(path)
    assert_counts_are_those_of(path, first + later)
    fresh = nbspam.train(first + later, refine=refine, jobs=1)
    refitted = nbspam.load(path)
    refitted.model.corrections = fresh.classifier.model.corrections  # which training has none of
    assert refitted.classify(PROBE) == fresh.classifier.classify(PROBE)
    assert done.expected == fresh.expected
    assert contents(tmp_path)["model.before-refit.joblib"] == before


def test_choices_and_corrections_outlast_refits(tmp_path):
    path = trained(tmp_path / "model.joblib", pairs(80), k=0.7, ham_cutoff=0.1, spam_cutoff=0.8)
    teach(path, [(PROBE, "spam")])
    with nbspam.edit(path) as classifier:
        classifier.prune(1, max_tokens=50)
    assert refit(path, refine=True).classifier.info().refined
    path.unlink()  # even the model's loss
    info = refit(path).classifier.info()
    assert (info.k, info.ham_cutoff, info.spam_cutoff) == (0.7, 0.1, 0.8)
    assert (info.refined, info.tokens, info.messages["spam"]) == (True, 50, 41)
    assert not refit(path, refine=False).classifier.info().refined
    with pytest.raises(nbspam.NbspamError, match="corrections"):
        nbspam.Classifier().save(path)


def test_what_is_taught_during_a_refit_neither_waits_nor_is_lost(path):
    examples = pairs(60)

    def meanwhile(_messages):
        with nbspam.edit(path) as classifier:
            classifier.learn(examples[0][0], "spam")
            classifier.forget(examples[1][0])
            classifier.learn(PROBE, "ham")

    refit(path, progress=meanwhile)
    assert_counts_are_those_of(path, [(examples[0][0], "spam"), *examples[2:], (PROBE, "ham")])


def test_a_refit_does_not_undo_a_training_that_came_meanwhile(path):
    refit(path, progress=lambda _: trained(path, pairs(30)))
    assert_counts_are_those_of(path, pairs(30))


def test_a_refit_does_not_undo_a_pruning_that_came_meanwhile(path):
    def prune(_messages):
        with nbspam.edit(path) as classifier:
            classifier.prune(1, 50)

    assert refit(path, progress=prune).classifier.info().tokens == 50


def test_a_model_started_by_learning_is_due_as_soon_as_it_can_be_fitted(tmp_path):
    path, examples = tmp_path / "model.joblib", pairs(200)

    def due_after(more):
        teach(path, more)
        due = nbspam.load(path).info().refit_due
        assert bool(refit(path, if_due=True)) == due
        return due

    steps = [examples[:19], examples[19:20], examples[20:21], examples[21:150], examples[150:160]]
    assert list(map(due_after, steps)) == [False, True, False, True, False]
    assert nbspam.load(path).info().calibrated


def test_expiry_drops_old_mail_but_starves_no_label_and_spares_a_new_correction(tmp_path):
    old, older = pairs(300, 1, days_old=400), pairs(200, 2, days_old=800)
    new_ham = pairs(210, 3, labels=["ham"])
    path = trained(tmp_path / "model.joblib", new_ham + older + old)
    corrected = (older[1][0], "ham")
    teach(path, [corrected])
    size = path.with_suffix(".journal").stat().st_size
    done = refit(path, expire=365)
    assert path.with_suffix(".journal").stat().st_size < size
    old_spam = old[1::2] + older[1::2][-50:]
    assert done.expired == 710 - 211 - 200
    assert_counts_are_those_of(path, [*new_ham, corrected, *old_spam])
    assert refit(path, if_due=True) is None


def test_a_ready_model_is_not_replaced_by_an_unready_one(path):
    saved = path.read_bytes()
    with nbspam.edit(path) as classifier:
        for message, _ in pairs(50)[1::2]:
            classifier.forget(message)
    path.write_bytes(saved)
    with pytest.raises(nbspam.NbspamError, match="after a refit it would not"):
        refit(path)
    assert path.read_bytes() == saved


@pytest.mark.parametrize("restored", ["model.joblib", "model.journal"])
def test_after_one_file_is_restored_the_next_writer_follows_the_journal(restored, path, tmp_path):
    examples = pairs(60)
    shutil.copy(path.with_name(restored), tmp_path / "copy")
    with nbspam.edit(path) as classifier:
        classifier.forget(examples[0][0])
    shutil.copy(tmp_path / "copy", path.with_name(restored))
    with nbspam.edit(path) as classifier:
        classifier.learn(PROBE, "spam")
    assert "counted again" in classifier.notes[0]
    assert_counts_are_those_of(path, [*examples[restored == path.name :], (PROBE, "spam")])


def test_counting_again_keeps_what_was_fitted_and_the_corrections(path):
    teach(path, [(pairs(1)[0][0], "spam")])
    before, probes = path.read_bytes(), [raw for raw, _ in pairs(1) + pairs(10, seed=2)]
    said = nbspam.load(path).classify_many(probes)
    with nbspam.edit(path) as classifier:
        classifier.learn(mail("aardvark"), "ham")  # which shifts the row of every token
        classifier.forget(mail("aardvark"))
    path.write_bytes(before)
    with nbspam.edit(path) as classifier:
        assert "counted again" in classifier.notes[0]
    assert classifier.info().refined
    assert nbspam.load(path).classify_many(probes) == said


def test_only_one_refit_that_is_due_runs_at_a_time(path):
    teach(path, pairs(20, seed=1))
    second = []
    assert refit(path, if_due=True, progress=lambda _: second.append(refit(path, if_due=True)))
    assert second == [None]


def test_a_damaged_model_is_rebuilt(path):
    before = counts_in(path)
    path.write_bytes(path.read_bytes()[:500])
    refit(path)
    assert counts_in(path) == before


def test_a_journal_can_be_stocked_before_there_is_a_model(tmp_path):
    path, examples = tmp_path / "new" / "model.joblib", pairs(40)
    for batch in (examples[:30], examples[20:]):
        with journal_files.open_to_learn(str(path)) as journal:
            for raw, label in batch:
                journal.learn("sort", [NewExample(records.read(raw, journal.tokenizer), label)])
    assert in_journal(path) == {"ham": 20, "spam": 20}
    assert refit(path, refine=True).classifier.info().refined
    assert_counts_are_those_of(path, examples)


def test_a_few_new_spam_make_a_refit_due_however_much_ham_there_is(tmp_path):
    path = trained(tmp_path / "model.joblib", pairs(200, labels=["ham"]) + pairs(40, 1)[1::2], k=1)
    spam = pairs(10, 2)[1::2]
    for more, is_due in [(spam[:4], False), (spam[4:], True)]:
        teach(path, more)
        assert nbspam.load(path).info().refit_due == bool(refit(path, if_due=True)) == is_due
