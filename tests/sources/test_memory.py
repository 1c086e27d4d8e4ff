import email
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nbspam import Inputs, NbspamError
from nbspam.sources.memory import as_inputs
from tests.sources.support import A, B, items_in, wrapped

TEXTS = ["see you soon", "win a prize", "at the gate"]
FRAMES = {
    "names": {"Message": TEXTS, "Category": ["ham", " Spam", "ham"]},
    "numbers": {"id": [7, 8, 9], "text": TEXTS, "label": [0, 1, 0]},
    "booleans": {"text": TEXTS, "spam": [False, True, False]},
    "categories": {"text": TEXTS, "label": pd.Categorical(["a", "b", "a"])},
    "three classes": {"text": TEXTS, "label": pd.array([0, 1, 2], dtype="Int64")},
    "an empty row": {"text": [*TEXTS, None], "label": [0, 1, 0, np.nan]},
    "missing text": {"text": pd.array(["a b", pd.NA, "c d"]), "label": [0, 1, 0]},
    "a number for text": {"text": ["a b", 42, "c d"], "label": [0, 1, 0]},
    "unusual names": {"x": ["ham", "spam", "ham"], "y": TEXTS},
}


def rows(data, need_labels=True, **options):
    return [(item.content, item.label) for item in items_in(data, need_labels, **options)]


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_is_read_as_its_csv_file_is(name, tmp_path):
    frame = pd.DataFrame(FRAMES[name])
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert rows(frame) == rows(Inputs([tmp_path / "a.csv"]))
    assert len(rows(frame, need_labels=False)) == as_inputs(frame).total() == len(frame)


def test_a_frame_without_names_keeps_its_index():
    frame = pd.DataFrame([("ham", "a b"), ("spam", A)], index=[5, "x"])
    assert list(items_in(frame)) == [
        ("row 5", "ham", "a b"),
        ("row x", "spam", A),
    ]


def test_pairs_of_any_kind():
    pairs = [("a b", 0), [wrapped(A), True], (email.message_from_bytes(B), "SPAM")]
    data = as_inputs(iter(pairs))
    assert rows(data) == rows(data) == [("a b", "ham"), (A, "spam"), (B, "spam")]
    assert rows(np.array([["a b", "ham"]])) == [("a b", "ham")]
    assert rows([("a", 0), ("b", 1)], known_labels=["0", "1", "2"]) == [("a", "0"), ("b", "1")]


def test_messages_alone():
    assert rows(pd.Series(["a", None, A]), need_labels=False) == [("a", ""), ("", ""), (A, "")]


@pytest.mark.parametrize(
    "data", [None, 3, "mail.csv", Path("a"), A, {"a": "ham"}, ["a", "b"], [("a", 1, 2)], [(3, 1)]]
)
def test_a_wrong_type_is_told_what_is_right(data):
    with pytest.raises(TypeError, match=r"give .*nbspam\.Inputs") as caught:
        rows(data)
    assert caught.value.exit_code == 64


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ([], "no messages"),
        (pd.DataFrame(), "no messages"),
        ([("a", "ham"), ("b", None)], "row 1 of the data has ''"),
        ([("ham", "see you"), ("spam", "win")], "labels stand before"),
        (pd.DataFrame({"a": TEXTS, "b": TEXTS}), "label_column to one of: 'a', 'b'"),
    ],
)
def test_bad_data_is_named(data, words):
    with pytest.raises(NbspamError, match=words):
        rows(data)
