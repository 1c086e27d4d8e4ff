"""A seeded state machine: a user who does anything, and runs that are cut off anywhere."""

import random
from collections import Counter
from contextlib import closing, suppress

import pytest

import nbspam
from nbspam.store.database import Database
from tests.mailboxes.users import DAY, ImapUser
from tests.sorting.support import fill, label_of, mail, sort


class Killed(BaseException):
    pass


class Fuse:
    """Kills a run at its nth step: a commit, a rename or an IMAP command, before or after it."""

    def __init__(self, patch, steps):
        self.patch, self.left = patch, steps
        self._wrap(Database, "commit")

    def _wrap(self, owner, name):
        real = getattr(owner, name)

        def step(*arguments, **options):
            self._burn()
            result = real(*arguments, **options)
            self._burn()
            return result

        self.patch.setattr(owner, name, step)

    def _burn(self):
        self.left -= 1
        if self.left < 0:
            raise Killed

    def attach(self, mailbox):
        if session := getattr(mailbox, "_session", None):
            for name in ("move", "copy", "add_flags", "uid_expunge"):
                self._wrap(session.client, name)
        else:
            self._wrap(nbspam.mailboxes.maildir.os, "rename")


def cut_off(user, model, steps, **settings):
    """True if the run was killed."""
    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        sort(user, model, Fuse(patch, steps).attach, **settings)
        return False
    return True


def test_a_move_and_its_undo_are_finished_wherever_they_are_cut_off(user, model):
    bystander = user.add(mail("ham"), flags="T")
    sort(user, model)
    for steps in range(100):
        spam = [user.add(mail("spam")) for _ in range(2)]
        was_killed = cut_off(user, model, steps)
        sort(user, model)
        assert list(map(user.where, spam)) == [["Junk"]] * 2
        was_killed |= cut_off(user, model, steps, undo=True)
        sort(user, model, undo=True)
        assert list(map(user.where, spam)) == [["INBOX"]] * 2
        assert [label_of(model, raw) for raw in spam] == [None] * 2
        for raw in spam:
            user.delete(raw, "INBOX")
        if not was_killed:
            break
    assert 8 < steps < 99
    assert user.where(bystander) == ["INBOX"]


@pytest.mark.parametrize("meanwhile", ["renumbered", "read", "rescued"])
def test_a_copy_whose_original_was_left_behind(old_server, model, meanwhile):
    def meddle(mailbox):
        def copy(*arguments, real=mailbox._session.client.copy):
            real(*arguments)
            raise Killed

        mailbox._session.client.copy = copy

    with closing(ImapUser(old_server)) as user:
        spam = user.add(mail("spam"))
        with pytest.raises(Killed):
            sort(user, model, meddle)
        assert user.where(spam) == ["INBOX", "Junk"]
        if meanwhile == "renumbered":
            user.renumber("INBOX")
        elif meanwhile == "read":
            user.flag(spam, "INBOX", "S")
        else:
            user.move(spam, "Junk", "INBOX")
        sort(user, model)
        assert [(held.folder, held.flags) for held in user.everything()] == [
            {"renumbered": ("Junk", ""), "read": ("Junk", "S"), "rescued": ("INBOX", "")}[meanwhile]
        ]


def test_the_first_run_resumes(maildir, tmp_path):
    model = tmp_path / "model.joblib"
    fill(maildir, 14)
    steps = 0
    while cut_off(maildir, model, steps, newest=12):
        steps += 3
    info = nbspam.load(model).info()
    assert (info.messages, info.refined, steps > 3) == ({"ham": 12, "spam": 12}, True, True)


class World:
    """What the user has done, and so what must be true."""

    def __init__(self, user, model, seed):
        self.user, self.model, self.draws = user, model, random.Random(seed)
        self.kinds = {}
        self.was_killed = False
        self.untouched = set()  # unread in the inbox, unless sort has moved it
        self.placed = {}  # where the user last put each of the others, or left it

    def deliver(self):
        kind = self.draws.choice(["ham", "spam", "spam"])
        raw = self.user.add(mail(kind), age=self.draws.randrange(DAY))
        self.kinds[raw] = kind
        self.untouched.add(raw)

    def _pick(self):
        """A message, but none that a run was cut off in the middle of."""
        held = self.user.everything()
        copies = Counter(each.raw for each in held)
        whole = [each for each in held if copies[each.raw] == 1]
        return self.draws.choice(sorted(whole, key=lambda each: each.raw)) if whole else None

    def read(self):
        if held := self._pick():
            self.user.flag(held.raw, held.folder, "S")
            if held.folder == "INBOX" and held.raw in self.untouched:
                self.untouched.remove(held.raw)
                self.placed[held.raw] = "INBOX"

    def move(self):
        if not (held := self._pick()):
            return
        target = self.draws.choice(sorted({"INBOX", "Junk", "Archive"} - {held.folder}))
        self.user.move(held.raw, held.folder, target)
        # After a kill, this may be the very move that sort had noted, and then it has to settle.
        may_seem_own = target == "Junk" and self.was_killed and held.raw in self.untouched
        self.untouched.discard(held.raw)
        self.placed[held.raw] = target
        # A round trip that no run sees is no move, so the next run is let see this one.
        sort(self.user, self.model, learn_only=True)
        if not may_seem_own and (target != "INBOX" or held.folder == "Junk"):
            assert label_of(self.model, held.raw) == ("spam" if target == "Junk" else "ham")

    def renumber(self):
        # An original that is marked deleted cannot be told from the user's own, once renumbered.
        if not any("T" in held.flags for held in self.user.everything()):
            self.user.renumber(self.draws.choice(["INBOX", "Junk"]))

    def kill(self):
        self.deliver()
        self.was_killed |= cut_off(self.user, self.model, self.draws.randrange(16))
        assert {held.raw for held in self.user.everything()} == set(self.kinds)

    def finish(self):
        sort(self.user, self.model)
        self.was_killed = False
        everything = self.user.everything()
        assert sorted(held.raw for held in everything) == sorted(self.kinds)
        for held in everything:
            if held.raw in self.placed:
                assert held.folder == self.placed[held.raw]
            else:
                assert held.folder == "INBOX" or self.kinds[held.raw] == "spam"
                assert label_of(self.model, held.raw) is None
                assert held.folder == "Junk" or not held.flags
        assert sort(self.user, self.model).done == []


def test_any_user_and_any_kills(user, model):
    world = World(user, model, seed=0)
    actions = [world.deliver, world.read, world.move, world.renumber, world.kill, world.finish]
    for action in world.draws.choices(actions, [2, 2, 3, 1, 5, 1], k=40):
        action()
    world.finish()
    assert any(user.where(raw) == ["Junk"] for raw in world.untouched)
