import os

import pytest

import nbspam
from nbspam.errors import MissingInputError
from nbspam.server import cache, teaching
from nbspam.server.cache import SiteModel, UserCorrectionsCache
from nbspam.server.protocol import Request
from tests.support import HAM, SPAM


class Site:
    """A `SiteModel` with a clock that the test sets, and loads that it can spoil."""

    def __init__(self, path, monkeypatch):
        self.path, self.now, self.failures, self.notes, self.prepared = path, 100.0, [], [], []
        monkeypatch.setattr(cache.time, "monotonic", lambda: self.now)
        monkeypatch.setattr(nbspam.Classifier, "expect_many", lambda it: self.prepared.append(it))
        self.model = SiteModel(str(path), self._load, self.notes.append)

    def _load(self):
        if self.failures:
            raise self.failures.pop()
        return nbspam.load(self.path)

    def change(self):
        self.now += 0.1
        os.utime(self.path, (self.now, self.now))
        return self.model.current()


@pytest.fixture
def site(model, monkeypatch):
    return Site(model, monkeypatch)


@pytest.mark.parametrize("failure", [MissingInputError("no descriptor"), MemoryError()])
def test_a_failed_reload_is_noted_once_and_tried_again(site, failure):
    first = site.model.current()
    site.failures = [failure, failure]
    assert site.change() is first
    for is_old in (True, False):
        assert site.model.current() is first
        site.now += 1
        assert (site.model.current() is first) == is_old
    assert len(site.notes) == 1


def test_of_a_run_of_reloads_only_the_last_is_prepared(site):
    loaded = [site.model.current(), *(site.change() for _ in range(4))]
    site.model.refresh()
    assert site.prepared == loaded[:1]
    site.now += 3
    site.model.refresh()
    assert site.prepared == [loaded[0], loaded[-1]]


def test_a_run_of_tells_starts_one_refit_a_minute_and_none_is_dropped(site, monkeypatch):
    started = []
    monkeypatch.setattr(nbspam.Classifier, "refit_due", True)
    monkeypatch.setattr(teaching, "refit_in_background", lambda *_: started.append(site.now))
    server = teaching.Teaching(site.model, None, False, print)

    def do_background_work():
        server.start_background_work()
        server._background_job.result()

    for _ in range(3):
        server.tell(Request("TELL", "1.5", "", {"set": "local", "message-class": "ham"}, HAM))
        do_background_work()
    for _ in range(2):
        site.now += 60
        do_background_work()
    assert started == [100, 160]


def test_the_cache_keeps_the_corrections_last_used_within_its_size(model, tmp_path):
    users = [f"user{number}" for number in range(10)]
    for name in users:
        with nbspam.edit_user(tmp_path, name, model) as user:
            user.learn(SPAM, "ham")
    cache = UserCorrectionsCache(
        print, max_bytes=4 * os.path.getsize(user.layer_info().layer) + 9000
    )
    first = {name: cache.get(tmp_path, name) for name in users}
    kept = [cache.get(tmp_path, name) is first[name] for name in reversed(users)]
    assert kept == [True] * 4 + [False] * 6
    with nbspam.edit_user(tmp_path, "user0", model) as user:
        user.learn(HAM, "spam")
    assert cache.get(tmp_path, "user0").summary().user_messages == {"ham": 1, "spam": 1}
