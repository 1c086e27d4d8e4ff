import pytest

from nbspam.verdict.doubt import deletion_counts, disputes


@pytest.mark.parametrize(
    ("score", "disputed"),
    [(None, []), (0.19, ["spam"]), (0.2, ["ham", "bills", "spam"]), (0.9, ["ham", "bills"])],
)
def test_a_lesson_is_disputed_unless_the_score_agrees_with_it(score, disputed):
    assert [label for label in ("ham", "bills", "spam") if disputes(score, label)] == disputed


def test_deleting_what_looked_wanted_teaches_nothing():
    assert [score for score in (None, 0.09, 0.1, 0.4) if deletion_counts(score)] == [0.1, 0.4]
