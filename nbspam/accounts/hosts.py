"""Built-in tables of mail providers and password managers. Nothing here uses the network."""

import shlex
import shutil
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import quote


class Provider(NamedTuple):
    """A mail provider. Spaces separate its `domains`, and `advice` continues after its name."""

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
    *(
        Provider("NetEase", f"imap.{domain}", domain, _NETEASE)
        for domain in ("163.com", "126.com", "yeah.net")
    ),
]
# Other domains at which anyone can have an address. `??` stands for a country code.
_PUBLIC = """aol.com mail.com zoho.com tuta.com tutanota.com hey.com posteo.de mailbox.org web.de
    t-online.de orange.fr free.fr laposte.net libero.it seznam.cz wp.pl mail.ru qq.com sina.com
    comcast.net att.net verizon.net btinternet.com gmx.?? yandex.com yandex.?? live.?? outlook.??
    hotmail.?? yahoo.?? yahoo.co.?? yahoo.com.?? co.?? com.??"""


def provider_of(address: str) -> Provider | None:
    """Return the provider of an email address, if its domain is in the table."""
    return next((provider for provider in PROVIDERS if _is_at(address, provider.domains)), None)


def provider_at(host: str, user: str) -> Provider | None:
    """Return the provider that runs this server, where `user` may have a domain of their own."""
    for provider in PROVIDERS:
        # Proton's bridge is on localhost, as other servers are, so the user's domain must match.
        is_bridge = f"//{host}:" in provider.host and _is_at(user, provider.domains)
        if provider.host == host or is_bridge:
            return provider
    return None


def is_public(domain: str) -> bool:
    """Return whether unrelated people have addresses at this domain, as at gmail.com."""
    return "." not in domain or bool(provider_of(domain)) or _is_at(domain, _PUBLIC)


def _is_at(address: str, patterns: str) -> bool:
    domain = address.rpartition("@")[2].lower()
    return any(fnmatchcase(domain, pattern) for pattern in patterns.split())


def url(user: str, host: str) -> str:
    """Build an account's URL. `host` may include a scheme and a port.

    Without a scheme, ports 143 and 1143 use STARTTLS, and all others use TLS.

    >>> url("kim@example.org", "mail.example.org:143")
    'imap://kim@example.org@mail.example.org:143'
    """
    scheme, _, server = host.rpartition("://")
    scheme = scheme or ("imap" if server.endswith((":143", ":1143")) else "imaps")
    return f"{scheme}://{quote(user, safe='@+')}@{server}"


class Keychain(NamedTuple):
    """A password manager's shell commands. `store` prompts by itself, so nbspam sees no secret."""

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
    """Return the commands of the installed password managers, or with `oauth` token managers."""
    quoted = shlex.quote(user)
    return [
        Keychain(keychain.fetch.format(user=quoted), keychain.store.format(user=quoted))
        for keychain in (_TOKEN_KEEPERS if oauth else _KEYCHAINS)
        if shutil.which(keychain.fetch.split()[0])
    ]
