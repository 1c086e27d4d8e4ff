"""Fetch the mail that is new, and find out how it came there.

Each batch's lessons and bookkeeping are one transaction, so a run can be cut off anywhere.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from nbspam.labels import HAM, SPAM
from nbspam.mail.headers import fields_of
from nbspam.mailboxes.roles import Role
from nbspam.sorting import lessons, moves, reader, rules, tracing
from nbspam.sorting.context import Context
from nbspam.sorting.copies import KEPT, SORTED, UNUSED, Came, Copy, Mail, Sign
from nbspam.util.grouping import Progress

# Junk first, since what has left it and what has reached it explain the rest.
_ORDER = [Role.JUNK, Role.SPAM, Role.SUSPECTS, Role.INBOX, Role.FILED, Role.ALL]
_STEP = 1000
# Sent mail this small is fetched whole, to see whether its text only asks to unsubscribe.
_SHORT_REPLY_BYTES = 16 << 10


def take_in(run: Context) -> None:
    """Fetch what the last survey found, and learn from it. This judges nothing."""
    wanted: list[Copy] = []
    needless: list[Copy] = []
    for copy in run.state.ready("changed IS NOT NULL AND identity IS NULL"):
        (wanted if _is_worth_fetching(copy, run.now) else needless).append(copy)
    if needless:
        with run.transaction():
            run.state.save(copy._replace(changed=None) for copy in needless)
    if wanted:
        run.tally.had_work = True
        _read_new(run, wanted)
    gone = run.state.find("changed IS NOT NULL AND gone > 0 AND bound IS NULL")
    has_all_mail = any(seen.role == Role.ALL for seen in run.state.folders().values())
    _find_other_copies(run, [copy for copy in gone if has_all_mail or not copy.was_opened])
    lessons.give_due(run)


def _is_worth_fetching(copy: Copy, now: float) -> bool:
    if copy.gone or copy.role in UNUSED or copy.came == Came.DIGEST:
        return copy.came == Came.DIGEST and copy.role in SORTED and not copy.gone
    has_lesson = rules.sign_of(copy) not in (None, copy.taught)
    may_have_been_moved = copy.came == Came.DELIVERED and copy.role != Role.SENT
    return has_lesson or may_have_been_moved or (copy.role != Role.JUNK and rules.is_new(copy, now))


def _read_new(run: Context, copies: list[Copy]) -> None:
    sent = [copy for copy in copies if copy.role == Role.SENT]
    by_label: dict[str | None, list[Copy]] = {SPAM: [], HAM: [], None: []}
    for copy in copies:
        if copy.role != Role.SENT:
            is_backlog = copy.came == Came.BACKLOG and (copy.changed or 0) <= copy.found
            by_label[_label_of(copy) if is_backlog else None].append(copy)
    spam, ham, rest = by_label.values()
    newest = run.settings.newest
    total = len(sent) + len(rest) + min(len(spam), newest) + min(len(ham), newest)
    with run.listener.progress("Reading mail", total) as progress:
        _note_sent(run, sent, progress)
        _read_backlog(run, spam, SPAM, progress)
        _read(run, rest, progress)
        _read_backlog(run, ham, HAM, progress)


def _label_of(copy: Copy) -> str | None:
    sign = rules.sign_of(copy)
    return rules.LESSONS[sign].label if sign in rules.LESSONS else None


def _note_sent(run: Context, sent: list[Copy], progress: Progress) -> None:
    tokenizer = run.journal.tokenizer
    for is_short in (True, False):
        copies = [copy for copy in sent if (copy.size <= _SHORT_REPLY_BYTES) == is_short]
        fetched = reader.raw_mail(run, copies, head_only=not is_short)
        while step := list(islice(fetched, _STEP // 5)):
            with run.transaction():
                for copy, raw in step:
                    text = next((part.text for part in tokenizer.parse(raw).parts if part.text), "")
                    # A server rounds the date of arrival down to a second.
                    sent_at = copy.arrived + (copy.came != Came.BACKLOG)
                    run.people.note_sent(fields_of(raw), text, min(sent_at, copy.placed))
                run.state.save(copy._replace(taught=Sign.SENT, changed=None) for copy, _ in step)
            progress(len(step))


def _read_backlog(run: Context, copies: list[Copy], label: str, progress: Progress) -> None:
    """Learn from the mail that was there before sort was: the newest, up to --newest."""
    if not copies:
        return

    def taught(among: Iterable[Copy]) -> set[bytes | None]:
        fetched = (copy for copy in among if copy.identity and _label_of(copy) == label)
        return {c.identity for c in fetched if c.taught or not rules.must_settle(c, Sign.READ)}

    taken = taught(run.state.find("found >= ?", min(copy.found for copy in copies)))
    while copies and (wanted := min(run.settings.newest - len(taken), _STEP)) > 0:
        step, copies = copies[:wanted], copies[wanted:]
        taken |= taught(_read(run, step, progress))
    with run.transaction():
        run.state.save(copy._replace(taught=rules.sign_of(copy), changed=None) for copy in copies)


def _read(run: Context, copies: Sequence[Copy], progress: Progress) -> list[Copy]:
    """Fetch and trace copies, and give any lesson that is due. Gives them as they end up."""
    _find_other_copies(run, [copy for copy in copies if copy.role == Role.ALL])
    placed = []
    for batch in reader.mail(run, sorted(copies, key=lambda copy: _ORDER.index(copy.role))):
        with run.transaction():
            traced = [_trace(run, copy, mail) for copy, mail in batch]
            run.state.look_again(traced)
            for copy, (_, mail) in zip(traced, batch, strict=True):
                placed.append(lessons.give_if_due(run, copy, mail.content))
        progress(len(batch))
    return placed


def _find_other_copies(run: Context, copies: Sequence[Copy]) -> None:
    """Look for these messages in Trash, Sent and the other folders that are not usually fetched."""
    if not copies:
        return
    dates, sizes = {copy.arrived for copy in copies}, {copy.size for copy in copies}
    since = min(copy.gone or copy.found for copy in copies)
    unfetched = run.state.ready(
        "identity IS NULL AND gone = 0 AND (arrived BETWEEN ? AND ? OR found >= ?)",
        *(min(dates), max(dates), since),
    )
    likely = [
        copy
        for copy in unfetched
        if copy.role in UNUSED or (copy.taught and copy.role not in KEPT)
        if copy.arrived in dates or (copy.size in sizes and copy.found >= since)
    ]
    for batch in reader.mail(run, likely):
        with run.transaction():
            run.state.save_changed([_identified(run, copy, mail) for copy, mail in batch])


def _identified(run: Context, copy: Copy, mail: Mail) -> Copy:
    identity = run.journal.salted(mail.content.record.identity)
    came = Came.DIGEST if mail.is_digest else copy.came
    return copy._replace(identity=identity, route=mail.route, came=came)


def _trace(run: Context, copy: Copy, mail: Mail) -> Copy:
    state = run.state
    copy = _identified(run, copy, mail)
    others = state.other_copies(copy) + state.unfetched_copies(copy)
    copy, source, is_renamed = tracing.trace(copy, others, mail.is_synced, run.now)
    if source and source.bound and not is_renamed:
        moves.confirm(run, source, copy, mail.content.record)
    elif source:
        state.remove([source])
    state.save([copy])
    if others and copy.role != Role.ALL:
        place = {Role.SPAM: Role.JUNK}.get(copy.role, copy.role)
        run.amend(copy, place=place, folder=run.folders[copy.folder].name)
    return copy
