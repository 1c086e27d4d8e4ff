"""Models as releases saved them. Never remake these files: they stand for what users have."""

import json
import shutil
from pathlib import Path

import pytest

import nbspam
from tests.support import SAMPLE, run_json

RELEASED = Path(__file__).with_name("released")
MODELS = sorted(path.stem for path in RELEASED.glob("*.joblib"))
# The score is converted, and so is only near what it was. `tokenizer` is now always 2.
OF_THE_OLD_SCORE = {"score", "shares", "score_log_odds", "reading", "hidden_tokens", "tokenizer"}
NEAR = {"ham": {"ham", "unsure"}, "unsure": {"ham", "unsure", "spam"}, "spam": {"unsure", "spam"}}


def assert_includes(found, released):
    """Later releases may add fields."""
    if isinstance(released, dict):
        for name, value in released.items():
            if name in OF_THE_OLD_SCORE:
                continue
            if name == "verdict":  # it may differ near a cut-off, but never to the loss of ham
                assert found[name] in NEAR[value]
                continue
            if name == "standard_error" and value and value > 3:
                value = None  # of a count of 0, where releases gave a number that depended on k
            assert_includes(found[name], value)
    elif isinstance(released, list):
        for pair in zip(found, released, strict=True):
            assert_includes(*pair)
    elif isinstance(released, float):
        assert found == pytest.approx(released, rel=0, abs=1e-9)
    else:
        assert found == released


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_says_what_it_said(name, saved_again, tmp_path):
    model = shutil.copy(RELEASED / f"{name}.joblib", tmp_path)
    if saved_again:
        nbspam.load(model).save(model, force=True)
    for command, released in json.loads((RELEASED / f"{name}.json").read_text()).items():
        if name.startswith("format-1") and command != "info":  # mail gives more tokens than it did
            released = [{key: it[key] for key in ("source", "verdict", "label")} for it in released]
        assert_includes(run_json(*command.split(), "-m", model, cwd=SAMPLE), released)


@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_still_tells_spam_from_ham(name):
    model, (ham, spam) = RELEASED / f"{name}.joblib", sorted(SAMPLE.glob("labelled/*"))
    verdicts = [
        [row["verdict"] for row in run_json("classify", it, "-m", model)] for it in (ham, spam)
    ]
    # Release 1.0 was itself unsure of one ham.
    assert [each for each in verdicts[0] if each != "ham"] in ([], ["unsure"])
    assert verdicts[1].count("spam") >= 44


def test_a_released_journal_still_reports_refits_and_forgets(tmp_path):
    for path in RELEASED.glob("format-2-refined.*"):
        shutil.copy(path, tmp_path)
    model = tmp_path / "format-2-refined.joblib"
    before = nbspam.load(model)
    assert nbspam.report(model).messages == before.info().messages
    after = nbspam.refit(model).classifier
    assert after.info().refined
    assert nbspam.top_tokens(after, None) == nbspam.top_tokens(before, None)
    delivered = b"Received: by mx.example\n" + (SAMPLE / "new" / "prize.eml").read_bytes()
    with nbspam.edit(model) as classifier:
        assert classifier.forget(delivered)


def test_a_released_layer_still_speaks_for_its_user(tmp_path):
    shutil.copy(RELEASED / "kim.layer", tmp_path)
    model, message = RELEASED / "format-2-plain.joblib", (SAMPLE / "new" / "prize.eml").read_bytes()
    assert nbspam.load(model).classify(message).verdict == "spam"
    assert nbspam.load_user(tmp_path, "kim", model).classify(message).verdict == "ham"


@pytest.mark.parametrize("path", sorted(RELEASED.glob("scores/*.joblib")), ids=lambda it: it.stem)
def test_a_released_formula_is_converted_and_saved(path, tmp_path):
    """Built-in maps, and one whose prior had risen since a fit on spam newer than its ham."""
    nbspam.load(path).save(tmp_path / "model")
    for classifier in map(nbspam.load, (path, tmp_path / "model")):
        assert classifier.info().calibrated == ("uncalibrated" not in path.stem)
        for released in map(json.loads, path.with_suffix(".jsonl").read_text().splitlines()):
            result = classifier.classify(released["message"].encode())
            assert result.log_odds == pytest.approx(released["log_odds"], rel=0, abs=1e-9)
            assert (released["verdict"], result.verdict) != ("ham", "spam")
