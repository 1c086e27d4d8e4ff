import os
import pickle
from pathlib import Path

import joblib
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbspam
from nbspam.errors import BadModelError
from nbspam.store import model_file as model_format
from tests.support import SPAM, assert_refused, encoded, run, taught

SMALL = encoded(taught([("spam", "win now"), ("ham", "see you")]).model)


def test_joblib_opens_it_and_may_save_it_again(model):
    before = nbspam.load(model).classify(SPAM)
    fields = joblib.load(model)
    assert (fields["format"], fields["labels"], fields["messages"]) == (
        5,
        ["ham", "spam"],
        [52, 48],
    )
    joblib.dump(fields, model)
    assert nbspam.load(model).classify(SPAM) == before


def test_a_model_saved_in_format_1_opens_whole():
    """Never remake this file: it stands for the models that users have."""
    path = Path(__file__).with_name("format-1.joblib")
    classifier = nbspam.load(path)
    result = classifier.classify("w90 w150 novel")
    assert result.log_odds == pytest.approx(6.490405588)
    info = classifier.info()
    assert (info.messages, info.refined, info.added) == ({"ham": 30, "spam": 31}, True, 1)
    assert classifier.forget("w100 novel")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"k": 2.0}, "damaged"),
        ({"messages": [52, 49]}, "damaged"),
        ({"counts": "text"}, "damaged"),
        ({"extra": 1}, "damaged"),
        ({"program": "other"}, "foreign"),
        ({"format": 6}, "newer"),
        ({"format": 3}, "damaged"),
        ({"entries": '{"@example.org": "allow"}'}, "damaged"),
    ],
)
def test_an_altered_model_is_refused(change, words, model):
    joblib.dump({**joblib.load(model), **change}, model)
    assert_refused(run("info", "-m", model), 65, model, words)


def test_a_model_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    (tmp_path / "model").write_bytes(pickle.dumps({"program": "nbspam", "k": Trap()}))
    assert_refused(run("classify", "-m", tmp_path / "model"), 65, "carries code")
    assert not (tmp_path / "sprung").exists()


def test_a_model_cut_short_or_made_longer_is_refused():
    for data in [*(SMALL[:size] for size in range(len(SMALL))), SMALL + b"."]:
        with pytest.raises(BadModelError):
            model_format.decode(data, "model")


@pytest.mark.parametrize("opcode", [pickle.BYTEARRAY8, pickle.BINBYTES8, pickle.FRAME])
def test_a_stated_length_claims_no_memory(opcode):
    with pytest.raises(BadModelError):
        model_format.decode(b"\x80\x04" + opcode + (1 << 60).to_bytes(8, "little"), "model")


@given(st.integers(0, len(SMALL) - 1), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_changes_nothing(at, bits):
    data = bytearray(SMALL)
    data[at] ^= bits
    try:
        model = model_format.decode(bytes(data), "model")
    except BadModelError:
        return
    assert pickle.loads(encoded(model)) == pickle.loads(SMALL)
