"""Give the lessons that the rules call for, with what else a junking or a rescue brings about."""

from collections.abc import Sequence

from nbspam.mail.addresses import sender_of
from nbspam.mailboxes.roles import Role
from nbspam.model import sender_rules
from nbspam.model.sender_rules import BLOCK
from nbspam.sorting import reader, rules
from nbspam.sorting.context import Context
from nbspam.sorting.copies import DOUBTED, Copy, Sign
from nbspam.sorting.outcome import Event
from nbspam.sorting.reasons import Why
from nbspam.store import judged
from nbspam.store.judged import Kept
from nbspam.store.records import SORT
from nbspam.util.times import DAY

_WAIT_SECONDS = 3 * DAY
_PLACES = (Role.INBOX, Role.FILED, *DOUBTED)  # that `review` names


def give_due(run: Context) -> None:
    """Look again at each copy that has changed, and the other copies of its message."""
    to_fetch: list[Copy] = []
    rest: list[tuple[Copy, Kept | None]] = []
    for copy in run.state.ready("changed IS NOT NULL AND identity IS NOT NULL"):
        others = run.state.other_copies(copy)
        sign = rules.sign_of(copy, others)
        if _must_wait(run, copy, sign):
            continue
        if sign not in rules.LESSONS or sign == copy.taught:
            rest.append((copy, None))
        elif copy.gone:
            rest.append((copy, _remains_of(run, copy, others)))
        else:
            to_fetch.append(copy)
    run.tally.had_work |= bool(to_fetch or any(content for _, content in rest))
    for batch in reader.mail(run, to_fetch):
        with run.transaction():
            for copy, mail in batch:
                give_if_due(run, copy, mail.content)
    if rest:
        with run.transaction():
            for copy, content in rest:
                give_if_due(run, copy, content)


def _must_wait(run: Context, copy: Copy, sign: Sign | None) -> bool:
    since = copy.changed or 0
    if rules.is_withdrawn(copy, sign) or sign in (None, copy.taught):
        return False
    if copy.gone:  # while some mail is out of sight, what seems deleted may only have moved
        return not run.is_whole and since > run.now - _WAIT_SECONDS
    if copy.role == Role.JUNK and rules.is_new(copy, run.now):  # it may come out again
        return not (run.settings.learn_only or run.model.is_new or run.model.lacks())
    was_just_moved = copy.run and copy.found == run.state.this_run
    return rules.must_settle(copy, sign) and bool(since > run.settled_by or was_just_moved)


def _remains_of(run: Context, deleted: Copy, others: Sequence[Copy]) -> Kept | None:
    """What was kept when it was judged, or after that has expired, its copy in Trash."""
    if row := run.judged.get(deleted.identity):
        return judged.content_of(run.journal, row)
    in_trash = [other for other in others if not other.gone]
    return next((mail.content for batch in reader.mail(run, in_trash) for _, mail in batch), None)


def give_if_due(run: Context, copy: Copy, content: Kept | None) -> Copy:
    """Inside a transaction, teach what a copy has to teach. Gives it as it is then stored."""
    others = run.state.other_copies(copy)
    sign = rules.sign_of(copy, others)
    if rules.is_withdrawn(copy, sign):
        run.journal.withdraw(SORT, salted=[copy.identity or b""], only_implicit=True)
        copy = copy._replace(taught=None)
    shown = [each for each in others if each.mailbox == copy.mailbox and each.role in _PLACES]
    if copy.gone and not copy.bound and all(each.gone for each in shown):
        run.amend(copy, place="gone")
    if not _must_wait(run, copy, sign):
        if content and sign and sign in rules.LESSONS and sign != copy.taught:
            _teach(run, copy, sign, content)
        copy = copy._replace(taught=sign or copy.taught, changed=None)
    run.state.save([copy])
    return copy


def _teach(run: Context, copy: Copy, sign: Sign, content: Kept) -> None:
    record, fields = content.record, content.fields
    teach = rules.lesson(copy, sign, run.journal.find(record.identity))
    if sign == Sign.JUNKED:
        run.amend(copy, why=Why.JUNKED)
    elif sign == Sign.ANSWERED and teach and run.people.is_dismissed(sender_of(fields)):
        teach = teach._replace(implicit=True)  # the answer was automatic, or was "unsubscribe"
    elif sign == Sign.RESCUED:
        run.state.log("rescued")
        run.tally.rescued += 1
        run.amend(copy, why=Why.RESCUED)
        while (entry := sender_rules.find(run.entries, fields)) and run.entries[entry] == BLOCK:
            del run.entries[entry]
            run.journal.switch_off_sender_rule(entry)
            run.tell(
                f"You rescued mail that {entry} blocks, so that entry is switched off. "
                f"To switch it on again: nbspam block {entry}"
            )
    if teach and run.model.teach(record, teach, is_filed=sign == Sign.FILED):
        run.tally.learned[teach.label] += 1
        folder = run.folders.get(copy.folder)
        event = Event("learned", folder.name if folder else "", record.summary, label=teach.label)
        run.tell(event._replace(rescued=sign == Sign.RESCUED, identity=record.identity))
