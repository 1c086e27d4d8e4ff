"""What each folder is for, by its special-use flag or else its name."""

import re
import unicodedata
from collections.abc import Sequence
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import lru_cache

from nbspam.errors import UsageError
from nbspam.mailboxes import PROTON_PARENT, Folder


class Role(StrEnum):
    INBOX = "inbox"
    JUNK = "junk"
    SUSPECTS = "suspects"
    SPAM = "spam"  # any other folder in which the user collects spam
    FILED = "filed"  # any ordinary folder
    ALL = "all"  # shows the mail of the other folders too, as Gmail's All Mail does
    SENT = "sent"
    TRASH = "trash"
    LEFT_OUT = "left out"  # Drafts, whatever is named for spam or doubt, and whatever is ignored
    VIEW = "view"  # a saved search, other people's mail, or no mail at all


class MissingFolderError(UsageError):
    """The inbox or Junk cannot be told. That may pass, as while a folder is being renamed."""

    def __init__(
        self, cause: str, role: str, candidates: Sequence[Folder], advice: str = ""
    ) -> None:
        super().__init__(cause, f"{advice}give --{role} one of: {_list(candidates)}")
        self.role = str(role)


Roles = dict[Folder, Role]


def _plain(name: str) -> str:
    """Without letter case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def _names(text: str) -> frozenset[str]:
    return frozenset(map(_plain, text.split(",")))


_INBOX = _names(
    """Inbox, Posteingang, Boîte de réception, Bandeja de entrada, Posta in arrivo, Postvak IN,
    Caixa de entrada, Inkorg, Inkorgen, Indbakke, Innboks, Saapuneet, Odebrane, Doručená pošta,
    Gelen Kutusu, Входящие, Вхідні, 受信トレイ, 受信箱, 收件箱, 收件匣, 받은편지함"""
)
_JUNK = _names(
    """Junk, Spam, Junk Email, Junk Mail, Bulk, Bulk Mail, Spamverdacht, Unerwünscht, Indésirables,
    Indésirable, Courrier indésirable, Courriers indésirables, Éléments indésirables, Pourriel,
    Pourriels, Correo no deseado, No deseado, Correo basura, Posta indesiderata, Indesiderata,
    Lixo Eletrônico, Lixo Electrónico, Ongewenste e-mail, Ongewenst, Skräppost, Uønsket mail,
    Uønsket post, Søppelpost, Roskaposti, Wiadomości-śmieci, Niechciane, Nevyžádaná pošta,
    Levélszemét, Gereksiz, Gereksiz E-posta, İstenmeyen, Спам, Нежелательная почта, Ανεπιθύμητα,
    迷惑メール, 垃圾邮件, 垃圾郵件, 스팸, 스팸함, 스팸편지함, 스팸메일함, 정크, 정크 메일"""
)
_SENT = _names(
    """Sent, Sent Items, Sent Mail, Sent Messages, Gesendet, Gesendete Elemente, Gesendete Objekte,
    Gesendete Nachrichten, Envoyés, Éléments envoyés, Messages envoyés, Enviados, Enviadas,
    Elementos enviados, Itens Enviados, E-mails enviados, Posta inviata, Inviata, Inviati,
    Verzonden, Verzonden items, Verzonden berichten, Skickat, Skickade, Sendt, Sendt post,
    Sendte elementer, Lähetetyt, Wysłane, Elementy wysłane, Odeslané, Odeslaná pošta, Elküldött,
    Elküldött elemek, Gönderilmiş Öğeler, Gönderilmiş Postalar, Отправленные, Надіслані,
    Απεσταλμένα, 送信済み, 送信済みメール, 送信済みアイテム, 送信済みトレイ, 已发送, 已发送邮件,
    已发邮件, 寄件備份, 보낸편지함, 보낸메일함"""
)
_TRASH = _names(
    """Trash, Bin, Deleted, Deleted Items, Deleted Messages, Wastebasket, Papierkorb, Gelöscht,
    Gelöschte Elemente, Gelöschte Objekte, Corbeille, Éléments supprimés, Papelera, Eliminados,
    Elementos eliminados, Cestino, Posta eliminata, Lixeira, Lixo, Itens Excluídos,
    Itens Eliminados, Prullenbak, Prullenmand, Verwijderde items, Papperskorg, Papperskorgen,
    Borttaget, Papirkurv, Slettet post, Slettede elementer, Roskakori, Poistetut, Kosz,
    Elementy usunięte, Koš, Odstraněná pošta, Kuka, Törölt elemek, Çöp Kutusu, Silinmiş Öğeler,
    Корзина, Удаленные, Кошик, Κάδος απορριμμάτων, ゴミ箱, ごみ箱, 削除済みアイテム, 已删除,
    已删除邮件, 废纸篓, 垃圾桶, 垃圾箱, 刪除的郵件, 휴지통, 지운편지함"""
)
_DRAFTS = _names(
    """Drafts, Draft, Outbox, Templates, Unsent Messages, Entwürfe, Postausgang, Brouillons,
    Boîte d'envoi, Borradores, Bandeja de salida, Bozze, Posta in uscita, Rascunhos, Concepten,
    Utkast, Kladder, Kladd, Luonnokset, Robocze, Wersje robocze, Kopie robocze, Koncepty,
    Piszkozatok, Taslaklar, Черновики, Чернетки, Πρόχειρα, 下書き, 草稿, 草稿箱, 임시보관함"""
)
_ALL = _names(
    """All Mail, Alle Nachrichten, Tous les messages, Tutti i messaggi, Todos os e-mails,
    Alle e-mail, Alle berichten, Вся почта, すべてのメール, 所有邮件, 所有郵件, 전체보관함"""
)
_GMAIL = ("[Gmail]", "[Google Mail]")
_ROLE_OF_USE = {
    "sent": Role.SENT,
    "all": Role.ALL,
    "trash": Role.TRASH,
    # A Junk folder that was not chosen must not be taken for ham.
    **dict.fromkeys(["junk", "drafts"], Role.LEFT_OUT),
    **dict.fromkeys(["flagged", "important", "virtual", "shared"], Role.VIEW),
}
_NOT_WANTED = _JUNK | _DRAFTS
# Found anywhere in a name, as in "teach-isspam". Those that start other words must stand alone.
_SPAM_OR_DOUBT = re.compile(
    r"spam|спам|phish|quarant|cuarenten|karant|kwarantann|карантин|unsure|uncertain|doubt|suspic"
    r"|suspect|sospe[ct]|suspeit|verdacht|unsolicited|unwanted|malware|blacklist|blocklist"
    r"|indesir|indesider|no deseado|ongewenst|unerwunscht|迷惑|垃圾|스팸"
    r"|junk(?![aeiy])|junk ?e ?mail|\b(?:scams?|virus(?:es)?|infected|blocked|not sure|uce)\b"
)
# Exchange lists its other stores as folders. Anyone might have one folder with such a name, so
# they count only where there are both a calendar and contacts.
_CALENDAR = _names("Calendar, Kalender, Calendrier, Calendario, Calendário, Agenda, Календарь")
_CONTACTS = _names("Contacts, Kontakte, Contactos, Contatti, Contatos, Contactpersonen, Контакты")
_OTHER_STORES = _names(
    """Tasks, Notes, Journal, Sync Issues, Suggested Contacts, Conversation History, RSS Feeds,
    RSS Subscriptions, Aufgaben, Notizen, Synchronisierungsprobleme, Tâches,
    Problèmes de synchronisation, Tareas, Notas, Diario, Problemas de sincronización, Attività,
    Note, Problemi di sincronizzazione, Tarefas, Taken, Notities, Logboek,
    Synchronisatieproblemen, Задачи, Заметки, Журнал, Ошибки синхронизации"""
)


def assign(
    folders: Sequence[Folder],
    inbox: Sequence[str] | None = (),
    junk: str | None = None,
    ignore: Sequence[str] = (),
    spam_folder: Sequence[str] = (),
    suspects: str | None = None,
    kept: Roles | None = None,
) -> Roles:
    """Each folder's role. There is one Junk, and at least one inbox. The main inbox comes first.

    The folder named for the suspects need not be there. `kept` are roles that folders had before,
    and keep unless an option or their names say otherwise.
    """
    for_suspects = find(folders, suspects, "suspects") if suspects else None
    kept = kept or {}
    names = [inbox] if isinstance(inbox, str) else inbox or ()
    inboxes = [_named(folders, name, "inbox") for name in names if name]
    inboxes = inboxes or [_usual(folders, Role.INBOX, kept)]
    the_junk = _named(folders, junk, "junk") if junk else _usual(folders, Role.JUNK, kept)
    if the_junk in inboxes:
        raise UsageError(f"{the_junk.name} cannot be both inbox and Junk", "see --inbox and --junk")
    roles = {folder: by_name(folder, folders, the_junk) for folder in [*inboxes, *folders]}
    for folder, role in kept.items():
        if roles[folder] == Role.FILED or (roles[folder] == Role.LEFT_OUT and role != Role.FILED):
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


def the(role: Role, roles: Roles) -> Folder:
    """The main inbox, or Junk."""
    return next(folder for folder in roles if roles[folder] == role)


def find(folders: Sequence[Folder], name: str, option: str) -> Folder | None:
    """The folder that a user means by this name, if there is one."""
    found = [folder for folder in folders if folder.name == name] or [
        folder for folder in folders if name.casefold().rstrip("/") in _spellings(folder)
    ]
    if len(found) > 1:
        raise UsageError(
            f"there is no single folder {name}", f"give --{option} one of: {_list(found)}"
        )
    return found[0] if found else None


def _matches(folder: Folder, patterns: Sequence[str]) -> bool:
    """The brackets in "[Gmail]/*" are part of a name, and no set of letters."""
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
    """The path, less the parent that some servers put above every folder."""
    first, *rest = folder.path
    return tuple(rest) if rest and (first.upper() == "INBOX" or first in _GMAIL) else folder.path


def _named(folders: Sequence[Folder], name: str, option: str) -> Folder:
    if found := find(folders, name, option):
        return found
    raise MissingFolderError(f"there is no folder {name}", option, folders)


def _has_usual_name(folder: Folder, role: Role) -> bool:
    path = _top_down(folder)
    return len(path) == 1 and _plain(path[0]) in (_INBOX if role == Role.INBOX else _JUNK)


def _usual(folders: Sequence[Folder], use: Role, kept: Roles) -> Folder:
    found = [folder for folder in folders if use in folder.uses]
    found = found or [folder for folder in folders if _has_usual_name(folder, use)]
    found = found or [folder for folder in kept if kept[folder] == use]
    if len(found) > 1:
        raise MissingFolderError(f"the {use} folder is in doubt", use, found)
    if not found:
        advice = f"make one called {use.title()}, or "
        raise MissingFolderError(f"found no {use} folder", use, folders, advice)
    return found[0]


def _list(folders: Sequence[Folder]) -> str:
    return ", ".join(sorted(folder.name for folder in folders))


@lru_cache(maxsize=1)
def _not_mail(folders: tuple[Folder, ...]) -> frozenset[str]:
    names = {_plain(folder.path[0]) for folder in folders}
    is_exchange = names & _CALENDAR and names & _CONTACTS
    return _CALENDAR | _CONTACTS | _OTHER_STORES if is_exchange else _names("Sync Issues")


def _speaks_of_spam(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).casefold()  # "ProbableScam" is two
    unaccented = "".join(
        c for c in unicodedata.normalize("NFD", words) if not unicodedata.combining(c)
    )
    return bool(_SPAM_OR_DOUBT.search(unicodedata.normalize("NFC", unaccented)))


def role_of_name(name: str) -> Role:
    """The role that a folder would have by its name alone. A slash or a dot divides its levels."""
    folder = Folder(name, tuple(re.split("[./]", name)))
    for role in (Role.INBOX, Role.JUNK):
        if _has_usual_name(folder, role):
            return role
    return by_name(folder, [])


def by_name(folder: Folder, folders: Sequence[Folder], junk: Folder | None = None) -> Role:
    """A folder inside Trash, Junk or Sent is no more a sign of ham than its parent."""
    lineage = [each for each in folders if folder.path[: len(each.path)] == each.path]
    for use, role in _ROLE_OF_USE.items():
        if any(use in each.uses for each in lineage):
            return role
    names = set(map(_plain, folder.path))
    if _plain(folder.path[0]) == "virtual" or _plain(folder.path[0]) in _not_mail(tuple(folders)):
        return Role.VIEW
    if names & _TRASH:
        return Role.TRASH
    if junk in lineage or names & _NOT_WANTED or any(map(_speaks_of_spam, folder.path)):
        return Role.LEFT_OUT
    if _plain(folder.path[-1]) in _INBOX:  # an inbox that was not chosen has unread spam in it
        return Role.LEFT_OUT
    if names & _SENT:
        return Role.SENT
    if _plain(folder.path[-1]) in _ALL or (folder.path[0] in _GMAIL and "todos" in names):
        return Role.ALL
    # What else Gmail keeps there, such as Starred and Important, is a view.
    return Role.VIEW if folder.path[0] in _GMAIL else Role.FILED
