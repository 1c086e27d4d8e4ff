"""What each folder is for, by its special-use flag or else its name."""

import re
import unicodedata
from collections.abc import Sequence
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import lru_cache

from nbspam.errors import UsageError
from nbspam.mail import folder_names
from nbspam.mail.folder_names import plain
from nbspam.mailboxes import PROTON_PARENT, Folder


class Role(StrEnum):
    """What a folder is for. This decides whether `sort` learns from it, and with which label."""

    INBOX = "inbox"
    JUNK = "junk"
    SUSPECTS = "suspects"
    SPAM = "spam"  # Any other folder in which the user collects spam.
    FILED = "filed"  # Any ordinary folder.
    ALL = "all"  # It also shows the mail of the other folders, as Gmail's All Mail does.
    SENT = "sent"
    TRASH = "trash"
    LEFT_OUT = "left out"  # Drafts, ignored folders, and those whose names suggest spam.
    VIEW = "view"  # A saved search, other people's mail, or a folder of something other than mail.


class MissingFolderError(UsageError):
    """The inbox or Junk cannot be identified. This can be temporary, as during a rename."""

    def __init__(
        self, cause: str, role: str, candidates: Sequence[Folder], advice: str = ""
    ) -> None:
        super().__init__(cause, f"{advice}give --{role} one of: {_list(candidates)}")
        self.role = str(role)


Roles = dict[Folder, Role]


_GMAIL = ("[Gmail]", "[Google Mail]")
_ROLE_OF_USE = {
    "sent": Role.SENT,
    "all": Role.ALL,
    "trash": Role.TRASH,
    # A Junk folder that was not chosen must not be taken for ham.
    **dict.fromkeys(["junk", "drafts"], Role.LEFT_OUT),
    **dict.fromkeys(["flagged", "important", "virtual", "shared"], Role.VIEW),
}
_NOT_WANTED = folder_names.JUNK | folder_names.DRAFTS
# These match anywhere in a name, as in "teach-isspam". The last few must be whole words, because
# they also begin harmless ones.
_SPAM_OR_DOUBT = re.compile(
    r"spam|спам|phish|quarant|cuarenten|karant|kwarantann|карантин|unsure|uncertain|doubt|suspic"
    r"|suspect|sospe[ct]|suspeit|verdacht|unsolicited|unwanted|malware|blacklist|blocklist"
    r"|indesir|indesider|no deseado|ongewenst|unerwunscht|迷惑|垃圾|스팸"
    r"|junk(?![aeiy])|junk ?e ?mail|\b(?:scams?|virus(?:es)?|infected|blocked|not sure|uce)\b"
)
# Exchange lists its other stores as folders. Anyone might have one folder with such a name, so
# they count only where there are both a calendar and contacts.
_CALENDAR = folder_names.names(
    "Calendar, Kalender, Calendrier, Calendario, Calendário, Agenda, Календарь"
)
_CONTACTS = folder_names.names(
    "Contacts, Kontakte, Contactos, Contatti, Contatos, Contactpersonen, Контакты"
)
_OTHER_STORES = folder_names.names(
    """Tasks, Notes, Journal, Sync Issues, Suggested Contacts, Conversation History, RSS Feeds,
    RSS Subscriptions, Aufgaben, Notizen, Synchronisierungsprobleme, Tâches,
    Problèmes de synchronisation, Tareas, Notas, Diario, Problemas de sincronización, Attività,
    Note, Problemi di sincronizzazione, Tarefas, Taken, Notities, Logboek,
    Synchronisatieproblemen, Задачи, Заметки, Журнал, Ошибки синхронизации"""
)


def assign(
    folders: Sequence[Folder],
    inbox: Sequence[str] = (),
    junk: str | None = None,
    ignore: Sequence[str] = (),
    spam_folder: Sequence[str] = (),
    suspects: str | None = None,
    kept: Roles | None = None,
) -> Roles:
    """Return each folder's role, with the main inbox first.

    The parameters from `inbox` to `suspects` are the options of `sort`. The folder for suspects
    need not exist yet. `kept` has the roles that folders had before, which they keep unless an
    option or their name says otherwise.

    There is always one Junk and at least one inbox, or else `MissingFolderError` is raised.
    """
    for_suspects = find(folders, suspects, "suspects") if suspects else None
    kept = kept or {}
    inboxes = [_named(folders, name, "inbox") for name in inbox if name]
    inboxes = inboxes or [_usual(folders, Role.INBOX, kept)]
    the_junk = _named(folders, junk, "junk") if junk else _usual(folders, Role.JUNK, kept)
    if the_junk in inboxes:
        raise UsageError(f"{the_junk.name} cannot be both inbox and Junk", "see --inbox and --junk")
    roles = {folder: by_name(folder, folders, the_junk) for folder in [*inboxes, *folders]}
    for folder, role in kept.items():
        if roles[folder] == Role.FILED or (roles[folder] == Role.LEFT_OUT and role != Role.FILED):
            # A former Junk still holds spam, and a former inbox may hold unread spam.
            roles[folder] = {Role.JUNK: Role.SPAM, Role.INBOX: Role.LEFT_OUT}.get(role, role)
    roles |= dict.fromkeys(inboxes, Role.INBOX) | {the_junk: Role.JUNK}
    if for_suspects and roles[for_suspects] not in (Role.FILED, Role.LEFT_OUT, Role.SUSPECTS):
        raise UsageError(
            f"{for_suspects.name} has another use, and cannot hold the suspects",
            "give --suspects a folder of their own, such as Suspects",
        )
    for folder, role in roles.items():
        if folder == for_suspects:
            roles[folder] = Role.SUSPECTS
        elif role in (Role.INBOX, Role.JUNK, Role.VIEW):
            continue
        elif _matches(folder, ignore):
            roles[folder] = Role.TRASH if role == Role.TRASH else Role.LEFT_OUT
        elif _matches(folder, spam_folder):
            roles[folder] = Role.SPAM
    return roles


