"""Know a mailbox and its folders again under other names, and give each folder its role."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from nbspam.mailboxes import BadFolderError, Folder, Mailbox, roles
from nbspam.mailboxes.roles import Role, Roles
from nbspam.mailboxes.urls import is_url
from nbspam.sorting.copies import DOUBTED, KnownFolder, source_of
from nbspam.sorting.outcome import Settings
from nbspam.sorting.state import State, addresses
from nbspam.store.journal import Journal

# A user may well rescue fewer than this to a new folder, even if they are all that Junk held.
_TOO_MANY_TO_RESCUE = 5


def number_of(mailbox: Mailbox, folders: Sequence[Folder], journal: Journal) -> int:
    """Return a mailbox's number in the journal, even if it has changed its port or path."""
    known, address, now = addresses(journal), mailbox.address, time.time()
    if address not in known:
        for old in known:
            state = State(journal, old, now)
            if _may_have_moved(old, address) and _is_same_mailbox(mailbox, folders, state):
                with journal.transaction():
                    state.set("address", os.fsencode(address))
                    for name in state.folders():
                        journal.rename_source(source_of(old, name), source_of(address, name))
                break
    return State(journal, address, now).mailbox


def _may_have_moved(old: str, new: str) -> bool:
    """Whether two addresses differ only in their port, or are Maildirs and the old has gone."""
    if is_url(old):
        return old.rpartition(":")[0] == new.rpartition(":")[0]
    return not is_url(new) and not os.path.isdir(old)


def _is_same_mailbox(mailbox: Mailbox, folders: Sequence[Folder], state: State) -> bool:
    known = state.folders()
    for folder in folders:
        if (seen := known.get(folder.name)) and seen.role in (Role.INBOX, Role.JUNK, Role.FILED):
            listing = mailbox.listing(folder)
            shares_a_file = not state.keys(seen.id).keys().isdisjoint(listing.marks)
            if listing.validity == seen.validity and (seen.validity or shares_a_file):
                return True
    return False


def follow_renames(mailbox: Mailbox, folders: Sequence[Folder], state: State) -> list[str]:
    """Record the new name of each known folder that has been renamed. Return a note on each."""
    known = state.folders()
    if not known:
        return []
    names = {folder.name for folder in folders}
    notes = []
    for folder in folders:
        has_role_by_name = roles.by_name(folder, folders) not in (Role.FILED, Role.LEFT_OUT)
        if folder.name in known or has_role_by_name:
            continue
        with suppress(BadFolderError):
            if old_name := _former_name(mailbox, folder, state, known, names):
                seen = known.pop(old_name)
                renamed = seen._replace(stamp=None, first_name=seen.first_name or old_name)
                with state.transaction():
                    state.save_folder(folder.name, renamed)
                    state.journal.rename_source(
                        source_of(mailbox.address, old_name),
                        source_of(mailbox.address, folder.name),
                    )
                notes.append(f"{old_name} has been renamed {folder.name}, and keeps its role.")
    return notes


def _former_name(
    mailbox: Mailbox, folder: Folder, state: State, known: dict[str, KnownFolder], names: set[str]
) -> str | None:
    """Return the name of the known folder whose mail a new folder holds, if there is one."""
    listing = mailbox.listing(folder)
    # Most servers give each folder a validity of its own, which stays when it is renamed.
    alike = [name for name, seen in known.items() if seen.validity == listing.validity != ""]
    if len(alike) == 1 and alike[0] not in names:
        return alike[0]
    # Otherwise messages are compared by their dates and sizes.
    held = None
    for name, seen in known.items():
        if name in names and seen.role not in DOUBTED:
            continue
        old = Counter((copy.arrived, copy.size) for copy in state.in_folder(seen.id))
        least_shared = max(old.total(), len(listing.marks), 1) / 2
        if name in names:  # The server or a mail program may have made a new folder of that name.
            least_shared = max(least_shared, old.total(), _TOO_MANY_TO_RESCUE)
        if min(old.total(), len(listing.marks)) >= least_shared:
            described = mailbox.describe(folder, list(listing.marks))
            held = held or Counter((message.arrived, message.size) for message in described)
            if (old & held).total() >= least_shared:
                return name
    return None


def roles_of(folders: Sequence[Folder], settings: Settings, known: dict[str, KnownFolder]) -> Roles:
    """Return each folder's role.

    A folder that was renamed, or that has held suspects, keeps its role unless an option names it.
    """
    kept = {
        folder: seen.role
        for folder in folders
        if (seen := known.get(folder.name)) and (seen.first_name or seen.role == Role.SUSPECTS)
    }
    return roles.assign(
        folders,
        settings.inbox,
        settings.junk,
        settings.ignore,
        settings.spam_folder,
        settings.suspects,
        kept,
    )


def with_new_names(
    folders: Sequence[Folder], settings: Settings, known: dict[str, KnownFolder]
) -> Settings:
    """Return the settings, with a renamed folder's new name wherever they give its old one."""

    def renamed(option: str, role: Role) -> str:
        if roles.find(folders, option, role):
            return option
        for folder in folders:
            if (seen := known.get(folder.name)) and seen.role == role and seen.first_name:
                former = roles.folder_named(seen.first_name)
                if roles.find([former], option, ""):
                    return folder.name
        return option

    return settings._replace(
        inbox=[renamed(name, Role.INBOX) for name in settings.inbox],
        junk=settings.junk and renamed(settings.junk, Role.JUNK),
        suspects=settings.suspects and renamed(settings.suspects, Role.SUSPECTS),
    )
