"""Know a mailbox and its folders again, even under other names, and keep each folder's role."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from nbspam.mailboxes import BadFolderError, Folder, Mailbox, roles
from nbspam.mailboxes.roles import Role, Roles
from nbspam.mailboxes.urls import is_url
from nbspam.sorting import rules
from nbspam.sorting.context import Context
from nbspam.sorting.copies import DOUBTED, JUNKED, KEPT, Sign, source_of
from nbspam.sorting.outcome import Settings
from nbspam.sorting.state import Seen, State, addresses
from nbspam.store.journal import Journal
from nbspam.store.records import SORT

_USES = {
    Role.INBOX: "is the inbox",
    Role.JUNK: "is where spam goes",
    Role.SUSPECTS: "is where doubtful mail goes",
    Role.SPAM: "is learned as spam",
    Role.FILED: "is learned as ham",
    Role.ALL: "is learned as ham, where it has been read",
    Role.SENT: "tells whom you have written to",
}
# A user may well rescue fewer than this to a new folder, though they are all that Junk had.
_TOO_MANY_TO_RESCUE = 5


def number_of(mailbox: Mailbox, folders: Sequence[Folder], journal: Journal) -> int:
    """A mailbox's number in the journal, even if it was last reached by another port or path."""
    known, address, now = addresses(journal), mailbox.address, time.time()
    for old in [] if address in known else known:
        if is_url(old):
            may_have_moved = old.rpartition(":")[0] == address.rpartition(":")[0]
        else:
            may_have_moved = not is_url(address) and not os.path.isdir(old)
        if may_have_moved and _is_same_mailbox(mailbox, folders, state := State(journal, old, now)):
            with state.transaction():
                state.set("address", os.fsencode(address))
                for name in state.folders():
                    journal.rename_source(source_of(old, name), source_of(address, name))
            break
    return State(journal, address, now).mailbox


def _is_same_mailbox(mailbox: Mailbox, folders: Sequence[Folder], state: State) -> bool:
    known = state.folders()
    for folder in folders:
        if (seen := known.get(folder.name)) and seen.role in (Role.INBOX, Role.JUNK, Role.FILED):
            listing = mailbox.listing(folder)
            shares_a_file = not state.keys(seen.id).keys().isdisjoint(listing.marks)
            if listing.validity == seen.validity and (seen.validity or shares_a_file):
                return True
    return False


def follow_renames(
    mailbox: Mailbox, folders: Sequence[Folder], journal: Journal, state: State
) -> list[str]:
    """Give a known folder its new name. Returns a note on each."""
    known, names, notes = state.folders(), {folder.name for folder in folders}, []
    for folder in folders if known else []:
        has_role_by_name = roles.by_name(folder, folders) not in (Role.FILED, Role.LEFT_OUT)
        if folder.name in known or has_role_by_name:
            continue
        with suppress(BadFolderError):
            if name := _former_name(mailbox, folder, state, known, names):
                seen = known.pop(name)
                with state.transaction():
                    renamed = seen._replace(stamp=None, first_name=seen.first_name or name)
                    state.save_folder(folder.name, renamed)
                    sources = (source_of(mailbox.address, each) for each in (name, folder.name))
                    journal.rename_source(*sources)
                notes.append(f"{name} has been renamed {folder.name}, and keeps its role.")
    return notes


def _former_name(
    mailbox: Mailbox, folder: Folder, state: State, known: dict[str, Seen], names: set[str]
) -> str | None:
    """The name of the known folder whose mail this new one has."""
    listing = mailbox.listing(folder)
    # Most servers give each folder a validity of its own, which stays when it is renamed.
    alike = [name for name, seen in known.items() if seen.validity == listing.validity != ""]
    if len(alike) == 1 and alike[0] not in names:
        return alike[0]
    held = None
    for name, seen in known.items():
        if name in names and seen.role not in DOUBTED:
            continue
        old = Counter((c.arrived, c.size) for c in state.find("folder = ? AND gone = 0", seen.id))
        least = max(old.total(), len(listing.marks), 1) / 2
        if name in names:  # a server or another program may have made a new one under that name
            least = max(least, old.total(), _TOO_MANY_TO_RESCUE)
        if min(old.total(), len(listing.marks)) >= least:
            described = mailbox.describe(folder, list(listing.marks))
            held = held or Counter((each.arrived, each.size) for each in described)
            if (old & held).total() >= least:
                return name
    return None


def roles_of(folders: Sequence[Folder], settings: Settings, known: dict[str, Seen]) -> Roles:
    """A folder that was renamed, or has held suspects, keeps its role unless an option names it."""
    kept = {
        folder: seen.role
        for folder in folders
        if (seen := known.get(folder.name)) and (seen.first_name or seen.role == Role.SUSPECTS)
    }
    named = settings.inbox, settings.junk, settings.ignore, settings.spam_folder, settings.suspects
    return roles.assign(folders, *named, kept)


def with_new_names(folders: Sequence[Folder], given: Settings, known: dict[str, Seen]) -> Settings:
    """The settings, with a renamed folder's new name wherever they give its old one."""

    def renamed(option: str, role: Role) -> str:
        if roles.find(folders, option, role):
            return option
        for folder in folders:
            if (seen := known.get(folder.name)) and seen.role == role and seen.first_name:
                former = roles.folder_named(seen.first_name)
                if roles.find([former], option, ""):
                    return folder.name
        return option

    return given._replace(
        inbox=[renamed(each, Role.INBOX) for each in given.inbox],
        junk=given.junk and renamed(given.junk, Role.JUNK),
        suspects=given.suspects and renamed(given.suspects, Role.SUSPECTS),
    )


def take_note(run: Context) -> None:
    """Enter every folder in the state, and take back what one taught if its role has changed."""
    known, folders = run.state.folders(), run.roles
    news = {f: r for f, r in folders.items() if f.name not in known or known[f.name].role != r}
    if not news:
        return
    with run.transaction():
        for folder, role in news.items():
            use, seen = _USES.get(role, "is left out"), known.get(folder.name)
            if seen and seen.role in JUNKED and role in JUNKED:
                copies = run.state.find("folder = ?", seen.id)
                run.state.save(copy._replace(role=role) for copy in copies)
                run.state.save_folder(folder.name, seen._replace(role=role))
                continue
            if not seen:
                if known:
                    run.tell(f"New folder: {folder.name} {use}.")
            elif withdrawn := _drop(run, folder.name, seen):
                run.tell(f"{folder.name} {use} now. Lessons withdrawn: {withdrawn:,}.")
            elif use != _USES.get(seen.role, "is left out"):
                run.tell(f"{folder.name} {use} now.")
            run.state.save_folder(folder.name, Seen(0, role))
    run.tally.had_work = True
    if not known:
        run.listener.found(folders)


def _drop(run: Context, name: str, seen: Seen) -> int:
    """Forget a folder, so that it is met afresh. Gives the number of lessons withdrawn."""
    state = run.state
    copies = state.find("folder = ?", seen.id)
    state.remove(copies)
    state.drop_folder(seen.id)
    if seen.role not in (*KEPT, *JUNKED):
        return 0
    salted = set()
    for copy in copies:
        others = [other for other in state.other_copies(copy) if other.taught in rules.LESSONS]
        if copy.identity and not any(other.taught == Sign.RESCUED for other in others):
            salted.add(copy.identity)
            state.save(other._replace(taught=None, changed=other.placed) for other in others)
    source = source_of(run.mailbox.address, name)
    withdrawn = run.journal.withdraw(SORT, salted=salted, source=source)
    run.tally.withdrawn += withdrawn
    return withdrawn
