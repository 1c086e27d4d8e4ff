import json
import os
import re
import resource
import select
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

import nbspam
from benchmarks.extremes import HTML, attached, pdf
from nbspam.store import writing
from tests.hooks.programs import wait_until
from tests.support import HAM, SAMPLE, SPAM, assert_refused, run, run_json, sample_mail, synthetic


def test_every_verb(serve):
    server = serve()
    assert server.ask(b"PING") == b"SPAMD/1.5 0 PONG\r\n"
    assert server.ask(b"SKIP") == b""
    assert re.fullmatch(
        rb"SPAMD/1.1 0 EX_OK\r\nSpam: True ; [\d.]+ / 5.0\r\n\r\n", server.ask(b"CHECK", SPAM)
    )
    assert server.ask(b"SYMBOLS", HAM).endswith(b" / 5.0\r\n\r\nNBSPAM_HAM")
    assert b"Verdict: ham" in server.ask(b"REPORT", HAM)
    assert b"Verdict: spam" in server.ask(b"REPORT_IFSPAM", SPAM)
    assert b"Content-length: 0\r\n" in server.ask(b"REPORT_IFSPAM", HAM)
    assert b"Content-length" not in server.ask(b"REPORT", SPAM, version=b"1.2")
    assert server.ask(b"TELL", SPAM).startswith(b"SPAMD/1.0 69 ")

    head, _, body = server.ask(b"PROCESS", b"X-Spam-Flag: NO\n" + SPAM).partition(b"\r\n\r\n")
    assert b"Content-length: %d\r\n" % len(body) in head
    assert re.sub(rb"(?m)^X-(Nbs|S)pam-.*\n", b"", body) == SPAM
    assert re.findall(rb"X-Spam-Flag: (\w+)", body) == [b"YES"]
    assert server.ask(b"HEADERS", SPAM).endswith(body[: body.index(b"\n\n") + 2])


def test_many_clients_get_classifys_verdicts(serve, model):
    server, classifier = serve("--max-connections", 4), nbspam.load(model)
    messages = [raw[:700] for _, raw in sample_mail()]
    with ThreadPoolExecutor(20) as clients:
        replies = list(clients.map(lambda raw: server.ask(b"SYMBOLS", raw), messages))
    found = [reply.rpartition(b"_")[2].decode().lower() for reply in replies]
    assert found == [classifier.classify(raw).verdict for raw in messages]


def test_tell(serve, model):
    server = serve("--allow-tell")
    as_spam = b"Message-class: spam\r\nSet: local\r\n"
    assert b"DidSet: local" in server.ask(b"TELL", HAM, as_spam)
    assert server.ask(b"TELL", HAM, as_spam) == b"SPAMD/1.1 0 EX_OK\r\n\r\n"
    assert nbspam.load(model).info().added == 1
    assert b"DidRemove: local" in server.ask(b"TELL", HAM, b"Remove: local\r\n")
    assert server.ask(b"TELL", HAM, b"Set: local\r\n").startswith(b"SPAMD/1.0 76 ")
    assert nbspam.load(model).info().added == 0


def test_a_tell_starts_a_refit_that_is_due(serve, model, monkeypatch):
    with nbspam.edit(model) as classifier:
        for label, text in synthetic(200):
            classifier.learn(text, label)
    assert run_json("info", "-m", model)[0]["refit_due"]
    monkeypatch.delenv("NBSPAM_NO_REFIT")
    server = serve("--allow-tell")
    assert b"DidSet" in server.tell(HAM, b"kim", b"ham")
    wait_until(lambda: not nbspam.load(model).refit_due, server.process)
    wait_until(lambda: not psutil.Process(server.process.pid).children(), server.process)
    assert nbspam.load(model).holds(HAM)
    assert server.verdict(SPAM) == nbspam.load(model).classify(SPAM).verdict


def test_status_knows_of_a_server(serve, model):
    def is_serving():
        return run_json("status", "-m", model)[0]["models"][0]["serving"]

    server = serve()
    assert is_serving()
    server.process.kill()
    server.process.wait()
    assert not is_serving()


def test_a_changed_model_is_used_at_once_and_a_bad_one_never(serve, model):
    server = serve()
    before = server.ask(b"REPORT", b"zebra")
    run_json("learn", "--spam", "-", "-m", model, stdin=b"zebra")
    after = server.ask(b"REPORT", b"zebra")
    assert after != before
    model.write_bytes(b"broken")
    assert server.ask(b"REPORT", b"zebra") == after
    assert b"keeping the old model" in server.process.stderr.readline()


def test_sender_rules_hold_at_once_and_are_named(serve, model):
    server = serve()
    run("allow", "@megadraw.test", "-m", model, check=True)
    for verb in (b"PROCESS", b"REPORT"):
        reply = server.ask(verb, SPAM)
        assert b"Spam: False" in reply and b"X-Nbspam-Entry: allow @megadraw.test" in reply
    assert server.verdict(b"Authentication-Results: mx; dmarc=fail\n" + SPAM) == "spam"
    run("block", "@example.org", "-m", model, check=True)
    assert server.verdict(b"From: a@example.org\n" + HAM) == "spam"


def test_idle_clients_cannot_shut_others_out(serve):
    server = serve("--max-connections", 2, "--timeout", 600)
    with server.connect() as first, server.connect():
        assert b"True" in server.ask(b"CHECK", SPAM)
        assert first.recv(1) == b""


def test_idle_time_and_size_are_limited(serve):
    server = serve("--timeout", 1, "--max-size", 100)
    with server.connect() as idle:
        assert idle.recv(100).startswith(b"SPAMD/1.0 75 ")
    assert server.ask(b"CHECK", SPAM * 1000).startswith(b"SPAMD/1.0 65 ")


