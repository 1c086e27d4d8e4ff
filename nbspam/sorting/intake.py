"""Fetch the mail that is new, and find out how it came there.

Each batch's lessons and bookkeeping are one transaction, so a run can be cut off anywhere.
"""

from collections.abc import Callable, Sequence
from itertools import islice

from nbspam.labels import HAM, SPAM
from nbspam.mailboxes.roles import Role
from nbspam.sorting import lessons, moves, reader, rules, tracing
from nbspam.sorting.context import Context
from nbspam.sorting.copies import Copy, Was
from nbspam.sorting.reader import Mail
from nbspam.sorting.rules import Do

# Junk first, since what has left it and what has reached it explain the rest.
_ORDER = [Role.JUNK, Role.SPAM, Role.SUSPECTS, Role.INBOX, Role.FILED, Role.ALL]
_STEP = 1000
# Sent mail this small is fetched whole, to see whether its text only asks to unsubscribe.
_SHORT_REPLY_BYTES = 16 << 10
_PLACES = {Role.INBOX: "inbox", Role.SUSPECTS: "suspects", Role.JUNK: "junk", Role.SPAM: "junk"}

Progress = Callable[[int], None]


def take_in(run: Context) -> None:
    """Everything that follows from the last survey, short of judging."""
    new, sent = run.state.waiting(Do.FETCH), run.state.waiting(Do.NOTE_RECIPIENTS)
    if new or sent:
        run.tally.had_work = True
        _read_new(run, new, sent)
    if changed := run.state.find("changed"):
        gone = [copy for copy in changed if copy.gone and copy.identity and not copy.bound]
        has_all_mail = any(seen.role == Role.ALL for seen in run.state.folders().values())
        _identify_twins(run, [copy for copy in gone if has_all_mail or not copy.was & Was.OPENED])
        with run.transaction():
            run.state.review()
            for copy in gone:
                if all(twin.gone or twin.role not in _PLACES for twin in run.state.twins(copy)):
                    run.amend(copy.identity, place="gone")
    lessons.give_due(run)


def _read_new(run: Context, new: list[Copy], sent: list[Copy]) -> None:
    by_label: dict[str | None, list[Copy]] = {SPAM: [], HAM: [], None: []}
    for copy in new:
        by_label[_backlog_label(copy)].append(copy)
    spam, ham, rest = by_label.values()
    newest = run.settings.newest
    total = len(sent) + len(rest) + min(len(spam), newest) + min(len(ham), newest)
    with run.listener.progress("Reading mail", total) as progress:
        _note_recipients(run, sent, progress)
        _read_backlog(run, spam, SPAM, progress)
        _read(run, rest, progress)
        _read_backlog(run, ham, HAM, progress)


def _backlog_label(copy: Copy) -> str | None:
    """What a copy would teach, if it is part of the backlog, of which only the newest is read."""
    teach = rules.rule_for(copy.role, copy.was | Was.FETCHED).teach
    return teach.label if teach and copy.was & Was.BACKLOG else None


def _note_recipients(run: Context, sent: list[Copy], progress: Progress) -> None:
    tokenizer = run.journal.tokenizer
    for is_short in (True, False):
        copies = [copy for copy in sent if (copy.size <= _SHORT_REPLY_BYTES) == is_short]
        fetched = run.reader.raw(copies, head_only=not is_short)
        while step := list(islice(fetched, _STEP // 5)):
            with run.transaction():
                for copy, raw in step:
                    text = next((part.text for part in tokenizer.parse(raw).parts if part.text), "")
                    # A server rounds the date of arrival down to a second.
                    sent_at = copy.arrived if copy.was & Was.BACKLOG else copy.arrived + 1
                    run.people.note_sent(reader.fields_of(raw), text, min(sent_at, copy.placed))
                run.state.save(copy.having(Was.PASSED_OVER) for copy, _ in step)
            progress(len(step))


def _read_backlog(run: Context, copies: list[Copy], label: str, progress: Progress) -> None:
    """The newest first, until enough different messages have had their say."""
    if not copies:
        return

    def have_taught(among: Sequence[Copy]) -> set[bytes | None]:
        done = (copy for copy in among if copy.identity and copy.owed is None)
        return {copy.identity for copy in done if _backlog_label(copy) == label}

    taken = have_taught(run.state.find("found >= ?", min(copy.found for copy in copies)))
    while copies and (wanted := min(run.settings.newest - len(taken), _STEP)) > 0:
        step, copies = copies[:wanted], copies[wanted:]
        taken |= have_taught(_read(run, step, progress))
    with run.transaction():
        run.state.save(copy.having(Was.PASSED_OVER) for copy in copies)


def _read(run: Context, copies: Sequence[Copy], progress: Progress) -> list[Copy]:
    """Gives the copies as they end up."""
    _identify_twins(run, [copy for copy in copies if copy.role == Role.ALL])
    placed = []
    for batch in run.reader.mail(sorted(copies, key=lambda copy: _ORDER.index(copy.role))):
        with run.transaction():
            placed += [_place(run, copy, mail) for copy, mail in batch]
        progress(len(batch))
    return placed


def _identify_twins(run: Context, copies: Sequence[Copy]) -> None:
    """These may also be in Trash, Sent or another folder whose mail is not usually fetched."""
    if not copies:
        return
    dates, sizes = {copy.arrived for copy in copies}, {copy.size for copy in copies}
    since = min(copy.gone or copy.found for copy in copies)
    unfetched = run.state.ready(
        "rule IN ('passed over', 'left out') AND identity IS NULL "
        "AND (arrived BETWEEN ? AND ? OR found >= ?)",
        *(min(dates), max(dates), since),
    )
    likely = [c for c in unfetched if c.arrived in dates or (c.size in sizes and c.found >= since)]
    for batch in run.reader.mail([copy for copy in likely if copy.role not in rules.KEPT]):
        with run.transaction():
            run.state.save((_identified(run, copy, mail) for copy, mail in batch), changed=True)


def _identified(run: Context, copy: Copy, mail: Mail) -> Copy:
    identity = run.journal.salted(mail.content.record.identity)
    return copy._replace(identity=identity, route=mail.route)


def _place(run: Context, copy: Copy, mail: Mail) -> Copy:
    state = run.state
    copy = _identified(run, copy, mail)
    twins = state.twins(copy)
    copy, source, is_renamed = tracing.trace(
        copy, twins or state.unfetched_twins(copy), mail.is_synced, run.now
    )
    if source and source.bound and not is_renamed:
        moves.confirm(run, source, copy, mail.content.record)
    elif source:
        state.remove([source])
    if source:
        lessons.withdraw_if_undone(run, source, copy, mail.content)
    [copy] = state.save([copy])
    if any(twin != source for twin in twins):
        state.save([copy], changed=True)
    if twins and copy.role != Role.ALL:
        folder = run.survey.folders[copy.folder].name
        run.amend(copy.identity, place=_PLACES.get(copy.role, "filed"), folder=folder)
    return lessons.give(run, copy, mail.content) if lessons.is_due(run, copy) else copy
