"""Move mail, and put it back. A move is noted before it is made, and told once it has arrived."""

from collections.abc import Sequence
from itertools import groupby

from nbspam.labels import SPAM
from nbspam.mailboxes import BadFolderError, Folder, Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting import reader
from nbspam.sorting.context import Context
from nbspam.sorting.copies import SORTED, Came, Copy
from nbspam.sorting.outcome import Event
from nbspam.sorting.reasons import ON_REQUEST, Why
from nbspam.store import judged
from nbspam.store.records import MessageRecord

Move = tuple[Copy, MessageRecord]  # the copy is `bound` for its target

_ACTIONS = {Role.JUNK: "moved", Role.SUSPECTS: "suspected", Role.INBOX: "returned"}
_OUT_OF_PLACE = {
    Role.JUNK: (Role.INBOX, Role.SUSPECTS, Role.FILED),
    Role.INBOX: (Role.JUNK, Role.SUSPECTS),
}


def resume(run: Context) -> bool:
    """Deal with the moves of a run that was cut off. True if any is tried again.

    The run that finishes them counts as that run, so that one --undo covers both.
    """
    cut_off = run.state.find("(bound IS NOT NULL OR is_copied) AND (gone = 0 OR is_copied)")
    run.run_id = max((c.run for c in cut_off if c.why not in ON_REQUEST), default=run.run_id)
    run.tally.had_work |= bool(cut_off)
    for original in cut_off:
        if original.is_copied and not run.settings.dry_run:
            _remove_original(run, original)
    unmoved = [copy for copy in cut_off if not copy.is_copied]
    if to_judge := [copy for copy in unmoved if copy.why not in ON_REQUEST]:
        with run.transaction():
            run.state.save_changed([_unmade(copy, run.settings.undo) for copy in to_judge])
            run.state.set("judged_by", None)
    return _fetch_and_make(run, [copy for copy in unmoved if copy.why in ON_REQUEST])


def _unmade(copy: Copy, is_undo: bool) -> Copy:
    """A copy that is to be judged afresh, since its move did not happen."""
    why = Why.SUSPECT if copy.came == Came.BY_SORT else None
    return copy._replace(bound=None, why=Why.UNDONE if is_undo else why)


def _remove_original(run: Context, original: Copy) -> None:
    """Finish a move whose copy has arrived. If the original will not go, every run raises here."""
    folders = run.folders
    copies = [
        other
        for other in run.state.other_copies(original)
        if not other.gone
        and not other.is_moving
        and other.role in SORTED
        and other.route.startswith(original.route)
        and (other.mailbox, other.size) == (original.mailbox, original.size)
        and other.found >= original.run
    ][:1]
    if not all(copy.folder in folders for copy in copies):
        return
    if copies and original.key is not None and original.folder in folders:
        target = folders[copies[0].folder]
        run.mailbox.finish_move(folders[original.folder], original.key, target, str(copies[0].key))
    untold = [
        each for batch in reader.mail(run, copies if original.bound else []) for each in batch
    ]
    with run.transaction():
        for _, mail in untold:
            _tell(run, original, mail.content.record)
        run.state.remove([original])
        run.state.list_again(original.folder)  # if it is still there, it is to be found afresh


def undo(run: Context) -> bool:
    """Put back the moves of the last run that made any, or of --since. True if there are any."""
    since = run.settings.since
    when = "run = ?" if since is None else "placed >= ?"
    copies = run.state.ready(
        "role IN ('junk', 'suspects') AND gone = 0 AND bound IS NULL AND came = 'by_sort' "
        f"AND why != 'undone' AND {when}",
        run.state.get("last_moving_run") if since is None else run.now - since,
    )
    role_of = {seen.id: seen.role for seen in run.state.folders().values()}

    def undone(copy: Copy) -> Copy:
        role = role_of.get(copy.left if since is None else copy.home)
        return copy._replace(why=Why.UNDONE, bound=role if role in SORTED else Role.INBOX)

    return _fetch_and_make(run, [copy for copy in map(undone, copies) if copy.bound != copy.role])


