"""The settings file. Its keys are `sort`'s options, at the top or under `[accounts.NAME]`.

The TOML libraries and difflib are imported where they are used, to speed up a cold start.
"""

import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from nbspam.errors import NbspamError, UsageError, unreadable
from nbspam.mailboxes.urls import address_of, is_url, parse_url
from nbspam.store import reading, writing
from nbspam.store.reading import xdg_folder

NAME = re.compile(r"\w[\w.@+-]*")
_MAX_BYTES = 1 << 20


class ConfigError(NbspamError):
    """The settings file is wrong, or cannot be trusted."""

    exit_code = 78


class _Kind(NamedTuple):
    """A kind of value that a key can have."""

    description: str
    accepts: Callable[[Any], bool]


def _is_text(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


def _is_list_of_text(value: object) -> bool:
    return isinstance(value, list) and all(_is_text(item) for item in value)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


_TEXT = _Kind("text in quotes", _is_text)
_PATH = _Kind("a path in quotes", _is_text)
_TEXTS = _Kind('a list, such as ["a", "b"]', _is_list_of_text)
_SWITCH = _Kind("true or false, without quotes", lambda value: isinstance(value, bool))
_COUNT = _Kind(
    "a whole number from 1 up, without quotes", lambda value: type(value) is int and value >= 1
)
_HOURS = _Kind("a number of hours, without quotes", lambda value: _is_number(value) and value >= 0)
_DAYS = _HOURS._replace(description="a number of days, without quotes")
_SHARE = _Kind(
    "a number from 0 to 1, without quotes", lambda value: _is_number(value) and 0 <= value <= 1
)
KEYS = {
    **dict.fromkeys(["junk", "suspects", "password-command", "notify-command"], _TEXT),
    **dict.fromkeys(["model", "ca-file"], _PATH),
    **dict.fromkeys(["inbox", "ignore", "spam-folder", "trust"], _TEXTS),
    **dict.fromkeys(["learn-only", "dry-run", "oauth", "debug"], _SWITCH),
    **dict.fromkeys(["second-opinion", "digest", "drain", "move-read"], _SWITCH),
    **dict.fromkeys(["newest", "jobs"], _COUNT),
    **dict.fromkeys(["suspect-cutoff", "spam-cutoff"], _SHARE),
    "settle": _HOURS,
    "digest-days": _DAYS,
}
FOR_ONE_RUN = ("watch", "undo", "since", "sweep", "json", "csv", "config")
_SECRET_KEY = re.compile(r"(?i)(.*[-_])?(pass|passwd|password|passphrase|pwd?|secret|token)")


class Account(NamedTuple):
    """A mailbox and its options, whose names have underscores in place of hyphens.

    `name` is empty for a mailbox that was given on the command line and is not in the file.
    """

    name: str
    address: str
    options: Mapping[str, Any]

    @property
    def model(self) -> str:
        """The path of the account's model."""
        return reading.model_path(self.options.get("model"))

    @property
    def mailbox(self) -> str:
        """The mailbox's address as the journal has it, however the user wrote it."""
        return address_of(self.address)

    @property
    def login(self) -> str:
        """The user name on the IMAP server, or "" for a Maildir."""
        return parse_url(self.address).user if is_url(self.address) else ""

    @property
    def lacks_password_command(self) -> bool:
        """Whether it needs a password, which must then be typed or be in the environment."""
        return is_url(self.address) and not self.options.get("password_command")

    def overridden(self, options: Mapping[str, Any]) -> "Account":
        """Return a copy of the account in which `options` override its own."""
        return self._replace(options={**self.options, **options})


class Config(NamedTuple):
    """The contents of the settings file. Each account's options include the shared ones."""

    path: str
    shared: Mapping[str, Any]
    accounts: dict[str, Account]

    def account(self, name: str) -> Account:
        """Return the account with this name. Raises `UsageError` if there is none."""
        if name not in self.accounts:
            known = f"it has {', '.join(self.accounts)}" if self.accounts else "run nbspam setup"
            raise UsageError(f"there is no account {name} in {self.path}", known)
        return self.accounts[name]

    @property
    def models(self) -> list[str]:
        """The paths of the accounts' models, or the default model's path if there is no account."""
        used = dict.fromkeys(account.model for account in self.accounts.values())
        return list(used) or [reading.model_path(self.shared.get("model"))]

    def with_model(self, model: str | None) -> "Config":
        """Return a copy in which every account uses `model`, unless that is None."""
        given = {"model": model} if model else {}
        accounts = {name: account.overridden(given) for name, account in self.accounts.items()}
        return Config(self.path, {**self.shared, **given}, accounts)


def default_path() -> str:
    """Return the file's path, for use unless `--config` says otherwise."""
    return os.path.join(xdg_folder("XDG_CONFIG_HOME", "~/.config"), "nbspam", "config.toml")


def load(named: str | None, may_be_new: bool = False) -> Config:
    """Read and check the file at `named`, or else the default one.

    A missing file has no accounts if it is the default one or `may_be_new`, and is otherwise an
    error. Raises `ConfigError` if the file is wrong or other users could have written it.
    """
    path = os.path.abspath(os.path.expanduser(named or default_path()))
    return _parse(_read(path, may_be_new or not named), path)


def save(path: str, name: str, values: Mapping[str, Any]) -> None:
    """Add an account or update its `values`. The rest of the file stays as the user wrote it."""
    import tomlkit

    def change(text: str) -> str:
        document: Any = tomlkit.parse(text)
        accounts = document.get("accounts", {})
        if name in accounts or isinstance(accounts, tomlkit.items.InlineTable):
            accounts.setdefault(name, {})
            accounts[name].update(values)
            return tomlkit.dumps(document)
        # Append the account, so that it cannot come between a comment and its subject.
        return f"{text.rstrip()}\n\n{tomlkit.dumps({'accounts': {name: dict(values)}})}".lstrip()

    _edit(path, change)


def remove(path: str, name: str) -> None:
    """Remove an account. Its comment lines stay, since they may be about what follows it."""
    from difflib import ndiff

    import tomlkit

    def change(text: str) -> str:
        document: Any = tomlkit.parse(text)
        del document["accounts"][name]
        before = text.splitlines(keepends=True)
        after = document.as_string().splitlines(keepends=True)
        kept = []
        for difference in ndiff(before, after):
            sign, line = difference[0], difference[2:]
            if sign in " +" or (sign == "-" and line.lstrip().startswith("#")):
                kept.append(line)
        return "".join(kept)

    _edit(path, change)


def _edit(path: str, change: Callable[[str], str]) -> None:
    with writing.locked(path) as draft:
        text = change(_read(path, may_be_new=True))
        _parse(text, path)  # Never save a file that could not be read back.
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
        raise ConfigError(f"{path} is over 1 MB, too large for a settings file", "check --config")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not in UTF-8", "save it again as UTF-8") from None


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
    """Parse and check the file's text. No error quotes a value, which might be a password."""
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
        if key == "inbox" and isinstance(value, str):  # Most people have only one inbox.
            value = [value] if value else []
        if not KEYS[key].accepts(value):
            raise ConfigError(f"{where}: {key} must be {KEYS[key].description}")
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
    if close := get_close_matches(key.lower().replace("_", "-"), keys, n=1):
        return f"there is no key {key}; did you mean {close[0]}?"
    if isinstance(value, dict):
        return f"there is no table {key}; start an account with [accounts.NAME], in one word"
    return f"there is no key {key}; the keys are {', '.join(sorted(keys))}"
