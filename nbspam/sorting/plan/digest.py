"""When to add a digest of the suspects, and what it lists."""

from collections.abc import Collection, Sequence

from nbspam.sorting.copies import Copy
from nbspam.sorting.plan.actions import Action, AddDigest, DigestLine, MarkListed
from nbspam.sorting.plan.placing import is_near_certain
from nbspam.sorting.reasons import OUT_OF_JUNK
from nbspam.util.times import DAY, HOUR

# This is under a day, so that a run at the same time each day is never a minute too early.
_INTERVAL_IF_MAYBE_WANTED = 20 * HOUR
_MOST_LISTED = 1000  # The rest wait for the next digest.


def is_due(suspects: Sequence[Copy], last_digest: float, now: float, days: float) -> bool:
    """Whether a digest is due, given the suspects that are waiting unread.

    Only near-certain spam waits for the full interval of `days`. Mail that came out of Junk may be
    urgent, so it does not wait at all.
    """
    unlisted = [copy for copy in suspects if not copy.handled.listed]
    if any(copy.judgement.why in OUT_OF_JUNK for copy in unlisted):
        return True
    interval = days * DAY
    if not all(is_near_certain(copy.judgement) for copy in unlisted):
        interval = min(interval, _INTERVAL_IF_MAYBE_WANTED)
    return bool(unlisted) and now - last_digest >= interval


def plan_digest(unlisted: Sequence[DigestLine], waiting: int) -> list[Action]:
    """Plan a digest of the unlisted suspects, the least like spam first.

    `waiting` is the number of all unread suspects, listed or not.
    """
    lines = sorted(unlisted, key=lambda line: (line.is_near_certain, line.score))[:_MOST_LISTED]
    return [AddDigest(lines, others=waiting - len(lines))] if lines else []


def plan_found_digests(
    digests: Sequence[Copy], ids: Collection[str], unlisted: Sequence[DigestLine], now: float
) -> list[Action]:
    """Plan to take account of digests that list `ids`, so that nothing is listed twice.

    They may be from another machine, or from a run that was cut off.
    """
    listed = [line.copy for line in unlisted if line.id in ids]
    newest = max(digest.arrived for digest in digests)
    return [MarkListed([*listed, *digests], sent=min(newest, now))]
