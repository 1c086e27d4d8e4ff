"""Decide where unread mail belongs: in the inbox, among the suspects or in Junk."""

from typing import TYPE_CHECKING, NamedTuple

from nbspam.labels import SPAM, UNSURE
from nbspam.mail.authentication import standing
from nbspam.mailboxes.roles import Role
from nbspam.sorting import lists, moves, people, reader, tracing
from nbspam.sorting.context import Context
from nbspam.sorting.copies import Copy, Was
from nbspam.sorting.rules import Do
from nbspam.store import judged
from nbspam.store.judged import Content, Judged
from nbspam.store.lessons import TRAIN
from nbspam.verdict import doubt

if TYPE_CHECKING:
    from nbspam.mail.headers import Fields
    from nbspam.verdict.scoring import Result

_STEP = 500
_DECIDED = Was.UNSURE | Was.DOUBTED | Was.BLOCKED
_MARKED_NOT_JUNK = "it is marked as not junk"


class Decision(NamedTuple):
    """Where a message belongs, and why, in words."""

    place: Role
    why: str
    facts: Was = Was.DELIVERED


def judge(run: Context) -> bool:
    """Judge new mail, and unsure mail again if that could go otherwise. True if any was to move."""
    state, settings = run.state, run.settings
    cutoffs = settings.suspect_cutoff, settings.spam_cutoff
    stamps = {
        "judged_by": f"{run.model.stamp()} {Role.SUSPECTS in run.targets} {cutoffs}",
        "lists_stamp": run.lists.stamp(),
    }
    has_learned, has_new_lists = (state.get(name) != stamp for name, stamp in stamps.items())
    again = state.waiting(Do.JUDGE_AGAIN) if has_learned or has_new_lists else []
    if has_new_lists:
        again += state.find("rule = 'judged'")
    new = state.waiting(Do.JUDGE)
    if too_old := [copy for copy in new if run.now - copy.arrived > tracing.RECENT]:
        with run.transaction():
            state.save(too_old)
        new = state.waiting(Do.JUDGE)
    if new and run.model.lacks():  # only a block can move it, so look at it just once
        new = [c for c in new if stamps["lists_stamp"] and (has_new_lists or c.found == state.tick)]

    judge = _Judge(run)
    run.tally.had_work |= bool(new)
    with run.listener.progress("Judging mail", len(new)) as progress:
        for batch in run.reader.mail(new[::-1]):
            judge.batch([(copy, mail.content) for copy, mail in batch])
            progress(len(batch))
    again = [copy for copy in reversed(again) if copy.folder in run.survey.folders]
    kept = [(copy, row) for copy in again if (row := run.judged.get(copy.identity))]
    for start in range(0, len(kept), _STEP):
        step = kept[start : start + _STEP]
        judge.batch([(copy, judged.content_of(run.journal, row)) for copy, row in step])
    for name, stamp in stamps.items():
        state.set(name, stamp)
    if judge.spared_by_mark:
        run.listener.note(
            f"Kept {judge.spared_by_mark:,} spam out of Junk, since a mail program has marked it "
            "as not junk. If that program marks all mail so, switch its own junk filter off."
        )
    return judge.has_moved


