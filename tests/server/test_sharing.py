"""`serve --share-reports`: what users agree on trains the site's model, and nothing else does."""

import pytest

import nbspam
from nbspam.store import journal_files, writing
from tests.hooks.mail import campaign
from tests.hooks.programs import wait_until
from tests.server.support import remove, spamc
from tests.support import HAM, SPAM, assert_refused, run, run_json, sample_mail

SHARING = ["--allow-tell", "--users", "users", "--share-reports"]


def report(user, messages, label="spam"):
    for message in messages:
        assert spamc(message, "-u", user, "-L", label)[1] == 0


def stop(server):
    """Stopping shares the reports that are still waiting."""
    server.process.terminate()
    assert server.process.wait(60) == 0


def reports_in(model):
    with journal_files.open_journal(str(model)) as journal:
        return sorted((row.reporter, row.label) for row in journal.examples() if row.reporter)


def users_in_report(model):
    rows = run_json("report", "-m", model)[0]["users"]
    return {row["user"]: (row["spam"], row["ham"], row["counted"]) for row in rows}


def test_three_users_reports_protect_a_fourth_with_no_administrator(serve, model, monkeypatch):
    monkeypatch.delenv("NBSPAM_NO_REFIT")
    server = serve(*SHARING)
    assert server.verdict(campaign("bank", 99), b"dee") != "spam"
    with writing.locked(str(model)):  # Users need not wait for the site's model.
        for number, user in enumerate(["ann", "bob", "cy"] * 8):
            report(user, [campaign("bank", number)])
    wait_until(lambda: server.verdict(campaign("bank", 99), b"dee") == "spam", server.process)
    assert spamc(HAM, "-u", "dee", "-y") == ("NBSPAM_HAM", 0)


def test_one_user_alone_changes_nothing_for_the_others(serve, model):
    wanted = [raw for label, raw in sample_mail() if label == "ham"]
    wanted += [campaign("club", number) for number in range(30)]
    run_json("refit", "-m", model)
    before = nbspam.load(model).classify_many(wanted)
    server = serve(*SHARING)
    report("mal", wanted[:-10])
    report("Mal", wanted[-15:-10])  # This is the same person.
    report("ann", [campaign("bank", 0)])
    stop(server)
    assert nbspam.load(model).classify_many(wanted) == before
    assert run_json("refit", "-m", model)[0]["set_aside"] == 0
    assert nbspam.load(model).classify_many(wanted) == before
    assert users_in_report(model) == {"mal": (72, 0, 0), "Mal": (5, 0, 0), "ann": (1, 0, 0)}


def test_no_user_supplies_more_than_half_and_labels_must_agree(serve, model):
    server = serve(*SHARING)
    report("mal", [campaign("club", number) for number in range(20)])
    report("ann", [campaign("club", 0), campaign("club", 50)])
    report("bob", [campaign("club", 60)], "ham")
    stop(server)
    run_json("refit", "-m", model)
    assert users_in_report(model) == {"mal": (20, 0, 2), "ann": (2, 0, 2), "bob": (0, 1, 0)}
    assert nbspam.load(model).info().messages == {"ham": 52, "spam": 52}
    assert b"in the site's model" in run("report", "-m", model).stdout


def test_a_report_goes_when_its_user_takes_it_back(serve, model):
    messages = [campaign("bank", number) for number in range(4)]
    server = serve(*SHARING)
    for user in ("ann", "bob"):
        report(user, messages)
    wait_until(lambda: len(reports_in(model)) == 8, server.process)
    run_json("refit", "-m", model)
    report("ann", messages[:1], "ham")
    report("ann", messages[1:2], "forget")
    stop(server)
    as_ann = ["-m", model, "--users", "users", "--user", "ann"]
    run_json("forget", *as_ann, stdin=messages[2])
    assert reports_in(model) == [("ann", "ham"), ("ann", "spam"), *[("bob", "spam")] * 4]
    assert nbspam.load(model).info().messages == {"ham": 52, "spam": 53}
    run_json("forget", "-m", model, stdin=messages[3])
    assert reports_in(model) == [("ann", "ham"), *[("bob", "spam")] * 3]


def test_reports_keep_their_order_however_they_are_batched(serve, model):
    server, users = serve(*SHARING), ["ann", "bob", "cy"] * 3
    with writing.locked(str(model)):
        for number, user in enumerate(users):
            report(user, [campaign("bank", number)])
    stop(server)
    with journal_files.open_journal(str(model)) as journal:
        assert [row.reporter for row in journal.examples() if row.reporter] == users


def test_what_the_administrator_has_said_takes_priority(serve, model):
    kept, private = campaign("club", 0), campaign("club", 1)
    run_json("learn", "--ham", "-", "-m", model, stdin=kept)
    run_json("forget", "-m", model, stdin=private)
    server = serve(*SHARING)
    for user in ("ann", "bob"):
        report(user, [kept, private])
    stop(server)
    assert reports_in(model) == []


def test_any_name_can_share_and_is_shown_as_text(serve, model):
    server = serve(*SHARING)
    for name in (b"\xff", b"a\x1b[2J/../b"):
        server.tell(campaign("bank", 0), name, b"spam")
    stop(server)
    run_json("refit", "-m", model)
    assert users_in_report(model) == {"\\xff": (1, 0, 1), "a\x1b[2J/../b": (1, 0, 1)}
    assert b"\x1b" not in run("report", "-m", model).stdout


def test_a_new_site_gets_its_model_from_its_users(serve, model):
    remove(model)
    server = serve(*SHARING)
    report("ann", [SPAM])
    wait_until(model.exists, server.process)
    for user in ("ann", "bob"):
        for label, raw in sample_mail()[::2]:
            assert b"EX_OK" in server.tell(raw, user.encode(), label.encode())
    assert server.verdict(HAM, b"dee") == "unsure"
    stop(server)
    assert run_json("refit", "--if-due", "-m", model)[0]["ready"]
    assert nbspam.load(model).classify(HAM).verdict == "ham"


def test_a_site_without_a_journal_says_so_and_goes_on(serve, model):
    model.with_suffix(".journal").unlink()
    server = serve(*SHARING)
    report("ann", [HAM])
    assert b"cannot share users' reports" in server.process.stderr.readline()
    assert [server.verdict(HAM, user) for user in (b"ann", b"bob")] == ["spam", "ham"]


@pytest.mark.parametrize("options", [["--allow-tell"], ["--users", "users"]])
def test_sharing_needs_users_who_can_teach(model, options):
    assert_refused(run("serve", "-m", model, "--share-reports", *options), 64, "--users")
