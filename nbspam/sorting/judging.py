"""Judge new mail, and doubtful mail again when the model or the user's entries have changed."""

from collections.abc import Sequence

from nbspam.labels import SPAM, UNSURE
from nbspam.mail.authentication import FAILED, PASSED, authentication_of
from nbspam.mail.headers import Fields
from nbspam.mailboxes import Marks
from nbspam.mailboxes.roles import Role
from nbspam.model import sender_rules
from nbspam.model.sender_rules import ALLOW
from nbspam.sorting import lessons, moves, placing, reader, rules
from nbspam.sorting.context import Context
from nbspam.sorting.copies import Came, Copy
from nbspam.sorting.placing import Decision, Opinion
from nbspam.sorting.reasons import Why
from nbspam.store import judged
from nbspam.store.judged import Judged, Kept
from nbspam.store.records import TRAIN

_STEP = 500
# What the model has since learned may change these. The rest stand, unless an entry says otherwise.
_IN_DOUBT = (
    *(Why.UNSURE, Why.SUSPECT, Why.LIKE_JUNKED),
    *(Why.KEPT, Why.KEPT_UNCHECKED, Why.MARKED_NOT_JUNK, Why.FOREIGN),
)
# Mail that the user has placed, or has had put back, is never moved.
_NOT_THE_USERS = """
    gone = 0 AND identity IS NOT NULL AND role IN ('inbox', 'suspects', 'junk') AND word IS NULL
    AND came NOT IN ('by_user', 'digest') AND why IS NOT 'undone'
    AND bound IS NULL AND NOT is_copied
"""


def judge(run: Context) -> bool:
    """Decide where new and doubtful mail belongs, and move it. True if any was to move."""
    state, settings, recent = run.state, run.settings, run.now - rules.RECENT
    has_new_entries = state.get("lists_stamp") != sender_rules.stamp(run.entries)
    unjudged = state.ready(f"why IS NULL AND arrived >= ? AND {_NOT_THE_USERS}", recent)
    new = [copy for copy in unjudged if rules.is_new(copy, run.now)]
    if new and run.model.lacks():  # only an entry can move it, so look at it just once
        new = [c for c in new if run.entries and (has_new_entries or c.found == state.this_run)]
    run.tally.had_work |= bool(new)

    placer = _Placer(run)
    with run.listener.progress("Judging mail", len(new)) as progress:
        # Junk first, so that what is left there has been learned when the inbox is judged.
        for in_junk in (True, False):
            for batch in reader.mail(
                run, [c for c in new[::-1] if (c.role == Role.JUNK) == in_junk]
            ):
                placer.batch([(copy, mail.content) for copy, mail in batch])
                progress(len(batch))
            run.catch_up()

    cutoffs = settings.suspect_cutoff, settings.spam_cutoff
    judged_by = f"{run.model.stamp()} {Role.SUSPECTS in run.targets} {cutoffs}"
    if has_new_entries or state.get("judged_by") != judged_by:
        done = {copy.id for copy in new}
        old = state.ready(f"(arrived >= ? OR came = 'by_sort') AND {_NOT_THE_USERS}", recent)
        placer.again(
            [
                copy
                for copy in reversed(old)
                if copy.id not in done and copy.folder in run.folders
                if _is_in_doubt(copy, run.now) or (has_new_entries and _obeys_entries(copy))
            ]
        )
        state.set("judged_by", judged_by)
        state.set("lists_stamp", sender_rules.stamp(run.entries))
    if placer.spared_by_mark:
        run.listener.note(
            f"Kept {placer.spared_by_mark:,} spam out of Junk, since a mail program has marked it "
            "as not junk. If that program marks all mail so, switch its own junk filter off."
        )
    return placer.has_moved


def _is_in_doubt(copy: Copy, now: float) -> bool:
    is_waiting = copy.role != Role.JUNK and not copy.was_opened
    return is_waiting and copy.why in _IN_DOUBT and copy.arrived >= now - rules.RECENT


def _obeys_entries(copy: Copy) -> bool:
    return copy.role != Role.INBOX or bool(copy.why and not copy.was_opened)