def test_sigterm_finishes_what_is_in_flight(serve, tmp_path):
    server = serve()
    with server.connect() as client:
        client.sendall(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % len(SPAM))
        server.process.terminate()
        while (tmp_path / "socket").exists():
            assert server.process.poll() is None
        client.sendall(SPAM)
        assert b"True" in client.recv(100)
    assert server.process.wait(60) == 0


def test_the_socket_has_its_mode_and_replaces_only_a_dead_one(serve, model, tmp_path):
    first = serve()
    assert stat.S_IMODE((tmp_path / "socket").stat().st_mode) == 0o600
    for taken in ("socket", model):
        assert_refused(run("serve", "-m", model, "--socket", taken), 73, taken)
    first.process.kill()
    first.process.wait()
    assert b"PONG" in serve("--socket-mode", "660").ask(b"PING")
    assert stat.S_IMODE((tmp_path / "socket").stat().st_mode) == 0o660


def test_what_follows_the_stated_length_is_ignored(serve):
    server, replies = serve(), set()
    for surplus in (b"", b"\r\n", b"x" * 200_000):
        with server.connect() as client, client.makefile("rb") as reply:
            client.sendall(
                b"PROCESS SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % len(HAM) + HAM + surplus
            )
            replies.add(reply.read())
    (only,) = replies
    assert b"EX_OK" in only
    assert only.endswith(HAM)


def test_a_report_gives_the_shares_that_explain_gives(serve, model):
    report = serve().ask(b"REPORT", SPAM).decode()
    rows = re.findall(r"(?m)^ *([+-][\d.]+)  (.*)$", report)
    found = nbspam.load(model).explain(SPAM)
    assert [what for _, what in rows[:10]] == [what for what, _ in found.shares[:10]]
    assert sum(float(share) for share, _ in rows) == pytest.approx(found.score_log_odds, abs=0.06)


def test_the_log_has_a_line_for_each_request_and_no_body(serve, model):
    server = serve("--log", "json", "--allow-tell", stdout=subprocess.PIPE)
    message = b"Message-ID:\r\n <a@b>\r\n" + SPAM
    server.ask(b"CHECK", message, b"User: Kim\r\n")
    server.tell(HAM, b"kim", b"spam")
    server.ask(b"BOGUS")
    check, tell, bogus = (json.loads(server.process.stdout.readline()) for _ in range(3))
    assert check.pop("milliseconds") > 0 and check.pop("time").startswith("20")
    assert check == {
        "verb": "CHECK",
        "user": "Kim",
        "message_id": "<a@b>",
        "verdict": "spam",
        "score": pytest.approx(1, abs=0.005),
        "size": len(message),
        "outcome": "ok",
    }
    assert (tell["outcome"], bogus["outcome"]) == ("learned as spam", "refused: Bad request line")


def test_text_from_the_network_cannot_forge_a_field_or_a_line_of_the_log(serve):
    server = serve("--log", "text", stdout=subprocess.PIPE)
    server.ask(b"CHECK", b"Message-ID: <a\r\x1b[2J\xff>\n" + SPAM, b"User: a verdict=ham\r\n")
    line = server.process.stdout.readline().decode("ascii")
    assert line[:-1].isprintable()
    assert ' user="a verdict=ham" message_id="<a\\r\\u001b[2J\\ufffd>" verdict=spam ' in line


def test_a_log_that_cannot_be_written_stops_no_mail(serve):
    with open("/dev/full", "wb") as full:
        assert serve("--log", "text", stdout=full).verdict(SPAM) == "spam"


def test_a_log_with_nowhere_to_go_stops_no_mail(serve):
    server = serve("--log", "text", preexec_fn=lambda: os.close(1))
    assert [server.verdict(SPAM * size) for size in (1, 200, 1)] == ["spam"] * 3


def test_silent_clients_do_no_harm_where_memory_and_descriptors_are_short(serve):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    server = serve("--allow-tell", preexec_fn=limit)
    with ExitStack() as silent:
        for _ in range(120):
            silent.enter_context(server.connect())
        assert server.verdict(SPAM) == "spam"
    assert b"DidSet" in server.tell(HAM, b"kim", b"spam")


def test_a_tell_that_waits_for_the_lock_holds_up_nobody(serve, model):
    run_json("train", SAMPLE / "labelled", "-k", 0.1, "-m", model, "--force")  # with a journal
    server = serve("--allow-tell")
    with ThreadPoolExecutor(1) as client:
        with writing.locked(str(model)):
            told = client.submit(server.tell, HAM, b"kim", b"spam")
            assert [server.verdict(SPAM) for _ in range(50)] == ["spam"] * 50
            assert not told.done()
        assert b"DidSet" in told.result()
    assert "tell:kim" in str(run_json("report", "-m", model))


@pytest.mark.parametrize(
    ("message", "is_slow"),
    [(HTML + b"<p>Hello", False), (SPAM * 1000, True), (attached("a.pdf", pdf(b"")), True)],
    ids=["plain page", "large", "PDF"],
)
def test_a_costly_message_is_classified_on_another_thread(serve, message, is_slow):
    server = serve()
    threads = psutil.Process(server.process.pid).num_threads
    before = threads()
    assert b"EX_OK" in server.ask(b"CHECK", message)
    assert threads() - before == is_slow


def test_a_client_that_trickles_runs_out_of_time(serve):
    with serve("--timeout", 0.2).connect() as client:
        client.sendall(b"CHECK SPAMC/1.5\r\n\r\n")
        while not select.select([client], [], [], 0.02)[0]:
            client.sendall(b"x")
        assert client.recv(100).startswith(b"SPAMD/1.0 75 ")