def find(folders: Sequence[Folder], name: str, option: str) -> Folder | None:
    """Return the folder that a user means by `name`, or None.

    Raises `UsageError`, which names `option`, if several folders match.
    """
    matches = [folder for folder in folders if folder.name == name]
    if not matches:
        spelling = name.casefold().rstrip("/")
        matches = [folder for folder in folders if spelling in _spellings(folder)]
    if len(matches) > 1:
        raise UsageError(
            f"there is no single folder {name}", f"give --{option} one of: {_list(matches)}"
        )
    return matches[0] if matches else None


def _matches(folder: Folder, patterns: Sequence[str]) -> bool:
    """Whether a folder fits any glob. The brackets in "[Gmail]/*" are part of its name."""
    spellings = _spellings(folder)
    return any(
        pattern in spellings or fnmatchcase(spelling, pattern.replace("[g", "[[]g"))
        for pattern in map(str.casefold, patterns)
        for spelling in spellings
    )


def _spellings(folder: Folder) -> set[str]:
    """The ways in which a user might write a folder's name."""
    paths = {folder.path, _top_down(folder)}
    if folder.path[0] == PROTON_PARENT:
        paths.add(folder.path[1:])
    joined = {separator.join(path) for path in paths for separator in "/."}
    return {name.casefold() for name in {folder.name, f".{folder.name}", *joined}}


def _top_down(folder: Folder) -> tuple[str, ...]:
    """Return the path without the parent that some servers put above every folder."""
    first, *rest = folder.path
    return tuple(rest) if rest and (first.upper() == "INBOX" or first in _GMAIL) else folder.path


def _named(folders: Sequence[Folder], name: str, option: str) -> Folder:
    if folder := find(folders, name, option):
        return folder
    raise MissingFolderError(f"there is no folder {name}", option, folders)


def _has_usual_name(folder: Folder, role: Role) -> bool:
    path = _top_down(folder)
    usual_names = folder_names.INBOX if role == Role.INBOX else folder_names.JUNK
    return len(path) == 1 and plain(path[0]) in usual_names


def _usual(folders: Sequence[Folder], use: Role, kept: Roles) -> Folder:
    """Find the inbox or Junk: by its special-use flag, or else its name, or else its old role."""
    candidates = (
        [folder for folder in folders if use in folder.uses]
        or [folder for folder in folders if _has_usual_name(folder, use)]
        or [folder for folder in kept if kept[folder] == use]
    )
    if len(candidates) > 1:
        raise MissingFolderError(f"the {use} folder is in doubt", use, candidates)
    if not candidates:
        advice = f"make one called {use.title()}, or "
        raise MissingFolderError(f"found no {use} folder", use, folders, advice)
    return candidates[0]


def _list(folders: Sequence[Folder]) -> str:
    return ", ".join(sorted(folder.name for folder in folders))


@lru_cache(maxsize=1)
def _not_mail(folders: tuple[Folder, ...]) -> frozenset[str]:
    """Return the names of top-level folders that hold something other than mail."""
    names = {plain(folder.path[0]) for folder in folders}
    is_exchange = names & _CALENDAR and names & _CONTACTS
    return (
        _CALENDAR | _CONTACTS | _OTHER_STORES if is_exchange else folder_names.names("Sync Issues")
    )


def _speaks_of_spam(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).casefold()  # "ProbableScam" is two
    unaccented = "".join(
        c for c in unicodedata.normalize("NFD", words) if not unicodedata.combining(c)
    )
    return bool(_SPAM_OR_DOUBT.search(unicodedata.normalize("NFC", unaccented)))


def folder_named(name: str) -> Folder:
    """Make a `Folder` from a name alone. A slash or a dot separates its levels."""
    return Folder(name, tuple(re.split("[./]", name)))


def role_of_name(name: str) -> Role:
    """Return the role that a folder would have by its name alone.

    >>> role_of_name("INBOX.Papierkorb").value
    'trash'
    """
    folder = folder_named(name)
    for role in (Role.INBOX, Role.JUNK):
        if _has_usual_name(folder, role):
            return role
    return by_name(folder, [])


def by_name(folder: Folder, folders: Sequence[Folder], junk: Folder | None = None) -> Role:
    """Return a role by the flags and names of a folder and its parents: never inbox or Junk."""
    lineage = [other for other in folders if folder.path[: len(other.path)] == other.path]
    for use, role in _ROLE_OF_USE.items():
        if any(use in member.uses for member in lineage):
            return role
    names = set(map(plain, folder.path))
    if plain(folder.path[0]) == "virtual" or plain(folder.path[0]) in _not_mail(tuple(folders)):
        return Role.VIEW
    if names & folder_names.TRASH:
        return Role.TRASH
    if junk in lineage or names & _NOT_WANTED or any(map(_speaks_of_spam, folder.path)):
        return Role.LEFT_OUT
    # An inbox that was not chosen has unread spam in it.
    if plain(folder.path[-1]) in folder_names.INBOX:
        return Role.LEFT_OUT
    if names & folder_names.SENT:
        return Role.SENT
    if plain(folder.path[-1]) in folder_names.ALL or (
        folder.path[0] in _GMAIL and "todos" in names
    ):
        return Role.ALL
    # What else Gmail keeps there, such as Starred and Important, is a view.
    return Role.VIEW if folder.path[0] in _GMAIL else Role.FILED
