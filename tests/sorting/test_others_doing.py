"""What a provider, a mail program or another nbspam does is never taken for the user's word."""

import shutil

import pytest

from tests.mailboxes import providers
from tests.mailboxes.users import DAY, MaildirUser
from tests.sorting.support import (
    again,
    command,
    doubtful,
    enter,
    fill,
    label_of,
    mail,
    taught,
    write_to,
)
from tests.sorting.test_command import relay
from tests.support import run

FRIEND = "jo@friend.example"
SUSPECTS = ("--suspects", "Suspects")


def meant(model, raw):
    """The label of a message's explicit feedback, if it has one."""
    found = taught(model, raw)
    return found.label if found and not found.implicit else None


@pytest.fixture
def laptop(model, tmp_path):
    """A second machine's model."""
    return shutil.copytree(model.parent, tmp_path / "laptop") / model.name


@pytest.mark.parametrize("has_written", [True, False])
def test_a_providers_mistake_does_not_turn_sort_on_the_sender(maildir, model, has_written):
    for _ in range(3 * has_written):
        write_to(maildir, FRIEND, age=DAY)
    command(maildir, model)
    letter = mail("ham", FRIEND)
    maildir.add(letter, "Junk")
    command(maildir, model)
    later = [maildir.add(again(letter)) for _ in range(2)]
    command(maildir, model, *SUSPECTS)
    assert (list(map(maildir.where, later)), meant(model, letter)) == ([["INBOX"]] * 2, None)


def test_marks_that_a_mail_program_sets_on_new_mail(user, model):
    write_to(user, FRIEND)
    enter(model, "block", "bore@bore.example")
    letter = user.add(mail("ham", FRIEND), keywords=["Junk"])
    blocked = user.add(mail("ham", "bore@bore.example"), keywords=["NonJunk"])
    command(user, model, "--settle", 0)
    assert (user.where(letter), user.where(blocked)) == (["INBOX"], ["Junk"])
    assert (meant(model, letter), meant(model, blocked)) == (None, None)


def test_a_mark_that_we_saw_being_set_is_the_users(maildir, model):
    raw = maildir.add(mail("ham"))
    command(maildir, model)
    maildir.flag(raw, "INBOX", "S", keywords=["$Junk"])
    command(maildir, model)
    assert meant(model, raw) == "spam"


def test_what_filter_delivered_to_junk_is_not_explicit_feedback(maildir, model):
    command(maildir, model, "--learn-only")
    stamped = run("filter", "-m", model, stdin=mail("spam")).stdout
    maildir.add(stamped, "Junk")
    command(maildir, model, "--learn-only")
    assert (label_of(model, stamped), meant(model, stamped)) == ("spam", None)


@pytest.mark.parametrize("has_seen_it", [True, False])
@pytest.mark.parametrize("way", ["rescue", "undo"])
def test_a_machine_that_slept_does_not_junk_it_again(user, model, laptop, way, has_seen_it):
    command(user, laptop)
    raw = user.add(mail("spam"))
    if has_seen_it:
        command(user, laptop, "--learn-only")
    command(user, model)
    assert user.where(raw) == ["Junk"]
    if way == "rescue":
        user.move(raw, "Junk", "INBOX")
    else:
        command(user, model, "--undo")
    for machine in (model, laptop, model, laptop):
        command(user, machine, "--settle", 0)
        assert user.where(raw) == ["INBOX"]
    assert meant(model, raw) == ("ham" if way == "rescue" else None)
    assert label_of(laptop, raw) != "spam"


def test_one_machines_move_is_not_the_users_word_to_the_other(user, model, laptop):
    raw = user.add(mail("spam"))
    command(user, laptop, "--learn-only")
    command(user, model)
    command(user, laptop, "--settle", 0)
    assert (user.where(raw), meant(laptop, raw)) == (["Junk"], None)


def test_the_renamed_suspects_folder_keeps_its_role(user, model):
    waiting = [user.add(doubtful(model)) for _ in range(3)]
    command(user, model, *SUSPECTS)
    user.rename("Suspects", "Maybe")
    later = user.add(doubtful(model))
    for _ in range(2):
        command(user, model, *SUSPECTS, "--settle", 0)
    assert "Suspects" not in user.folders
    assert [(user.where(raw), label_of(model, raw)) for raw in (*waiting, later)] == [
        (["Maybe"], None)
    ] * 4


def test_removing_the_suspects_folder_teaches_nothing(maildir, model):
    waiting = [maildir.add(doubtful(model)) for _ in range(3)]
    command(maildir, model, *SUSPECTS)
    shutil.rmtree(maildir.path("Suspects"))
    for _ in range(2):
        command(maildir, model, *SUSPECTS, "--settle", 0)
    assert [label_of(model, raw) for raw in waiting] == [None] * 3


@pytest.mark.parametrize("first", [0, 1])
def test_a_suspect_moved_to_another_accounts_inbox_is_rescued(maildir, model, tmp_path, first):
    accounts = maildir, MaildirUser(tmp_path / "Work")
    raw = maildir.add(doubtful(model))
    for each in accounts:
        command(each, model, *SUSPECTS)
    maildir.delete(raw, "Suspects")
    accounts[1].add(raw)
    for each in (accounts[first], accounts[1 - first], *accounts):
        command(each, model, *SUSPECTS)
    assert (accounts[1].where(raw), meant(model, raw)) == (["INBOX"], "ham")


def test_archiving_and_dragging_a_suspect_on_gmail(hosted, model):
    with providers.customer(hosted, providers.PROVIDERS["gmail"]) as user:
        user.create(providers.UNLABELLED)
        archived, dragged = (user.add(doubtful(model)) for _ in range(2))
        command(user, model, *SUSPECTS)
        user.move(archived, "Suspects", providers.UNLABELLED)
        user.copy(dragged, "Suspects", "INBOX")
        for _ in range(2):
            command(user, model, *SUSPECTS, "--spam-cutoff", 0.55, "--settle", 0)
        assert (label_of(model, archived), meant(model, dragged)) == (None, "ham")
        assert "INBOX" in user.where(dragged) and "Junk" not in user.where(dragged)


def test_an_inbox_of_any_name_is_not_held_back(tmp_path):
    user, model = MaildirUser(tmp_path / "Maildir"), tmp_path / "model.joblib"
    user.create("Posteingang")
    fill(user)
    read = [user.add(mail(kind), "Posteingang", "S", 9 * DAY) for kind in ["spam"] * 9 + ["ham"]]
    done = run("sort", user.location, "-m", model, "--inbox", "Posteingang")
    assert done.returncode == 0 and b"Held back" not in done.stderr
    assert [taught(model, raw).is_excluded for raw in read] == [True] * 9 + [False]


def test_a_maildir_that_is_moved_keeps_what_was_undone_and_what_can_be(maildir, model, tmp_path):
    undone = maildir.add(mail("spam"))
    command(maildir, model)
    command(maildir, model, "--undo")
    last = maildir.add(mail("spam"))
    command(maildir, model)
    maildir.root = maildir.root.rename(tmp_path / "Moved")
    maildir.location = str(maildir.root)
    command(maildir, model)
    command(maildir, model, "--undo")
    assert (maildir.where(undone), maildir.where(last)) == (["INBOX"], ["INBOX"])


def test_another_port_is_the_same_mailbox(account, server, model):
    raw = account.add(mail("spam"))
    command(account, model)
    with relay(server.port) as (port, _):
        account.location = f"imap://{account.name}@127.0.0.1:{port}"
        command(account, model, "--undo")
    assert account.where(raw) == ["INBOX"]
