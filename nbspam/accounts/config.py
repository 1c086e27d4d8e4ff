"""The settings file. Its keys are `sort`'s options, at the top or under `[accounts.NAME]`."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from nbspam.errors import NbspamError, UsageError, unreadable
from nbspam.mailboxes.urls import address_of, is_url
from nbspam.store import reading, writing
from nbspam.store.reading import xdg_folder

NAME = re.compile(r"\w[\w.@+-]*")
_MAX_BYTES = 1 << 20


class ConfigError(NbspamError):
    """The settings file is wrong, or cannot be trusted."""

    exit_code = 78


class _Kind(NamedTuple):
    wanted: str
    fits: Callable[[Any], bool]


def _is_text(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


_TEXT = _Kind("text in quotes", _is_text)
_PATH = _Kind("a path in quotes", _is_text)
_TEXTS = _Kind('a list, such as ["a", "b"]', lambda v: type(v) is list and all(map(_is_text, v)))
_SWITCH = _Kind("true or false, without quotes", lambda v: type(v) is bool)
_COUNT = _Kind("a whole number from 1 up, without quotes", lambda v: type(v) is int and v >= 1)
_HOURS = _Kind("a number of hours, without quotes", lambda v: type(v) in (int, float) and v >= 0)
_SHARE = _Kind(
    "a number from 0 to 1, without quotes", lambda v: type(v) in (int, float) and 0 <= v <= 1
)
KEYS = {
    **dict.fromkeys(["junk", "suspects", "password-command", "notify-command"], _TEXT),
    **dict.fromkeys(["model", "ca-file"], _PATH),
    **dict.fromkeys(["inbox", "ignore", "spam-folder", "trust"], _TEXTS),
    **dict.fromkeys(["learn-only", "dry-run", "oauth", "debug"], _SWITCH),
    **dict.fromkeys(["second-opinion", "digest", "move-read"], _SWITCH),
    **dict.fromkeys(["newest", "jobs"], _COUNT),
    **dict.fromkeys(["suspect-cutoff", "spam-cutoff"], _SHARE),
    "settle": _HOURS,
}
FOR_ONE_RUN = ("watch", "undo", "since", "json", "csv", "config")
_SECRET_KEY = re.compile(r"(?i)(.*[-_])?(pass|passwd|password|passphrase|pwd?|secret|token)")


class Account(NamedTuple):
    """A mailbox and its options, by their Python names. Without a name, it is not in the file."""

    name: str
    address: str
    options: Mapping[str, Any]

    @property
    def model(self) -> str:
        return reading.model_path(self.options.get("model"))

    @property
    def mailbox(self) -> str:
        """The mailbox's address as the journal has it, however the user wrote it."""
        return address_of(self.address)

    @property
    def lacks_password_command(self) -> bool:
        """Whether it needs a password, which must then be typed or be in the environment."""
        return is_url(self.address) and not self.options.get("password_command")

    def overridden(self, options: Mapping[str, Any]) -> "Account":
        """The account, with options that outrank its own."""
        return self._replace(options={**self.options, **options})


class Config(NamedTuple):
    """What the file says. Each account's options include the shared ones."""

    path: str
    shared: Mapping[str, Any]
    accounts: dict[str, Account]

    def account(self, name: str) -> Account:
        """The account of this name, which must be in the file."""
        if name not in self.accounts:
            known = f"it has {', '.join(self.accounts)}" if self.accounts else "run nbspam setup"
            raise UsageError(f"there is no account {name} in {self.path}", known)
        return self.accounts[name]

    @property
    def models(self) -> list[str]:
        """The path of each model that an account uses, or else of the one that a new one would."""
        used = dict.fromkeys(account.model for account in self.accounts.values())
        return list(used) or [reading.model_path(self.shared.get("model"))]

    def with_model(self, model: str | None) -> "Config":
        """The settings, with the model that `-m` names, if any, in place of their own."""
        given = {"model": model} if model else {}
        accounts = {name: each.overridden(given) for name, each in self.accounts.items()}
        return Config(self.path, {**self.shared, **given}, accounts)


def default_path() -> str:
    """Where the file is, unless `--config` says otherwise."""
    return os.path.join(xdg_folder("XDG_CONFIG_HOME", "~/.config"), "nbspam", "config.toml")


def load(named: str | None, may_be_new: bool = False) -> Config:
    """Read and check the file. If the default one is missing, there are no accounts."""
    path = os.path.abspath(os.path.expanduser(named or default_path()))
    return _parse(_read(path, may_be_new or not named), path)


def save(path: str, name: str, values: Mapping[str, Any]) -> None:
    """Add an account, or change these of its keys. All else stays as the user wrote it."""
    import tomlkit

    def change(text: str) -> str:
        document: Any = tomlkit.parse(text)
        accounts = document.get("accounts", {})
        if name in accounts or isinstance(accounts, tomlkit.items.InlineTable):
            accounts.setdefault(name, {})
            accounts[name].update(values)
            return tomlkit.dumps(document)
        # At the very end, where it parts no comment from what that is about.
        return f"{text.rstrip()}\n\n{tomlkit.dumps({'accounts': {name: dict(values)}})}".lstrip()

    _edit(path, change)


