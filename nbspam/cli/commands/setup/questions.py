"""The questions that `setup` asks: about the mailbox, its password, suspects and the digest."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from itertools import count
from typing import Any

from nbspam.accounts import hosts
from nbspam.accounts.config import NAME, Account, Config
from nbspam.cli import dialogue
from nbspam.errors import UsageError
from nbspam.mailboxes.urls import address_of, is_url, parse_url

_EMAIL = re.compile(r"[^/@\s]+@[^/@\s]+")
_OWN_COMMANDS = {
    "password": "cat ~/.mail-password (a file that only you can read)",
    "token": "pizauth show NAME (the account's name in pizauth.conf)",
}


def account(config: Config, which: str | None, name: str | None, host: str | None) -> Account:
    """Return the account to add or change, with the options that the file gives it now."""
    if name is not None and not NAME.fullmatch(name):
        raise UsageError("--name takes one word, such as home")
    if not which and name in config.accounts:
        which = name
    if not which and config.accounts and dialogue.may_ask():
        dialogue.explain(f"Saved so far: {', '.join(config.accounts)}. Give a name to change one.")
    which = which or dialogue.ask("Your email address, or the path of a Maildir:", "an address")
    known = _find(config, which)
    if _is_email(which) and (host or not known):
        address = _url(which, host)
    elif host:
        raise UsageError("--host goes with an email address", "give one")
    elif known:
        address = known.address
    else:
        address = which if is_url(which) else os.path.abspath(os.path.expanduser(which))
    known = known or _find(config, address)
    if known and name not in (None, known.name):
        raise UsageError(
            f"that mailbox is saved as {known.name}", f"to rename it, edit {config.path}"
        )
    if known := known or config.accounts.get(name or ""):
        return known._replace(address=address)
    return Account(name or _new_name(config, address), address, config.shared)


def saved(config: Config, which: str | None) -> Account:
    """Return the saved account that the user names. Ask for its name if none was given."""
    if not config.accounts:
        raise UsageError(f"there is no account in {config.path}", "nothing was removed")
    which = which or dialogue.ask(f"Which of {', '.join(config.accounts)}?", "an account's name")
    return _find(config, which) or config.account(which)


def _is_email(text: str) -> bool:
    return bool(_EMAIL.fullmatch(text)) and not os.path.isdir(text)


def _find(config: Config, which: str) -> Account | None:
    """Return the saved account that has this name, address or login."""
    if which in config.accounts:
        return config.accounts[which]
    mailbox = address_of(which)
    for candidate in config.accounts.values():
        if candidate.mailbox == mailbox or _login(candidate.address).lower() == which.lower():
            return candidate
    return None


def _login(address: str) -> str:
    return parse_url(address).user if is_url(address) else ""


def _url(email: str, host: str | None) -> str:
    if not host and (provider := hosts.provider_of(email)):
        host = provider.host
    host = host or dialogue.ask("Its IMAP server, as HOST or HOST:PORT:", "--host")
    return host if "@" in host else hosts.url(email, host)


def _new_name(config: Config, address: str) -> str:
    """Return a name that no account has, such as "gmail" or "maildir"."""
    login = _login(address)
    source = login.rpartition("@")[2] if login else os.path.basename(address)
    stem = next(iter(re.findall(r"\w[\w-]*", source.lower())), "mail")
    names = (f"{stem}{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in config.accounts)


def with_password(account: Account, given: Mapping[str, Any]) -> Account:
    """Return the account with the options that it needs in order to log in."""
    if not is_url(account.address):
        return account
    url = parse_url(account.address)
    provider = hosts.provider_at(url.host, url.user)
    if provider and provider.needs_oauth:
        account = account.overridden({"oauth": True})
    if provider and (provider.needs_oauth or not account.options.get("oauth")):
        dialogue.explain("", f"{provider.name} {provider.advice}")
    if "password_command" in given or not dialogue.may_ask():
        return account
    return choose_password_command(account)


def choose_password_command(account: Account) -> Account:
    """Ask which command prints the password, and offer this machine's keychains."""
    is_token = bool(account.options.get("oauth"))
    secret = "token" if is_token else "password"
    available = hosts.keychains(_login(account.address), is_token)
    keychains = {str(number): keychain for number, keychain in enumerate(available, 1)}
    dialogue.explain("", f"nbspam stores no {secret}. It runs a command that prints it:")
    for number, keychain in keychains.items():
        dialogue.say(f"  {number}  {keychain.fetch}")
    dialogue.say(f"  0  none: type the {secret} at each run, and have no service")
    dialogue.say(f"  or your own, such as: {_OWN_COMMANDS[secret]}")
    default = account.options.get("password_command") or ("1" if keychains else "0")
    while True:
        answer = dialogue.ask("A number, or a command:", "--password-command", default)
        if answer == "0":
            return account.overridden({"password_command": ""})
        if chosen := keychains.get(answer):
            _offer_to_store(chosen)
            return account.overridden({"password_command": chosen.fetch})
        # A password typed here must be neither run, nor shown in the shell's complaint, nor saved.
        if answer == default or _looks_like_a_command(answer):
            return account.overridden({"password_command": answer})
        dialogue.say(f"That is no command on this machine. Do not type the {secret} itself here.")


