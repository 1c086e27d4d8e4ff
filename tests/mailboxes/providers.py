"""Hosted providers, as far as their manuals and their users' reports tell, played by Dovecot."""

import re
from contextlib import closing, contextmanager
from typing import NamedTuple

from tests.mailboxes import dovecot
from tests.mailboxes.proxy import proxy_to
from tests.mailboxes.users import DAY, ImapUser

# Mail in this folder shows in All Mail alone.
UNLABELLED = "Unlabelled"
ALL_MAIL = "[Gmail].All Mail"
_VIRTUAL = """
mail_plugins = virtual
namespace views {
  prefix = [Gmail].
  separator = .
  location = virtual:ROOT/views:INDEX=~/views:LAYOUT=fs
  mailbox "All Mail" {
    special_use = \\All
  }
}
"""
# The extension that each of these belongs to.
_NEEDS = {
    "^UID MOVE": "MOVE",
    "^UID EXPUNGE": "UIDPLUS",
    "^IDLE": "IDLE",
    "^ID ": "ID",
    "^UNSELECT": "UNSELECT",
    "^NAMESPACE": "NAMESPACE",
    "^MYRIGHTS": "ACL",
    "MODSEQ": "CONDSTORE",
    "SAVEDATE": "SAVEDATE",
}


class Provider(NamedTuple):
    capabilities: str
    junk: str  # what it calls that folder
    all_mail: str | None = None  # likewise, if it has one
    not_mail: tuple[str, ...] = ()
    window: int | None = None  # it shows only so many of a folder's messages
    wants_id: bool = False
    parent: str | None = None  # new folders are allowed only inside this one


PROVIDERS = {
    "gmail": Provider(
        "UNSELECT IDLE NAMESPACE ID UIDPLUS MOVE CONDSTORE", "[Gmail].Spam", all_mail=ALL_MAIL
    ),
    "exchange": Provider(
        "UIDPLUS MOVE ID UNSELECT IDLE NAMESPACE",
        "Junk Email",
        not_mail=("Calendar", "Contacts", "Tasks", "Notes", "Journal", "Sync Issues"),
    ),
    "icloud": Provider("UIDPLUS CONDSTORE IDLE ID NAMESPACE UNSELECT", "Junk"),
    "yahoo": Provider("ID MOVE NAMESPACE UIDPLUS UNSELECT IDLE", "Bulk", window=10_000),
    "netease": Provider("ID UIDPLUS SPECIAL-USE", "&V4NXPpCuTvY-", wants_id=True),
    "proton": Provider(
        "ID IDLE MOVE UIDPLUS UNSELECT", "Spam", all_mail="All Mail", parent="Folders"
    ),
}


@contextmanager
def serving():
    """A Dovecot whose All Mail shows the mail of every folder but Junk and Trash."""
    with dovecot.serving(more=_VIRTUAL + "auth_mechanisms = plain xoauth2\n") as server:
        view = server.root / "views" / "All Mail"
        view.mkdir(parents=True)
        (view / "dovecot-virtual").write_text("*\n-Junk\n-Trash\n  all\n")
        for path in (view.parent, view, view / "dovecot-virtual"):
            path.chmod(0o755)
        yield server


@contextmanager
def customer(server, provider, real_names=False):
    """A user whose `location` leads through `proxy`. Their own mail program goes straight there.

    With `real_names`, the folder that they know as Junk has the provider's name for it on the wire,
    and new folders must be where the provider allows them.
    """
    with closing(ImapUser(server)) as user, proxy_to(server.port) as proxy:
        user.proxy, user.location = proxy, f"imap://{user.name}@127.0.0.1:{proxy.port}"
        user.unseen = {ALL_MAIL, UNLABELLED, *provider.not_mail}
        _offer(proxy, provider.capabilities.split())
        _hide(proxy, UNLABELLED)
        if provider.all_mail:
            _rename(proxy, ALL_MAIL, provider.all_mail)
        else:
            _hide(proxy, ALL_MAIL)
        if real_names:
            _rename(proxy, "Junk", provider.junk)
        for folder in provider.not_mail:
            user.create(folder)
            notice = f"Subject: Retrieval using the IMAP4 protocol failed: {folder}\n\nNot mail.\n"
            user.add(notice.encode(), folder, "S", age=10 * DAY)
        if provider.window:
            _show_newest(proxy, provider.window)
        if provider.wants_id:
            proxy.commands.append(_unsafe_without_id)
        if provider.parent and real_names:
            user.create(f"{provider.parent}.Bills")
            refusal = "NO invalid mailbox name: operation not allowed"
            proxy.refuse(f'^CREATE "(?!{provider.parent}[.])', refusal)
        yield user


def _offer(proxy, capabilities):
    listed = " ".join(["IMAP4rev1 AUTH=PLAIN AUTH=XOAUTH2", *capabilities])
    proxy.alter(r"\A(\S+ (?:OK \[)?CAPABILITY )[^]\r]*", rf"\g<1>{listed}")
    for pattern, capability in _NEEDS.items():
        if capability not in capabilities:
            proxy.refuse(pattern, "BAD Unknown command")


def _hide(proxy, folder):
    proxy.alter(rf'\A\* LIST .* "?{re.escape(folder)}"?\r\n', "")


def _rename(proxy, real, shown):
    proxy.alter(rf'\A(\* LIST .* )"?{re.escape(real)}"?\r', rf'\1"{shown}"\r')
    proxy.commands.append(lambda _, command: command.replace(f'"{shown}"', f'"{real}"'))


def _show_newest(proxy, window):
    """Not even the counts tell that there are more."""

    def count(link, text):
        if found := re.match(r"\* ([0-9]+) EXISTS", text):
            link.exists = int(found[1])
            return f"* {min(link.exists, window)} EXISTS\r\n"
        if re.match(r"\* [0-9]+ EXPUNGE", text):
            link.exists -= 1
        return re.sub(r"(?<=MESSAGES )[0-9]+", lambda n: str(min(int(n[0]), window)), text)

    def search(link, command):
        if command.startswith("UID SEARCH") and link.exists > window:
            return command.replace("SEARCH", f"SEARCH {link.exists - window + 1}:*", 1)
        return None

    proxy.answers.append(count)
    proxy.commands.append(search)


def _unsafe_without_id(link, command):
    if re.match("SELECT|EXAMINE", command) and not any(c.startswith("ID ") for c in link.said):
        return "NO SELECT Unsafe Login. Please contact the help desk"
    return None