def remove(path: str, name: str) -> None:
    """Take an account out. Its lines of comment stay, since they may be about what follows it."""
    from difflib import ndiff

    import tomlkit

    def change(text: str) -> str:
        document: Any = tomlkit.parse(text)
        del document["accounts"][name]
        before, after = (each.splitlines(keepends=True) for each in (text, document.as_string()))
        return "".join(
            line[2:]
            for line in ndiff(before, after)
            if line[0] in " +" or (line[0] == "-" and line[2:].lstrip().startswith("#"))
        )

    _edit(path, change)


def _edit(path: str, change: Callable[[str], str]) -> None:
    with writing.locked(path) as draft:
        text = change(_read(path, may_be_new=True))
        _parse(text, path)  # never save what could not be read back
        draft.save(text.encode())


def _read(path: str, may_be_new: bool) -> str:
    try:
        with open(path, "rb") as file:
            _check_private(path, os.fstat(file.fileno()))
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        if may_be_new and isinstance(error, FileNotFoundError):
            return ""
        raise unreadable(path, error) from error
    if len(data) > _MAX_BYTES:
        raise ConfigError(f"{path} is over 1 MB, so it is no settings file", "check --config")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not in UTF-8", "save it again as that") from None


def _check_private(path: str, file: os.stat_result) -> None:
    danger = f"{path} names commands to run, and"
    folder = os.path.dirname(os.path.realpath(path))
    if file.st_uid not in (os.geteuid(), 0):
        raise ConfigError(f"{danger} belongs to another user", "use a copy of your own")
    if file.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and stat.S_ISREG(file.st_mode):
        raise ConfigError(f"{danger} others can write it", "run chmod go-w on it")
    if os.stat(folder).st_mode & (stat.S_IWOTH | stat.S_ISVTX) == stat.S_IWOTH:
        raise ConfigError(f"{danger} others can write its folder", f"run chmod o-w on {folder}")


def _parse(text: str, path: str) -> Config:
    """Check the file's text. No complaint repeats a value, which might be a password."""
    import tomllib

    try:
        top = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{path} is not valid TOML: {error}", 'write a line as key = "text"'
        ) from None
    tables = top.pop("accounts", {})
    folder = os.path.dirname(path)
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise ConfigError(f"{path}: an account has no name", "start each with [accounts.NAME]")
    if "address" in top:
        raise ConfigError(f"{path}: address belongs to one account", "put it under [accounts.NAME]")
    shared = _options(top, path, folder, "accounts")
    accounts: dict[str, Account] = {}
    for name, table in tables.items():
        account = _account(name, table, f"{path}, in [accounts.{name}]", folder, shared)
        for other in accounts.values():
            if (other.mailbox, other.model) == (account.mailbox, account.model):
                raise ConfigError(f"{path}: {other.name} and {name} are one mailbox", "keep one")
        accounts[name] = account
    return Config(path, shared, accounts)


def _account(
    name: str, table: dict[str, Any], where: str, folder: str, shared: Mapping[str, Any]
) -> Account:
    if not NAME.fullmatch(name):
        raise ConfigError(f"{where}: the name must be one word, such as home")
    address = table.pop("address", None)
    options = _options(table, where, folder, "address")
    if not (address and _is_text(address)):
        raise ConfigError(f'{where}: give an address, as "imaps://USER@HOST" or "~/Maildir"')
    if not is_url(address):
        address = os.path.join(folder, os.path.expanduser(address))
    try:
        address_of(address)
    except UsageError as error:
        raise ConfigError(f"{where}: {error}") from None
    return Account(name, address, {**shared, **options})


def _options(table: Mapping[str, Any], where: str, folder: str, other_key: str) -> dict[str, Any]:
    options = {}
    for key, value in table.items():
        if key not in KEYS:
            raise ConfigError(f"{where}: {_why_unknown(key, value, [*KEYS, other_key])}")
        if key == "inbox" and isinstance(value, str):  # most people have one
            value = [value] if value else []
        if not KEYS[key].fits(value):
            raise ConfigError(f"{where}: {key} must be {KEYS[key].wanted}")
        if KEYS[key] is _PATH and value:
            value = os.path.join(folder, os.path.expanduser(value))
        options[key.replace("-", "_")] = value
    return options


def _why_unknown(key: str, value: object, keys: Iterable[str]) -> str:
    from difflib import get_close_matches

    if _SECRET_KEY.fullmatch(key):
        return f"{key} is refused, since no password belongs in this file; use password-command"
    if key in FOR_ONE_RUN:
        return f"{key} is about one run; give --{key} on the command line"
    for close in get_close_matches(key.lower().replace("_", "-"), keys, n=1):
        return f"there is no key {key}; did you mean {close}?"
    if isinstance(value, dict):
        return f"there is no table {key}; start an account with [accounts.NAME], in one word"
    return f"there is no key {key}; the keys are {', '.join(sorted(keys))}"
