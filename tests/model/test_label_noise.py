import pytest

from nbspam.model.corrections import contradicts


@pytest.mark.parametrize(
    ("score", "disputed"),
    [(None, []), (0.19, ["spam"]), (0.2, ["ham", "bills", "spam"]), (0.9, ["ham", "bills"])],
)
def test_a_lesson_is_disputed_unless_the_score_agrees_with_it(score, disputed):
    assert [label for label in ("ham", "bills", "spam") if contradicts(score, label)] == disputed
