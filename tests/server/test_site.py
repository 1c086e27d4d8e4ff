"""What an administrator relies on: starting from nothing, failing safely, and monitoring."""

import json
import os
import resource
import signal
import socket
import subprocess

import pytest

import nbspam
from nbspam.store import writing
from tests.hooks.programs import free_port, is_listening, running, wait_until
from tests.server.support import remove, spamc
from tests.support import HAM, NBSPAM, SPAM, assert_refused, run, run_json, sample_mail, synthetic


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def tell_and_leave(server, number):
    with server.connect() as client:
        head = b"TELL SPAMC/1.5\r\nMessage-class: spam\r\nSet: local\r\n\r\n"
        client.sendall(head + b"Subject: offer %d\n\nbuy %d" % (number, number))


@pytest.mark.parametrize(
    ("tells", "descriptors", "learned"), [(150, 1000, 128), (60, 50, 60)], ids=["queue", "files"]
)
def test_tells_whose_clients_have_left_do_not_stop_the_filtering(
    serve, model, tells, descriptors, learned
):
    server = serve(
        "--allow-tell",
        "--max-connections",
        4,
        preexec_fn=limit(resource.RLIMIT_NOFILE, descriptors),
    )
    with writing.locked(str(model)):  # as a long `learn` does
        for number in range(tells):
            tell_and_leave(server, number)
        assert spamc(SPAM, "-y") == ("NBSPAM_SPAM", 0)
    server.process.terminate()
    assert server.process.wait(60) == 0
    assert nbspam.load(model).info().added == learned


def test_the_server_outlives_a_refit_that_cannot_start(serve, model, monkeypatch):
    with nbspam.edit(model) as classifier:
        for label, text in synthetic(200):
            classifier.learn(text, label)
    # A folder in the way of the refit's marker file stops even root from creating that file.
    marker = model.with_name(".model.journal.refit-started")
    marker.mkdir()
    os.utime(marker, (0, 0))
    monkeypatch.delenv("NBSPAM_NO_REFIT")
    server = serve("--allow-tell")
    assert b"DidSet" in server.tell(HAM, b"kim", b"ham")
    assert b"cannot start a refit" in server.process.stderr.readline()
    assert server.verdict(SPAM) != "ham" and server.process.poll() is None


def test_a_full_disk_fails_the_tell_and_nothing_else(serve):
    serve("--allow-tell", preexec_fn=limit(resource.RLIMIT_FSIZE, 0))
    assert spamc(HAM, "-L", "spam")[1] != 0
    assert spamc(SPAM, "-y") == ("NBSPAM_SPAM", 0)
    assert run_json("status", "--socket", "socket")[0]["server"]["errors"] == 1


def test_a_new_site_is_unsure_until_it_has_been_taught_enough(serve, model):
    remove(model)
    server = serve("--allow-tell")
    assert b"no model" in server.first_lines[0] and not model.exists()
    for verb in (b"PROCESS", b"REPORT"):
        assert b"Verdict: unsure" in server.ask(verb, SPAM)
    assert b"too little" in run("status", "--socket", "socket", check=True).stdout
    for label in ("spam", "ham"):
        assert spamc(SPAM, "-y") == spamc(HAM, "-y") == ("NBSPAM_UNSURE", 0)
        for raw in [raw for its_label, raw in sample_mail() if its_label == label]:
            assert spamc(raw, "-L", label)[1] == 0
    assert spamc(HAM, "-y") == ("NBSPAM_HAM", 0)
    run_json("refit", "-m", model)
    assert spamc(SPAM, "-y") == ("NBSPAM_SPAM", 0)


def test_a_new_site_keeps_its_users_corrections_and_takes_a_trained_model(serve, model, tmp_path):
    trained = model.read_bytes()
    remove(model)
    server = serve("--allow-tell", "--users", "users")
    assert b"DidSet" in server.tell(HAM, b"kim", b"spam")
    assert server.verdict(SPAM, b"kim") == "unsure"
    model.write_bytes(trained)
    assert [server.verdict(HAM, user) for user in (b"kim", b"lee")] == ["spam", "ham"]


def test_a_missing_model_is_an_error_unless_it_can_be_a_new_site(model, tmp_path):
    model.unlink()
    options = ["serve", "-m", model, "--socket", tmp_path / "socket"]
    assert_refused(run(*options, "--allow-tell"), 66, model)  # Its journal is still there.
    model.with_suffix(".journal").unlink()
    assert_refused(run(*options), 66, model)


def test_status_gives_a_servers_counts(serve):
    server = serve()
    for message in (SPAM, SPAM, HAM, b""):
        server.ask(b"CHECK", message)
    spamc(HAM, "-K")
    server.ask(b"BOGUS")
    server.tell(HAM, b"kim", b"spam")
    text = run("status", "--socket", "socket", check=True).stdout
    assert b"1 ham, 1 unsure, 2 spam" in text and b"7 (4 CHECK, 1 PING," in text
    [status] = run_json("status", "--socket", "socket")
    assert status["ok"] and status["server"].pop("started").startswith("20")
    assert status["server"] == {
        "address": "socket",
        "error": None,
        "version": nbspam.__version__,
        "messages": {"ham": 52, "spam": 48},
        "ready": True,
        "requests": 7,
        "verbs": {"CHECK": 4, "PING": 1, "TELL": 1, "malformed": 1},
        "verdicts": {"ham": 1, "unsure": 1, "spam": 2},
        "errors": 2,
    }


def test_status_fails_unless_that_server_answers(serve, model, monkeypatch):
    def error(path):
        done = run("status", "--socket", path, "-m", model, "--json")
        status = json.loads(done.stdout)
        assert (done.returncode, status["ok"]) == (1, False)
        return status["server"]["error"]

    monkeypatch.setattr("nbspam.server.monitoring._TIMEOUT_SECONDS", 0.3)
    server = serve()
    assert "No such file" in error("another-socket")
    server.process.send_signal(signal.SIGSTOP)
    assert "timed out" in error("socket")
    server.process.kill()
    server.process.wait()
    assert "refused" in error("socket")
    assert b"not answering" in run("status", "--socket", "socket").stdout


def test_status_does_not_take_another_program_for_nbspam(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        listener.listen()
        with running([NBSPAM, "status", "--socket", "socket"], stdout=subprocess.PIPE) as status:
            with listener.accept()[0] as client:
                client.recv(100)
                client.sendall(b"SPAMD/1.0 76 Bad header line\r\n")
            assert b"does not give its counts" in status.stdout.read()
            assert status.wait() == 1


def test_status_reaches_a_server_by_tcp(model):
    address = f"127.0.0.1:{(port := free_port())}"
    with running([NBSPAM, "serve", "-m", model, "--listen", address]) as server:
        wait_until(lambda: is_listening(port), server)
        assert run_json("status", "--server", address)[0]["server"]["ready"]
