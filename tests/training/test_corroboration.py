"""Which reports count, where they are only loosely alike."""

from nbspam.store import records
from nbspam.store.journal import Journal
from nbspam.store.records import NewExample, shared_by
from nbspam.tokenizer import Tokenizer
from nbspam.training.corroboration import split_off_unsupported


def text(own, topic):
    """Texts on one topic share 8 of their 30 words, which makes them loosely similar."""
    return " ".join([f"{topic}x{n}" for n in range(8)] + [f"{own}y{n}" for n in range(22)])


def counted(reports):
    """Return the users whose `(user, topic)` reports count, in order."""
    with Journal().start(Tokenizer(words_only=True)) as journal:
        fillers = [("", f"filler{n}") for n in range(5)]
        for number, (user, topic) in enumerate(fillers + reports):
            example = NewExample(records.read(text(f"m{number}", topic), journal.tokenizer), "spam")
            journal.learn(shared_by(user) if user else "api", [example._replace(implicit=True)])
        usable, _ = split_off_unsupported(journal, journal.examples(), jobs=1)
    return [example.reporter for example in usable if example.reporter]


def unrelated(user, count):
    return [(user, f"{user}{n}") for n in range(count)]


def test_loosely_similar_reports_pair_only_if_they_are_near_in_time():
    def with_reports_between(count):
        between = [(f"user{n}", f"topic{n}") for n in range(count)]
        return counted([("ann", "bank"), *between, ("bob", "bank")])

    assert (with_reports_between(90), with_reports_between(110)) == (["ann", "bob"], [])


def test_a_flood_from_one_user_does_not_part_other_users_reports():
    assert counted([("ann", "bank"), *unrelated("mal", 300), ("bob", "bank")]) == ["ann", "bob"]


def test_a_chance_likeness_does_not_count_for_a_user_whom_others_seldom_agree_with():
    reports = [("ann", "bank"), ("mal", "bank"), *unrelated("mal", 20), ("bob", "bank")]
    assert counted(reports) == ["ann", "bob"]