def obey(run: Context) -> bool:
    """Move the mail that `learn id:ID` has labelled to where it belongs. True if there is any."""
    asked = judged.listed(run.journal, "is_asked AND mailbox = ?", run.state.mailbox)
    copies = []
    for row in asked:
        if (taught := run.journal.find(row.identity)) and taught.label:
            target = Role.JUNK if taught.label == SPAM else Role.INBOX
            held = run.state.ready("identity = ? AND gone = 0", run.journal.salted(row.identity))
            copies += [
                copy._replace(why=Why.ASKED, bound=target)
                for copy in held
                if copy.role in _OUT_OF_PLACE[target] and not copy.is_moving
            ]
    has_moved = _fetch_and_make(run, copies)
    for row in asked:
        judged.update(run.journal, row, is_asked=False)
    return has_moved


def _target(run: Context, copy: Copy) -> Folder | None:
    """The folder that a copy is to go to: where it came from, if that has the right role."""
    came_from = (run.folders.get(number) for number in (copy.left, copy.home))
    fitting = (folder for folder in came_from if folder and run.roles[folder] == copy.bound)
    return next(fitting, None) or run.targets.get(copy.bound or copy.role)


def _fetch_and_make(run: Context, copies: Sequence[Copy]) -> bool:
    copies = [copy for copy in reversed(copies) if _target(run, copy)]
    batches = ([(c, mail.content.record) for c, mail in each] for each in reader.mail(run, copies))
    return sum(make(run, batch) for batch in batches) > 0


def make(run: Context, moves: Sequence[Move]) -> bool:
    """Make some moves, or in a dry run only tell of them. True if any was tried."""
    if not moves:
        return False
    run.tally.had_work = True
    with run.transaction():
        if run.settings.dry_run:
            for copy, record in moves:
                _tell(run, copy, record)
            return False
        copies = [copy._replace(run=run.run_id) for copy, _ in moves]
        run.state.save(copies)

    def journey(copy: Copy) -> tuple[int, Role, int, bool]:
        if_unread = not copy.marks & Marks.READ and copy.why not in (*ON_REQUEST, Why.ALLOWED)
        return copy.folder, copy.bound or copy.role, copy.home, if_unread

    for (folder, role, _, if_unread), group in groupby(sorted(copies, key=journey), journey):
        batch = list(group)
        try:
            if (source := run.folders.get(folder)) and (target := _target(run, batch[0])):
                run.mailbox.move(source, [str(copy.key) for copy in batch], target, role, if_unread)
                run.moved_now.update(copy.id for copy in batch)
        except BadFolderError as error:
            run.pass_over(error)
    return True


def confirm(run: Context, original: Copy, copy: Copy, record: MessageRecord) -> None:
    """Inside a transaction, record that a message which sort set out to move is now `copy`."""
    is_own = copy.role == original.bound and not original.is_copied
    if is_own and copy.came == Came.BY_SORT and copy.role != Role.INBOX and copy.why != Why.UNDONE:
        run.state.set("last_moving_run", max(original.run, run.state.get("last_moving_run")))
    if is_own and original.gone:
        _tell(run, original, record)
    if original.gone and original.id in run.moved_now:
        run.state.remove([original])
    else:  # the move was cut off. `bound` stays set for as long as it has not been told of.
        bound = original.bound if is_own and not original.gone else None
        run.state.save([original._replace(is_copied=True, bound=bound)])


def _tell(run: Context, original: Copy, record: MessageRecord) -> None:
    tally, why = run.tally, original.why or Why.SPAM
    action = "restored" if why == Why.UNDONE else _ACTIONS[original.bound or original.role]
    setattr(tally, action, getattr(tally, action) + 1)
    tally.blocked += why == Why.BLOCKED
    if why in ON_REQUEST:
        run.amend(original, why=why)
    else:
        tally.out_of_junk += original.role == Role.JUNK
    run.state.log(action)
    names = (run.folders.get(original.folder), _target(run, original))
    source, to = (folder.name if folder else "" for folder in names)
    row = run.judged.get(original.identity)
    words = why.in_words(row.entry if row else "")
    event = Event(action, source, record.summary, to, original.score)
    run.tell(event._replace(why=words, identity=record.identity))
