"""The providers in the manual, and the programs that keep passwords. Nothing is looked up."""

import shlex
import shutil
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import quote


class Provider(NamedTuple):
    """A mail provider. Its `domains` have spaces between them."""

    name: str
    host: str
    domains: str
    advice: str
    needs_oauth: bool = False


_APP_PASSWORD = "needs an app password, and refuses your usual one. Make one"
_NETEASE = "needs IMAP switched on in its settings, which gives a code to use as the password."
_GMX = "needs POP3 and IMAP switched on in its mail settings."
_KOREAN = (
    "needs IMAP switched on in its mail settings, and an app password, which you can make once "
    "two-step verification is on."
)
PROVIDERS = [
    Provider(
        "Gmail",
        "imap.gmail.com",
        "gmail.com googlemail.com",
        f"{_APP_PASSWORD} in your Google account, once 2-Step Verification is on.",
    ),
    Provider(
        "Outlook",
        "outlook.office365.com",
        "outlook.com outlook.de outlook.fr outlook.es hotmail.com hotmail.co.uk hotmail.de "
        "hotmail.fr hotmail.es hotmail.it live.com live.co.uk live.de live.fr msn.com",
        "has IMAP off until you switch it on, under Settings > Mail > Forwarding and IMAP. It "
        "takes no password, only an OAuth token. oama and pizauth can get one, once you have "
        "given them the client ID of an application that is registered with Microsoft.",
        needs_oauth=True,
    ),
    Provider(
        "iCloud",
        "imap.mail.me.com",
        "icloud.com me.com mac.com",
        f"{_APP_PASSWORD} in your Apple account, where it is called app-specific.",
    ),
    Provider(
        "Fastmail",
        "imap.fastmail.com",
        "fastmail.com fastmail.fm",
        f"{_APP_PASSWORD} in its settings, under Privacy & Security.",
    ),
    Provider(
        "Yahoo",
        "imap.mail.yahoo.com",
        "yahoo.com yahoo.co.uk yahoo.de yahoo.fr yahoo.es yahoo.it yahoo.ca ymail.com",
        f"{_APP_PASSWORD} in your account's security settings.",
    ),
    Provider(
        "Proton",
        "imap://127.0.0.1:1143",
        "proton.me protonmail.com protonmail.ch pm.me",
        "works through Proton Mail Bridge, which must be running. Use the password that it shows.",
    ),
    Provider("GMX", "imap.gmx.net", "gmx.net gmx.de gmx.at gmx.ch gmx.eu", _GMX),
    Provider("GMX", "imap.gmx.com", "gmx.com gmx.us gmx.co.uk gmx.fr gmx.es gmx.it gmx.ca", _GMX),
    Provider("Naver", "imap.naver.com", "naver.com", _KOREAN),
    Provider("Daum", "imap.daum.net", "daum.net hanmail.net", _KOREAN),
    *(Provider("NetEase", f"imap.{d}", d, _NETEASE) for d in ("163.com", "126.com", "yeah.net")),
]
# Others at which anyone can have an address. A `?` stands for a letter of a country's code.
_PUBLIC = """aol.com mail.com zoho.com tuta.com tutanota.com hey.com posteo.de mailbox.org web.de
    t-online.de orange.fr free.fr laposte.net libero.it seznam.cz wp.pl mail.ru qq.com sina.com
    comcast.net att.net verizon.net btinternet.com gmx.?? yandex.com yandex.?? live.?? outlook.??
    hotmail.?? yahoo.?? yahoo.co.?? yahoo.com.?? co.?? com.??"""


def provider_of(address: str) -> Provider | None:
    """The provider that has the domain of an email address."""
    return next((each for each in PROVIDERS if _is_at(address, each.domains)), None)


def provider_at(host: str, user: str) -> Provider | None:
    """The provider that has this server, which may keep the mail of people's own domains too."""
    found = (
        p
        for p in PROVIDERS
        if p.host == host or (f"//{host}:" in p.host and _is_at(user, p.domains))
    )
    return next(found, None)


def is_public(domain: str) -> bool:
    """Whether strangers share this domain."""
    return "." not in domain or bool(provider_of(domain)) or _is_at(domain, _PUBLIC)


def _is_at(address: str, patterns: str) -> bool:
    domain = address.rpartition("@")[2].lower()
    return any(fnmatchcase(domain, pattern) for pattern in patterns.split())


def url(user: str, host: str) -> str:
    """An account's URL. `host` may have a port and a scheme. With none, port 143 is STARTTLS."""
    scheme, _, server = host.rpartition("://")
    scheme = scheme or ("imap" if server.endswith((":143", ":1143")) else "imaps")
    return f"{scheme}://{quote(user, safe='@+')}@{server}"


class Keychain(NamedTuple):
    """Shell commands. `store` asks for the password itself, so nbspam never handles it."""

    fetch: str
    store: str


_KEYCHAINS = [
    Keychain(
        "secret-tool lookup service nbspam user {user}",
        "secret-tool store --label=nbspam service nbspam user {user}",
    ),
    Keychain(
        "security find-generic-password -s nbspam -a {user} -w",
        "security add-generic-password -U -s nbspam -a {user} -w",
    ),
    Keychain("pass show nbspam/{user}", "pass insert nbspam/{user}"),
    Keychain("gopass show -o nbspam/{user}", "gopass insert nbspam/{user}"),
    Keychain("keyring get nbspam {user}", "keyring set nbspam {user}"),
]
# pizauth is not among these, since it knows an account by a name in its own settings.
_TOKEN_KEEPERS = [Keychain("oama access {user}", "")]


def keychains(user: str, oauth: bool) -> list[Keychain]:
    """The keepers of passwords, or of tokens, that this machine has."""
    return [
        Keychain(*(command.format(user=shlex.quote(user)) for command in each))
        for each in (_TOKEN_KEEPERS if oauth else _KEYCHAINS)
        if shutil.which(each.fetch.split()[0])
    ]
