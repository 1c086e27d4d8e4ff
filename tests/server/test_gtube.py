"""The GTUBE test message is spam to every model and command, and is never learned."""

import base64
import shutil

import pytest

import nbspam
from nbspam.model.gtube import TEST_STRING
from tests.hooks.mail import GTUBE, verdicts
from tests.server.support import remove, spamc
from tests.support import SAMPLE, counts_in, run, run_json, synthetic, write_table

ENCODED = b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(TEST_STRING.encode())


@pytest.mark.parametrize("kind", ["usual", "words only", "no spam label", "allowed", "cut-off 1"])
def test_every_model_calls_it_spam(model, tmp_path, kind):
    message, options = b"From: kim@example.org\n" + GTUBE, ["-m", model]
    if kind == "words only":
        run_json("train", SAMPLE / "labelled", "--words-only", "--force", *options)
    elif kind == "no spam label":
        table = write_table(tmp_path / "topics.csv", synthetic(40, ("work", "home")))
        run_json("train", table, "--force", *options)
    elif kind == "allowed":
        run_json("allow", "kim@example.org", *options)
    elif kind == "cut-off 1":
        options += ["--spam-cutoff", 1]
    for each in (message, ENCODED):
        assert verdicts(run("filter", *options, stdin=each).stdout) == ["spam"]
    assert run("classify", "--exit-code", *options, stdin=message).returncode == 0
    assert b"GTUBE test" in run("explain", "-m", model, stdin=message, check=True).stdout


def test_it_is_spam_among_the_rows_of_a_table_and_its_name_alone_is_not(model, tmp_path):
    rows = [*synthetic(600), ("ham", TEST_STRING), ("ham", "Send the GTUBE message at the meeting")]
    *_, test, mention = run_json("classify", write_table(tmp_path / "t.csv", rows), "-m", model)
    assert (test["verdict"], test["score"], test["entry"]) == ("spam", 1, "GTUBE")
    assert mention["entry"] is None


def test_a_server_with_no_model_gives_it_enough_points_to_be_rejected(serve, model):
    remove(model)
    serve("--allow-tell")
    points, code = spamc(GTUBE, "-c")
    assert code == 1 and float(points.partition("/")[0]) >= 10


@pytest.mark.parametrize("options", [[], ["--users", "users", "--share-reports"]])
def test_a_server_never_learns_it(serve, model, tmp_path, options):
    before = counts_in(model)
    server = serve("--allow-tell", *options)
    for label in ("spam", "ham"):
        assert "already" in spamc(GTUBE, "-u", "kim", "-L", label)[0]
    assert spamc(GTUBE, "-u", "kim", "-y")[0] == "NBSPAM_SPAM"
    server.process.terminate()
    server.process.wait(60)
    assert counts_in(model) == before and not list(tmp_path.glob("users/*"))


@pytest.mark.parametrize("options", [[], ["--no-journal"]])
def test_learn_and_train_leave_it_out(tmp_path, options):
    folder = shutil.copytree(SAMPLE / "labelled", tmp_path / "mail")
    (folder / "spam" / "test.eml").write_bytes(GTUBE)
    path = tmp_path / "model.joblib"
    run_json("train", folder, "-k", 0.1, "-m", path, *options)
    assert b"never learned" in run("learn", "--ham", "-", "-m", path, stdin=GTUBE).stderr
    assert nbspam.load(path).info().messages == {"ham": 52, "spam": 48}
    assert run("train", "--spam", "-", "-m", tmp_path / "other", stdin=GTUBE).returncode == 65
