"""Keep a run with a wrong clock from doing lasting harm, and expire what is old.

The order of events comes from run numbers, so the clock only measures waits and ages. When it is
behind an earlier run's, either of the two may be wrong. So `State.now` stands still until later
runs have shown which, and the times that were recorded meanwhile are then put right.
"""

from nbspam.sorting.history import History
from nbspam.sorting.state import State
from nbspam.store import judged
from nbspam.util.times import DAY

# A copy that has gone is remembered for this long, in case it comes back from Trash.
_MEMORY = 90 * DAY


def keep_time(state: State) -> None:
    """Compare the clock with that of earlier runs, and forget what has been kept long enough."""
    latest = state.get("clock")
    _reconcile(state, latest)
    # A leap forward is believed only by the next run.
    believed = state.clock if state.clock - latest < 2 * DAY else latest
    judged.expire(state.journal, believed)
    if expired := state.find("gone > 0 AND gone < ?", believed - _MEMORY):
        with state.transaction():
            state.remove(expired)
            History(state.journal, state.this_run).expire()


def _reconcile(state: State, latest: float) -> None:
    clock, behind_since = state.clock, state.get("behind_since")
    is_behind = state.now > clock
    if not is_behind and (behind_since or clock - latest > DAY):
        with state.transaction():  # This also records the clock, which an idle run does not.
            if behind_since:  # The clock is back, so the runs in between had it wrong.
                _replace_times(state, later_than=latest, by=clock)
                state.set("behind_since", 0)
    elif is_behind and not 0 < behind_since <= clock:
        with state.transaction():
            state.set("behind_since", clock)
            # If the earlier clock was ahead, it took recent mail for too old to judge.
            passed_over = "gone = 0 AND changed IS NULL AND arrived > ?"
            state.save_changed(state.find(passed_over, state.recent_since))
    elif is_behind and clock - behind_since > DAY:  # It stays behind, so the earlier one was wrong.
        with state.transaction():
            _replace_times(state, later_than=clock, by=behind_since)
            state.set("behind_since", 0)
            state.set("clock", clock)
        state.now = clock


def _replace_times(state: State, later_than: float, by: float) -> None:
    for table, column in [
        ("sort_copies", "changed"),
        ("sort_copies", "placed"),
        ("sort_copies", "is_listed"),
        ("sort_judged", "time"),
    ]:
        state.journal.execute(
            f"UPDATE {table} SET {column} = ? WHERE {column} > ? AND mailbox = ?",
            [by, later_than, state.mailbox],
        )
    if state.get("last_digest") > later_than:
        state.set("last_digest", by)
