"""Give the lessons that the rules call for, with what else a junking or a rescue brings about."""

from nbspam.labels import SPAM
from nbspam.mail.authentication import standing
from nbspam.mail.headers import Fields
from nbspam.sorting import lists, people, reader, rules
from nbspam.sorting.context import Context
from nbspam.sorting.copies import Copy, Was
from nbspam.sorting.outcome import Event
from nbspam.store import judged
from nbspam.store.judged import Content

_WAIT_SECONDS = 3 * 86400


def is_due(run: Context, copy: Copy) -> bool:
    """While some mail is out of sight, what seems deleted may only have moved, so it waits."""
    if copy.gone and not run.survey.is_whole and (copy.owed or 0) > run.now - _WAIT_SECONDS:
        return False
    return rules.is_due(copy, run.state.tick, run.settled_by)


def give_due(run: Context) -> None:
    """All that are owed, and need not wait."""
    due = [copy for copy in run.state.ready("owed IS NOT NULL") if is_due(run, copy)]
    run.tally.had_work |= bool(due)
    for batch in run.reader.mail([copy for copy in due if not copy.gone]):
        with run.transaction():
            for copy, mail in batch:
                give(run, copy, mail.content)
    if deleted := [(copy, _remains_of(run, copy)) for copy in due if copy.gone]:
        with run.transaction():
            for copy, content in deleted:
                if content:
                    give(run, copy, content)
            run.state.save(rules.taught(copy) for copy, _ in deleted)


def _remains_of(run: Context, deleted: Copy) -> Content | None:
    """What was kept when it was judged, or after that has expired, its copy in Trash."""
    if row := run.judged.get(deleted.identity):
        return judged.content_of(run.journal, row)
    in_trash = [twin for twin in run.state.twins(deleted) if not twin.gone]
    return next((mail.content for batch in run.reader.mail(in_trash) for _, mail in batch), None)


def give(run: Context, copy: Copy, content: Content) -> Copy:
    """Inside a transaction, teach what a copy owes."""
    record, is_rescue = content.record, copy.rule == "rescued"
    teach = rules.lesson(copy, run.journal.find(record.identity))
    fields = reader.kept_fields(content)
    if is_rescue:
        _note_rescue(run, copy, fields)
    elif teach and not teach.implied:
        sender = people.sender_of(fields)
        if teach.label == SPAM:
            _note_junking(run, copy, sender, fields)
        elif copy.was & Was.ANSWERED and run.people.is_dismissed(sender):
            teach = teach._replace(implied=True)  # the answer was automatic, or was "unsubscribe"
    if teach and run.model.teach(content, teach):
        run.tally.learned[teach.label] += 1
        folder = run.survey.folders.get(copy.folder)
        event = Event("learned", folder.name if folder else "", record.heading, label=teach.label)
        run.tell(event._replace(rescued=is_rescue, identity=record.identity))
    return run.state.save([rules.taught(copy)])[0]


def withdraw_if_undone(run: Context, source: Copy, copy: Copy, content: Content) -> None:
    """Take back the lesson of a deleted message that has turned up, or of a move that is undone."""
    is_undeleted = source.was & Was.DELETED and rules.RULES[source.rule].teach
    is_put_back = copy.was & Was.PUT_BACK and not source.was & Was.PUT_BACK
    known = run.journal.find(content.record.identity) if is_undeleted or is_put_back else None
    if known and known.label == SPAM and (is_undeleted or known.implied):
        run.journal.withdraw(rules.SORT, salted=[run.journal.salted(content.record.identity)])


def _note_junking(run: Context, copy: Copy, sender: str, fields: Fields) -> None:
    is_users_move = copy.was & Was.MOVED_BY_USER and not copy.gone
    if is_users_move:
        run.amend(copy.identity, why="you junked it")
    if not standing(fields).failed:  # a forgery says nothing of the address's owner
        run.people.note_junked(sender, copy.arrived if copy.was & Was.BACKLOG else copy.placed)


def _note_rescue(run: Context, copy: Copy, fields: Fields) -> None:
    sender = people.sender_of(fields)
    run.state.log("rescued")
    run.tally.rescued += 1
    run.amend(copy.identity, why=judged.RESCUED)
    run.people.note_rescued(sender)
    while (entry := run.lists.find(sender, fields)) and entry.kind == lists.BLOCK:
        run.lists.switch_off(entry.text)
        run.tell(
            f"You rescued mail that {entry.text} blocks, so that entry is switched off. "
            f"To switch it on again: nbspam block {entry.text}"
        )
