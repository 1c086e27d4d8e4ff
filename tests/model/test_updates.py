from collections import Counter
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import nbspam
from nbspam.bayes import counts as vocabulary
from nbspam.model import updates
from nbspam.model.model import Model
from nbspam.store import model_file as model_format
from tests.support import SAMPLE, SPAM, counts_in, encoded, sample_mail, synthetic, write_table

TOKENS = [b"a", b"ab", b"abc", b"b", b"pair:a+b", "é".encode(), b"z"]
MESSAGES = st.frozensets(st.sampled_from(TOKENS), max_size=3)


class Corrections(RuleBasedStateMachine):
    """Whatever the history, the counts are those of the messages now held."""

    def __init__(self):
        super().__init__()
        self.model = Model()
        self.held = {}

    @rule(tokens=MESSAGES, label=st.sampled_from(["ham", "spam", "work"]))
    def learn(self, tokens, label):
        self.forget(tokens)
        updates.count(self.model, tokens, label, 1)
        self.held[tokens] = label

    @rule(tokens=MESSAGES)
    def forget(self, tokens):
        updates.count(self.model, tokens, self.held.pop(tokens, "ham"), -1)

    @rule(block_bytes=st.sampled_from([1, 5, 2048]))
    def save_and_load(self, block_bytes):
        with mock.patch.object(vocabulary, "_BLOCK_BYTES", block_bytes):
            self.model = model_format.decode(encoded(self.model), "model")

    @invariant()
    def counts_are_exact(self):
        counts = self.model.counts
        assert +Counter(counts.messages) == Counter(self.held.values())
        rows = dict(zip(TOKENS, counts.vocabulary.find(TOKENS), strict=True))
        known = {token for token, row in rows.items() if row is not None}
        assert known == set().union(*self.held)
        assert len(counts.vocabulary) == len(known)
        for label, column in counts.columns.items():
            expected = Counter(t for tokens, y in self.held.items() if y == label for t in tokens)
            assert Counter({token: column.holding[rows[token]] for token in known}) == expected
            assert column.histogram == Counter(expected.values())


TestCorrections = Corrections.TestCase
TestCorrections.settings = settings(max_examples=60, stateful_step_count=40)


def trained(tmp_path, rows, **options):
    return nbspam.train(
        nbspam.Inputs([write_table(tmp_path / "a.csv", rows)]), **options
    ).classifier


def saved(classifier, tmp_path):
    classifier.save(tmp_path / "saved.joblib", force=True)
    return counts_in(tmp_path / "saved.joblib")


def test_training_then_learning_is_training_on_both(tmp_path):
    rows = synthetic(700)  # enough for the vocabulary to change how it searches
    first, both = trained(tmp_path, rows[:50], k=1), trained(tmp_path, rows, k=1)
    original = saved(first, tmp_path)
    for label, text in rows:
        first.learn(text, label)
    assert saved(first, tmp_path) == saved(both, tmp_path)
    assert first.classify("w90 w130").log_odds == both.classify("w90 w130").log_odds
    assert all(first.forget(text) for _, text in rows[50:])
    assert saved(first, tmp_path) == original
    assert (first.info().added, first.info().removed) == (0, 0)


def test_copies_from_training_move_and_go_together(tmp_path):
    rows = synthetic(6)
    classifier = trained(tmp_path, [*rows, ("ham", "oops"), ("ham", "oops"), ("spam", "oops")])
    assert classifier.learn("oops", "Spam") == "moved"
    corrected = trained(tmp_path, [*rows, *[("spam", "oops")] * 3])
    assert saved(classifier, tmp_path) == saved(corrected, tmp_path)
    classifier.forget("oops")
    assert saved(classifier, tmp_path) == saved(trained(tmp_path, rows), tmp_path)


def test_prune_keeps_the_commonest_tokens_and_their_weights():
    classifier = nbspam.train(nbspam.Inputs([SAMPLE / "labelled"]), refine=True).classifier
    before = classifier.explain(SPAM).tokens
    totals = Counter(token for _, raw in sample_mail() for token in nbspam.tokenize(raw))
    assert classifier.prune(3) == sum(total < 3 for total in totals.values())
    assert classifier.explain(SPAM).tokens == [each for each in before if totals[each.token] >= 3]
    classifier.prune(1, max_tokens=50)
    assert classifier.info().tokens == 50
    assert all(classifier.forget(raw) for _, raw in sample_mail())
    assert (classifier.info().tokens, classifier.info().messages) == (0, {"ham": 0, "spam": 0})
