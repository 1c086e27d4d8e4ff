"""A seeded state machine: a user who does anything among three places, and runs that are killed."""

import random
from collections import Counter

from tests.sorting.support import doubtful, mail, sort, taught
from tests.sorting.test_kills import cut_off

PLACES = ["INBOX", "Suspects", "Junk"]


class World:
    """What the user has done, and so what must be true."""

    def __init__(self, user, model, seed):
        self.user, self.model, self.draws = user, model, random.Random(seed)
        self.waiting = [doubtful(model) for _ in range(12)]
        self.delivered = []
        self.placed = {}  # where the user last put a message, or read it
        self.meant = {}  # the explicit feedback that must stand
        sort(user, model, suspects="Suspects")

    def _settings(self):
        """Cut-offs that shift, so that mail goes every way between the three places."""
        low, high = self.draws.choice([(0.5, None), (0.5, None), (0.3, 0.7), (0.9, None)])
        return {"suspects": "Suspects", "suspect_cutoff": low, "spam_cutoff": high}

    def deliver(self):
        is_doubtful = self.waiting and self.draws.random() < 0.7
        raw = self.waiting.pop() if is_doubtful else mail(self.draws.choice(["ham", "spam"]))
        self.delivered.append(self.user.add(raw))

    def _pick(self):
        """A message, once no move is left half done."""
        self.finish()
        held = sorted(self.user.everything(), key=lambda each: each.raw)
        return self.draws.choice(held) if held else None

    def read(self):
        if held := self._pick():
            self.user.flag(held.raw, held.folder, "S")
            self.placed[held.raw] = held.folder

    def move(self):
        if not (held := self._pick()) or held.folder == "Trash":
            return
        target = self.draws.choice(sorted({*PLACES, "Archive", "Trash"} - {held.folder}))
        self.user.move(held.raw, held.folder, target)
        self.placed[held.raw] = target
        if target == "Junk":
            self.meant[held.raw] = "spam"
        elif held.folder in ("Junk", "Suspects") and target in ("INBOX", "Archive"):
            self.meant[held.raw] = "ham"

    def renumber(self):
        self.finish()
        self.user.renumber(self.draws.choice(PLACES))

    def kill(self):
        self.deliver()
        is_undo = self.draws.random() < 0.2
        cut_off(self.user, self.model, self.draws.randrange(20), undo=is_undo, **self._settings())
        assert {held.raw for held in self.user.everything()} == set(self.delivered)
        if is_undo:  # which puts back read mail too
            self.placed = {raw: at for raw, at in self.placed.items() if raw in self.meant}

    def finish(self):
        sort(self.user, self.model, **self._settings())
        everything = self.user.everything()
        assert Counter(held.raw for held in everything) == Counter(self.delivered)
        for held in everything:
            assert held.folder == self.placed.get(held.raw, held.folder)
            found = taught(self.model, held.raw)
            assert (found.label if found and not found.implicit else None) == self.meant.get(
                held.raw
            )


def test_any_user_and_any_kills(user, model):
    world = World(user, model, seed=0)
    actions = [world.deliver, world.read, world.move, world.renumber, world.kill]
    for action in world.draws.choices(actions, [3, 1, 3, 1, 5], k=30):
        action()
    world.finish()
    assert len(world.meant) > 0