class _Placer:
    def __init__(self, run: Context) -> None:
        self._run = run
        self.has_moved = False
        self.spared_by_mark = 0

    def again(self, copies: Sequence[Copy]) -> None:
        """Judge again from what the journal kept. Fetch the rest, if an entry may allow it."""
        run = self._run
        kept = [(copy, row) for copy in copies if (row := run.judged.get(copy.identity))]
        for start in range(0, len(kept), _STEP):
            step = [
                (c, judged.content_of(run.journal, row)) for c, row in kept[start : start + _STEP]
            ]
            self.batch([(copy, content) for copy, content in step if content])
        if ALLOW in run.entries.values():
            rest = [c for c in copies if c.role != Role.INBOX and c.identity not in run.judged]
            for batch in reader.mail(run, rest):
                self.batch([(copy, mail.content) for copy, mail in batch])

    def batch(self, mail: list[tuple[Copy, Kept]]) -> None:
        run = self._run
        # The scoring is done first, so that the journal is not held for long.
        is_ready = not run.model.lacks()
        results = [run.model.judge(each.to_judge) if is_ready else None for _, each in mail]
        with run.transaction():
            bound = [self._one(*each, result) for each, result in zip(mail, results, strict=True)]
        moving = [(copy, each.record) for copy, (_, each) in zip(bound, mail, strict=True) if copy]
        self.has_moved |= moves.make(run, moving)

    def _one(self, copy: Copy, content: Kept, opinion: Opinion | None) -> Copy | None:
        """Record the decision on a copy. If it is to move, gives it with its target."""
        run = self._run
        entry, is_new = sender_rules.find(run.entries, content.fields), rules.is_new(copy, run.now)
        if not (decision := self._decide(copy, content, run.entries.get(entry or ""), opinion)):
            return None
        place = decision.place if decision.place in run.targets else copy.role
        if decision.why == Why.UNSURE:
            place = copy.role  # a score that wavers must not send it to and fro
        is_moving, score = place != copy.role, opinion.score if opinion else None
        if is_moving or (is_new and place != Role.JUNK):
            by_entry = entry if entry and decision.why in (Why.ALLOWED, Why.BLOCKED) else ""
            run.journal.count_sender_rule(by_entry)
            outcome = _outcome(opinion.verdict if opinion else UNSURE, decision.why, place)
            where = copy.role, run.folders[copy.folder].name
            found = content.record.summary, score, outcome, *where, decision.why, by_entry
            row = Judged(
                content.record.identity, copy.mailbox, run.mailbox.address, run.now, *found
            )
            judged.save(run.journal, row, content)
            run.judged[copy.identity] = row
            if is_new and copy.role != Role.JUNK:
                self._count(outcome, decision, place)
                run.tally.arrived += copy.came == Came.DELIVERED
                run.tally.arrived_read += copy.came == Came.DELIVERED and Marks.READ in copy.marks
        decided = copy._replace(why=decision.why, score=score)
        if is_moving:
            return decided._replace(bound=place)
        if copy.role == Role.JUNK and is_new:
            lessons.give_if_due(run, decided, content)
        elif is_new or _is_in_doubt(copy, run.now):
            run.state.save([decided])
        return None

    def _decide(
        self, copy: Copy, content: Kept, entry: str | None, opinion: Opinion | None
    ) -> Decision | None:
        """Where a copy belongs, given the kind of any entry for it. The user's word comes first.

        None if there is nothing to decide, or not yet.
        """
        run, fields, is_new = self._run, content.fields, rules.is_new(copy, self._run.now)
        taught = run.journal.find(content.record.identity)
        # Training may have taken it from the inbox unseen.
        word = taught.label if taught and taught.by != TRAIN and not taught.implicit else None
        if copy.role == Role.JUNK:
            may_leave = run.settings.second_opinion and word != SPAM
            if entry == ALLOW and (may_leave or copy.came == Came.BY_SORT):
                return Decision(Role.INBOX, Why.ALLOWED)
            if not (opinion and is_new):
                return None
            if may_leave and not entry and authentication_of(fields) != FAILED:
                return placing.of_mail_in_junk(opinion, lambda: bool(run.people.standing(fields)))
            return Decision(Role.JUNK, Why.LEFT_IN_JUNK)
        if word not in (None, SPAM):  # if another copy was rescued, this one need not follow it
            return Decision(copy.role, Why.TAUGHT)
        if entry == ALLOW:
            return Decision(Role.INBOX, Why.ALLOWED)
        if entry and (is_new or not copy.was_opened):
            return Decision(Role.JUNK, Why.BLOCKED)
        if not opinion or not (is_new or _is_in_doubt(copy, run.now)):
            return None
        cutoff = run.settings.suspect_cutoff
        decision = placing.of_new_mail(opinion, cutoff, lambda: self._limit(copy, content, fields))
        if copy.was_opened and decision.place != Role.INBOX:
            return Decision(Role.INBOX, Why.ALREADY_READ)
        if run.settings.digest and (copy.role, decision.place) == (Role.SUSPECTS, Role.JUNK):
            return Decision(copy.role, Why.SUSPECT)  # where a digest tells the user to look
        return decision

    def _limit(self, copy: Copy, content: Kept, fields: Fields) -> Decision | None:
        if standing := self._run.people.standing(fields):
            return standing
        if copy.marks & Marks.NOT_JUNK:
            return Decision(Role.SUSPECTS, Why.MARKED_NOT_JUNK)
        if authentication_of(fields) == PASSED and self._run.model.is_foreign(content.record):
            return Decision(Role.SUSPECTS, Why.FOREIGN)
        return None

    def _count(self, outcome: str, decision: Decision, place: Role) -> None:
        tally = self._run.tally
        tally.verdicts[{"blocked": SPAM, "trusted": SPAM}.get(outcome, outcome)] += 1
        tally.trusted += outcome == "trusted"
        tally.would_suspect += decision.place == Role.SUSPECTS and place == Role.INBOX
        self.spared_by_mark += decision.why == Why.MARKED_NOT_JUNK


def _outcome(verdict: str, why: Why, place: Role) -> str:
    """What became of a message, in one word."""
    if why == Why.BLOCKED:
        return "blocked"
    if place == Role.SUSPECTS:
        return "suspected"
    is_spared = verdict == SPAM and place == Role.INBOX and why != Why.ALREADY_READ
    return "trusted" if is_spared else verdict
