"""--drain moves near-certain spam from the suspects on to Junk."""

from tests.sorting.support import command, days_later, doubtful, id_for, label_of, mail, reviewed
from tests.support import assert_refused, run

DIGEST = ("--suspects", "Suspects", "--digest", "--settle", 0)
DRAIN = (*DIGEST, "--drain")
HIGH = (0.92, 0.98)


def test_only_unread_high_scores_move_two_weeks_after_their_digest(user, model):
    spam, read = (user.add(doubtful(model, scores=HIGH)) for _ in range(2))
    unsure = user.add(doubtful(model, scores=(0.6, 0.88)))
    command(user, model, *DRAIN)
    user.flag(read, "Suspects", "S")
    listed_later = user.add(doubtful(model, scores=HIGH))
    for days, options in [(0, DRAIN), (7.1, DRAIN), (13.9, DRAIN), (14.1, DIGEST)]:
        with days_later(days):
            command(user, model, *options)
        assert user.where(spam) == ["Suspects"]
    with days_later(14.2):
        assert command(user, model, *DRAIN)[-1]["moved"] == 1
    assert user.where(spam) == ["Junk"] and "digest" in reviewed(model)[id_for(spam)]["why"]
    with days_later(21.2):
        assert user.where(listed_later) == ["Suspects"]
        command(user, model, *DRAIN)
    with days_later(60):
        user.add(mail("ham"), "Archive", "S")  # With something learned, all are scored again.
        command(user, model, *DRAIN)
    places = [user.where(raw) for raw in (listed_later, read, unsure)]
    assert places == [["Junk"], ["Suspects"], ["Suspects"]]
    assert label_of(model, spam) is None and label_of(model, listed_later) is None


def test_it_can_be_undone_and_a_rescue_still_teaches(user, model):
    undone, rescued = (user.add(doubtful(model, scores=HIGH)) for _ in range(2))
    command(user, model, *DRAIN)
    with days_later(15):
        command(user, model, *DRAIN)
        user.move(rescued, "Junk", "INBOX")
        command(user, model, *DRAIN, "--undo")
        command(user, model, *DRAIN)
    with days_later(40):
        command(user, model, *DRAIN)
    assert (user.where(undone), label_of(model, rescued)) == (["Suspects"], "ham")


def test_a_kept_senders_mail_stays(maildir, model):
    from_shop = maildir.add(doubtful(model, "shop@shop.example", scores=HIGH))
    maildir.add(mail("ham", "shop@shop.example"), "Archive", "S")
    for days in (0, 15):
        with days_later(days):
            command(maildir, model, *DRAIN)
    assert maildir.where(from_shop) == ["Suspects"]


def test_it_needs_a_digest(maildir, model):
    assert_refused(run("sort", maildir.location, "-m", model, "--drain"), 64, "--digest")