def _looks_like_a_command(text: str) -> bool:
    words = [word.strip("'\"") for word in text.split() if not re.match(r"[A-Z_]+=", word)]
    return bool(words and shutil.which(os.path.expandvars(os.path.expanduser(words[0]))))


def _offer_to_store(keychain: hosts.Keychain) -> None:
    if not keychain.store:
        return
    lookup = subprocess.run(keychain.fetch, shell=True, capture_output=True, check=False)
    if is_there := bool(lookup.stdout.strip()) and not lookup.returncode:
        dialogue.say("It has a password for this account. To replace it, setup can run:")
    else:
        dialogue.say("It has no password for this account yet. To store one, setup can run:")
    dialogue.say(f"  {keychain.store}")
    if dialogue.confirm("Run that now?", "--password-command", default=not is_there):
        subprocess.run(keychain.store, shell=True, stdout=2, check=False)


def with_suspects(account: Account) -> Account:
    """Ask whether to have a folder for suspects, and what to call it."""
    if not dialogue.may_ask():
        return account
    dialogue.explain(
        "",
        "Junk gets emptied, so only what is surely spam goes there. Doubtful mail can wait for you "
        "in a folder of its own. Without that folder it stays where it is.",
    )
    current = account.options.get("suspects")
    answer = dialogue.ask(
        "Folder for suspects (a name, or no):", "--suspects or --no-suspects", current or "no"
    )
    meanings = {
        "y": current or "Suspects",
        "yes": current or "Suspects",
        "n": "",
        "no": "",
        "none": "",
    }
    return account.overridden({"suspects": meanings.get(answer.lower(), answer)})


def with_digest(account: Account) -> Account:
    """Offer the digest, if there will be suspects to list."""
    if not (dialogue.may_ask() and account.options.get("suspects")):
        return account
    dialogue.explain(
        "",
        "So that you need not look in that folder, nbspam can put a digest in your inbox, which "
        "lists its new mail. It comes within a day if you may want any of that, and otherwise "
        "weekly. Nothing is sent anywhere.",
    )
    current = account.options.get("digest", True)
    wanted = dialogue.confirm("Have this digest?", "--digest or --no-digest", current)
    return account.overridden({"digest": wanted})


def with_drain(account: Account) -> Account:
    """Offer to move old suspects on to Junk, if a digest will have listed them."""
    folder = account.options.get("suspects")
    if not (dialogue.may_ask() and folder and account.options.get("digest")):
        return account
    dialogue.explain(
        "",
        f"So that {folder} does not fill up, mail there that is very likely spam can move on to "
        "Junk, if it is still unread two weeks after a digest listed it.",
    )
    current = account.options.get("drain", True)
    wanted = dialogue.confirm("Move it on to Junk?", "--drain or --no-drain", current)
    return account.overridden({"drain": wanted})
