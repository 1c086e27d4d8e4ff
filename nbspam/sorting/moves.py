"""Move mail, and put it back. A move is noted before it is made, and told once it has arrived."""

from collections.abc import Sequence
from itertools import groupby

from nbspam.labels import SPAM
from nbspam.mailboxes import BadFolderError
from nbspam.mailboxes.roles import Role
from nbspam.sorting.context import Context
from nbspam.sorting.copies import Copy, Was
from nbspam.sorting.outcome import Event
from nbspam.store import judged
from nbspam.store.records import Record

Move = tuple[Copy, Record]  # the copy is `bound` for its target

_ON_REQUEST = Was.UNDOING | Was.ASKED
_ACTIONS = {Role.JUNK: "moved", Role.SUSPECTS: "suspected", Role.INBOX: "returned"}
_OUT_OF_PLACE = {
    Role.JUNK: (Role.INBOX, Role.SUSPECTS, Role.FILED),
    Role.INBOX: (Role.JUNK, Role.SUSPECTS),
}


def resume(run: Context) -> bool:
    """Deal with the moves of a run that was cut off. True if any is tried again.

    The run that finishes them counts as that run, so that one --undo covers both.
    """
    cut_off = run.state.find("rule = 'moving' AND (gone = 0 OR was & ?)", Was.LEFT_BEHIND)
    judged_moves = [copy for copy in cut_off if not copy.was & _ON_REQUEST]
    run.run_id = max((copy.run for copy in judged_moves), default=run.run_id)
    run.tally.had_work |= bool(cut_off)
    unmoved = [copy for copy in cut_off if not copy.was & Was.LEFT_BEHIND]
    for original in cut_off:
        if original.was & Was.LEFT_BEHIND and not run.settings.dry_run:
            _remove_original(run, original)
    if to_judge := [copy._replace(bound=None) for copy in unmoved if copy in judged_moves]:
        with run.transaction():
            run.state.save(c.having(Was.PUT_BACK) if run.settings.undo else c for c in to_judge)
            run.state.set("judged_by", None)
    return _fetch_and_make(run, [copy for copy in unmoved if copy not in judged_moves])


def _remove_original(run: Context, original: Copy) -> None:
    """If the server will not let it go, this raises on every run, so no second copy is made."""
    folders = run.survey.folders
    copies = [
        twin
        for twin in run.state.twins(original)
        if not twin.gone
        and not twin.was & Was.MOVING
        and twin.role in _ACTIONS
        and (twin.route, twin.size) == (original.route, original.size)
        and twin.found >= original.run
    ][:1]
    if not all(copy.folder in folders for copy in copies):
        return
    if copies and original.key is not None and original.folder in folders:
        target = folders[copies[0].folder]
        run.mailbox.finish_move(folders[original.folder], original.key, target, str(copies[0].key))
    untold = [each for batch in run.reader.mail(copies if original.bound else []) for each in batch]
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
        f"role IN ('junk', 'suspects') AND gone = 0 AND bound IS NULL AND was & ? AND {when}",
        Was.MOVED_BY_SORT,
        run.state.get("last_moving_run") if since is None else run.now - since,
    )

    def home(copy: Copy) -> Role:
        was_suspect = since is None and copy.was & Was.SUSPECTED_FIRST
        return Role.SUSPECTS if was_suspect and Role.SUSPECTS in run.targets else Role.INBOX

    return _fetch_and_make(run, [c.having(Was.UNDOING)._replace(bound=home(c)) for c in copies])


def obey(run: Context) -> bool:
    """Move the mail that `learn id:ID` has labelled to where it belongs. True if there is any."""
    asked = judged.asked_to_move(run.journal, run.mailbox.address)
    copies = []
    for identity in asked:
        if (taught := run.journal.find(identity)) and taught.label:
            target = Role.JUNK if taught.label == SPAM else Role.INBOX
            held = "identity = ? AND gone = 0 AND rule != 'moving'"
            copies += [
                copy.having(Was.ASKED)._replace(bound=target)
                for copy in run.state.ready(held, run.journal.salted(identity))
                if copy.role in _OUT_OF_PLACE[target]
            ]
    has_moved = _fetch_and_make(run, copies)
    for identity in asked:
        judged.update(run.journal, identity, run.mailbox.address, wanted=None)
    return has_moved


def _fetch_and_make(run: Context, copies: Sequence[Copy]) -> bool:
    copies = [copy for copy in reversed(copies) if copy.bound in run.targets]
    batches = ([(c, mail.content.record) for c, mail in each] for each in run.reader.mail(copies))
    return sum(make(run, batch) for batch in batches) > 0


def make(run: Context, moves: Sequence[Move]) -> bool:
    """True if any was tried. In a dry run they are only told of."""
    if not moves:
        return False
    run.tally.had_work = True
    with run.transaction():
        if run.settings.dry_run:
            for copy, record in moves:
                _tell(run, copy, record)
            return False
        copies = run.state.save(
            copy._replace(run=run.state.tick if copy.was & _ON_REQUEST else run.run_id)
            for copy, _ in moves
        )

    def journey(copy: Copy) -> tuple[int, Role, bool]:
        return copy.folder, copy.bound or copy.role, not copy.was & _ON_REQUEST

    for (folder, target, if_unread), group in groupby(sorted(copies, key=journey), journey):
        batch = list(group)
        keys = [str(copy.key) for copy in batch]
        try:
            if source := run.survey.folders.get(folder):
                run.mailbox.move(source, keys, run.targets[target], if_unread)
                run.moved_now.update(copy.id for copy in batch)
        except BadFolderError as error:
            run.survey.pass_over(error)
    return True


def confirm(run: Context, original: Copy, copy: Copy, record: Record) -> None:
    """Inside a transaction: a message that sort set out to move has turned up as `copy`."""
    is_own = copy.role == original.bound and not original.was & Was.LEFT_BEHIND
    if is_own and copy.was & Was.MOVED_BY_SORT and copy.role != Role.INBOX:
        run.state.set("last_moving_run", max(original.run, run.state.get("last_moving_run")))
    if is_own and original.gone:
        _tell(run, original, record)
    if original.gone and original.id in run.moved_now:
        run.state.remove([original])
    else:  # the move was cut off. `bound` stays set for as long as it has not been told of.
        bound = original.bound if is_own and not original.gone else None
        run.state.save([original.having(Was.LEFT_BEHIND)._replace(bound=bound)])


def _tell(run: Context, original: Copy, record: Record) -> None:
    tally, target = run.tally, original.bound or original.role
    action = "restored" if original.was & Was.UNDOING else _ACTIONS[target]
    setattr(tally, action, getattr(tally, action) + 1)
    if original.was & _ON_REQUEST:
        why = "you put it back" if action == "restored" else "you asked for it"
        run.amend(original.identity, why=why)
    else:
        why = row.why if (row := run.judged.get(original.identity)) else ""
        tally.blocked += bool(original.was & Was.BLOCKED)
    run.state.log(action)
    names = (run.survey.folders.get(original.folder), run.targets.get(target))
    source, to = (folder.name if folder else "" for folder in names)
    event = Event(action, source, record.heading, to, original.score)
    run.tell(event._replace(why=why, identity=record.identity))