class _Judge:
    def __init__(self, run: Context) -> None:
        self._run = run
        self.has_moved = False
        self.spared_by_mark = 0

    def batch(self, mail: list[tuple[Copy, Content]]) -> None:
        run = self._run
        # The scoring is done first, so that the journal is not held for long.
        is_ready = not run.model.lacks()
        results = [run.model.judge(each.to_judge) if is_ready else None for _, each in mail]
        with run.transaction():
            bound = [self._one(*each, result) for each, result in zip(mail, results, strict=True)]
        moving = [(copy, each.record) for copy, (_, each) in zip(bound, mail, strict=True) if copy]
        self.has_moved |= moves.make(run, moving)

    def _one(self, copy: Copy, content: Content, said: "tuple[Result, bool] | None") -> Copy | None:
        """Record the decision on a copy. If it is to move, gives it with its target."""
        run, fields, is_new = self._run, reader.kept_fields(content), not copy.was & Was.JUDGED
        entry = run.lists.find(people.sender_of(fields), fields)
        decision = self._decide(copy, content, fields, entry, said)
        is_final = not is_new and not copy.was & Was.UNSURE
        if not decision or (is_final and not decision.facts & Was.BLOCKED):
            return None
        verdict, score = said[0][:2] if said else (UNSURE, None)
        place = decision.place if decision.place in run.targets else copy.role
        if place == Role.INBOX and Was.UNSURE | Was.DOUBTED in decision.facts:
            place = copy.role  # a score that wavers must not send it to and fro
        if entry and entry.text in decision.why and (is_new or place != copy.role):
            run.lists.count(entry.text)
        if is_new:
            self._count(verdict, decision, place)
        decided = copy.having(decision.facts, _DECIDED)._replace(score=score)
        if is_new or place != copy.role:
            self._keep(copy, content, decision, _outcome(verdict, decision, place), score)
        if place != copy.role:
            # It stays unsure until it has arrived, in case the move is cut off.
            return decided.having(copy.was & Was.UNSURE)._replace(bound=place)
        if is_new or decided != copy:
            run.state.save([decided.having(Was.JUDGED)])
        return None

    def _decide(
        self,
        copy: Copy,
        content: Content,
        fields: "Fields",
        entry: lists.Entry | None,
        said: "tuple[Result, bool] | None",
    ) -> Decision | None:
        """The user's word comes first, then the score, then who sent it. None if it must wait."""
        run, sender, checked = self._run, people.sender_of(fields), standing(fields)
        is_not_junk = copy.was & Was.MARKED_NOT_JUNK
        taught = run.journal.find(content.record.identity)
        # Training may have taken it from the inbox unseen.
        if (
            taught
            and taught.label not in (None, SPAM)
            and taught.by != TRAIN
            and not taught.implied
        ):
            return Decision(Role.INBOX, "you have said that it is wanted")
        if entry and entry.kind == lists.ALLOW and not checked.forged:
            return Decision(Role.INBOX, f"you have allowed {entry.text}")
        if entry and entry.kind == lists.BLOCK and not is_not_junk:
            return Decision(Role.JUNK, f"you have blocked {entry.text}", Was.BLOCKED)
        if not said:
            return None
        result, is_corrected = said
        is_spam = result.verdict == SPAM
        is_suspect = is_spam or (result.score or 0) >= run.settings.suspect_cutoff
        unsure = Was.UNSURE if is_suspect or result.verdict == UNSURE else Was.DELIVERED
        wanted = "like one that you rescued" if is_corrected else "it looks like your wanted mail"
        if not unsure and not doubt.deletion_counts(result.score):
            return Decision(Role.INBOX, wanted)
        is_own = run.people.is_own(sender, fields)
        if sender and not checked.forged:
            if {sender, sender[sender.rindex("@") :]} & set(run.settings.trust):
                return Decision(Role.INBOX, "you trust its sender")
            if not is_own and run.people.is_correspondent(sender):
                return Decision(Role.INBOX, "you have written to them")
        why = "like one that you junked" if is_corrected else ""
        if is_spam:
            if is_not_junk:
                why = _MARKED_NOT_JUNK
            elif checked.passed and run.model.is_foreign(content.record):
                why = "it is authenticated, and you have kept no mail in its language"
            else:
                return Decision(Role.JUNK, why or "it looks like spam")
        if sender and not is_own and not checked.failed and run.people.is_kept(sender):
            return Decision(Role.INBOX, "you have kept their mail", unsure)
        if not is_suspect:
            why = "it is a little like spam" if unsure else wanted
            return Decision(Role.INBOX, why, unsure | Was.DOUBTED)
        facts = Was.UNSURE if is_spam else Was.UNSURE | Was.DOUBTED
        return Decision(Role.SUSPECTS, why or "it may be spam", facts)

    def _count(self, verdict: str, decision: Decision, place: Role) -> None:
        tally = self._run.tally
        outcome = _outcome(verdict, decision, place)
        tally.verdicts[{"blocked": SPAM, "trusted": SPAM}.get(outcome, outcome)] += 1
        tally.trusted += outcome == "trusted"
        tally.would_suspect += decision.place == Role.SUSPECTS and place == Role.INBOX
        self.spared_by_mark += decision.why == _MARKED_NOT_JUNK

    def _keep(
        self, copy: Copy, content: Content, decision: Decision, outcome: str, score: float | None
    ) -> None:
        run, record = self._run, content.record
        where = copy.role.value, run.survey.folders[copy.folder].name
        said = score, outcome, *where, decision.why
        row = Judged(record.identity, run.mailbox.address, run.now, record.heading, *said)
        judged.save(run.journal, row, content)
        run.judged[copy.identity] = row


def _outcome(verdict: str, decision: Decision, place: Role) -> str:
    """What became of it, in one word."""
    if decision.facts & Was.BLOCKED:
        return "blocked"
    if place == Role.SUSPECTS:
        return "suspected"
    return "trusted" if verdict == SPAM and place == Role.INBOX else verdict
