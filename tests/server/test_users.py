"""Users' corrections, through the server and the commands."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import nbspam
from tests.hooks.mail import newsletter, verdicts
from tests.support import HAM, NBSPAM, SPAM, assert_refused, run, run_json

NAMES = [
    *b"kim Kim %4bim kim.layer .kim .. . -h ../outside /etc/kim a/b a%2fb a\\b".split(),
    *[b"a\0b", b"a b", b"a\rb", b"\xff", b"\xfe", "é".encode(), "e\u0301".encode()],
    *[b"x" * 5000, b"x" * 5001, b"/" * 100],
]


def files_in(folder):
    """Return each file's bytes, except for the model's list of users' folders."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".users")
    return {path: path.read_bytes() for path in files}


def test_a_tell_changes_that_users_verdicts_and_nothing_else(serve, model, tmp_path):
    server, before = serve("--allow-tell", "--users", "users"), files_in(tmp_path)
    assert server.verdict(newsletter(2), b"kim") == "ham"
    assert server.ask(b"TELL", HAM, b"Message-class: spam\r\nSet: local\r\n").split()[1] == b"67"
    assert not (tmp_path / "users").exists()
    for number in (0, 1):
        assert b"DidSet" in server.tell(newsletter(number), b"kim", b"spam")
    assert b"DidSet" not in server.tell(b"Received: by mx\n" + newsletter(1), b"kim", b"spam")
    found = [server.verdict(newsletter(2), user) for user in (b"kim", b"Kim", b"", None)]
    assert found == ["spam", "ham", "ham", "ham"]
    assert b"corrections)" in server.ask(b"REPORT", newsletter(2), b"User: kim\r\n")
    assert files_in(tmp_path).items() - before.items() == files_in(tmp_path / "users").items()
    for number in (0, 1):
        removal = b"User: kim\r\nRemove: local\r\n"
        assert b"DidRemove" in server.ask(b"TELL", newsletter(number), removal)
    assert (server.verdict(newsletter(2), b"kim"), files_in(tmp_path)) == ("ham", before)


def test_every_name_gets_a_file_of_its_own_inside_the_folder(serve, tmp_path):
    server, before = serve("--allow-tell", "--users", "users"), files_in(tmp_path)
    for name in NAMES:
        assert server.verdict(HAM, name) == "ham"
        assert b"DidSet" in server.tell(HAM, name, b"spam")
        assert server.verdict(HAM, name) == "spam"
    new = files_in(tmp_path).keys() - before.keys()
    assert {(path.parent.name, path.stat().st_mode & 0o777) for path in new} == {("users", 0o600)}
    assert len({path.name.lower() for path in new}) == len(NAMES)


def test_parallel_tells_are_all_kept(serve, model, tmp_path):
    server = serve("--allow-tell", "--users", "users")
    with ThreadPoolExecutor(12) as clients:
        list(clients.map(lambda n: server.tell(newsletter(n), b"kim", b"spam"), range(12)))
    assert nbspam.load_user("users", "kim", model).layer_info().user_messages["spam"] == 12


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b""])
def test_damaged_corrections_stop_no_mail_and_are_not_overwritten(serve, model, tmp_path, damage):
    server = serve("--allow-tell", "--users", "users")
    server.tell(SPAM, b"kim", b"ham")
    layer = tmp_path / "users" / "kim.layer"
    layer.write_bytes(damaged := damage(layer.read_bytes()))
    assert server.verdict(SPAM, b"kim") == "spam"
    assert b"kim.layer" in server.process.stderr.readline()
    assert server.tell(HAM, b"kim", b"spam").startswith(b"SPAMD/1.0 75 ")
    as_kim = ["-m", model, "--users", "users", "--user", "kim"]
    assert_refused(run("classify", *as_kim, stdin=SPAM), 65, "kim.layer", "delete")
    assert (run("filter", *as_kim, stdin=SPAM).stdout, layer.read_bytes()) == (SPAM, damaged)


def test_six_commands_act_for_a_user(model, tmp_path):
    as_kim, before = (
        ["-m", model, "--users", tmp_path / "users", "--user", "kim"],
        files_in(tmp_path),
    )
    for number in (0, 1):
        [tally] = run_json("learn", "--spam", "-", *as_kim, stdin=newsletter(number))
        assert tally["learned"] == 1
    assert run_json("info", *as_kim)[0]["user_messages"] == {"ham": 0, "spam": 2}
    assert run_json("classify", *as_kim, stdin=newsletter(2))[0]["verdict"] == "spam"
    assert run_json("classify", "-m", model, stdin=newsletter(2))[0]["verdict"] == "ham"
    assert verdicts(run("filter", *as_kim, stdin=newsletter(2)).stdout) == ["spam"]
    assert b"corrections)" in run("explain", *as_kim, stdin=newsletter(2)).stdout
    for number in (0, 1):
        assert run_json("forget", *as_kim, stdin=newsletter(number))[0]["forgotten"] == 1
    assert files_in(tmp_path) == before
    assert_refused(run("classify", *as_kim[:4], stdin=HAM), 64, "--user NAME")
    assert_refused(run("learn", "--label", "work=-", *as_kim, stdin=HAM), 65, "spam and ham")


def test_filtering_for_a_user_needs_no_heavy_library(model, tmp_path):
    with nbspam.edit_user(tmp_path, "kim", model) as kim:
        kim.learn(newsletter(0), "spam")
    options = ["filter", "-m", model, "--users", tmp_path, "--user", "kim"]
    command = [sys.executable, "-X", "importtime", NBSPAM, *options]
    done = subprocess.run(command, input=newsletter(1), capture_output=True, check=True)
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "nbspam.store.user_corrections" in imported
    assert not imported & {"sqlite3", "numpy", "pandas", "joblib", "click"}
    assert "nbspam.sources.inputs" not in imported  # with its readers, a tenth of the time


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to give files away")
def test_what_root_teaches_belongs_to_the_folders_owner(model, tmp_path):
    (tmp_path / "users").mkdir()
    os.chown(tmp_path / "users", 1234, 1234)
    with nbspam.edit_user(tmp_path / "users", "kim", model) as kim:
        kim.learn(HAM, "spam")
    assert os.stat(kim.layer_info().layer).st_uid == 1234
