"""Keep track of each folder's part: announce a new one, and take back what an old one taught."""

from nbspam.mailboxes.roles import Role, Roles
from nbspam.sorting import rules
from nbspam.sorting.context import Context
from nbspam.sorting.copies import Was
from nbspam.sorting.state import Seen

_PARTS = {
    Role.INBOX: "is the inbox",
    Role.JUNK: "is where spam goes",
    Role.SUSPECTS: "is where doubtful mail goes",
    Role.SPAM: "is learned as spam",
    Role.FILED: "is learned as ham",
    Role.ALL: "is learned as ham, where it has been read",
    Role.SENT: "tells whom you have written to",
}
_TEACHING = (Role.INBOX, Role.JUNK, Role.SPAM, Role.FILED, Role.ALL)


def take_note(run: Context, folders: Roles) -> None:
    """Enter every folder in the state, with the part that it has now."""
    known = run.state.folders()
    for folder, role in list(folders.items()):
        seen = known.get(folder.name)
        if seen and _still_holds_suspects(run, seen, role):
            folders[folder] = Role.SUSPECTS
    news = {f: r for f, r in folders.items() if f.name not in known or known[f.name].role != r}
    if not news:
        return
    with run.transaction():
        for folder, role in news.items():
            part = _PARTS.get(role, "is left out")
            if not (seen := known.get(folder.name)):
                if known:
                    run.tell(f"New folder: {folder.name} {part}.")
            elif withdrawn := _drop(run, folder.name, seen):
                run.tell(f"{folder.name} {part} now. Lessons withdrawn: {withdrawn:,}.")
            elif part != _PARTS.get(seen.role, "is left out"):
                run.tell(f"{folder.name} {part} now.")
            run.state.save_folder(folder.name, Seen(0, role, is_listed=False))
    run.tally.had_work = True
    if not known:
        run.listener.found(folders)


def _still_holds_suspects(run: Context, seen: Seen, role: Role) -> bool:
    """A run without --suspects must not learn them as ham, nor overlook a rescue."""
    if seen.role != Role.SUSPECTS or role not in (Role.FILED, Role.LEFT_OUT):
        return False
    return bool(run.state.find("folder = ? AND gone = 0 AND was & ?", seen.id, Was.MOVED_BY_SORT))


def _drop(run: Context, name: str, seen: Seen) -> int:
    """Forget a folder, so that it is met afresh. Gives the number of lessons withdrawn."""
    state = run.state
    copies = state.find("folder = ?", seen.id)
    state.remove(copies)
    state.drop_folder(seen.id)
    if seen.role not in _TEACHING:
        return 0
    salted = set()
    for copy in copies:
        twins = [twin for twin in state.twins(copy) if rules.RULES[twin.rule].teach]
        if copy.identity and not any(twin.was & Was.RESCUED for twin in twins):
            salted.add(copy.identity)
            state.save(rules.untaught(twin, run.now) for twin in twins)
    withdrawn = run.journal.withdraw(rules.SORT, salted=salted, source=run.reader.source(name))
    run.tally.withdrawn += withdrawn
    return withdrawn
