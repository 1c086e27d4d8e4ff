"""Parse allow and block rules, and find the one that applies to a message.

A rule's pattern is an address, `@example.org` for a domain and its subdomains, or `list:NAME` for
the mailing list with that List-Id or posting address. The argument `rules` maps each pattern to
`ALLOW` or `BLOCK`.
"""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from nbspam.bayes.counts import Counts
from nbspam.errors import UsageError
from nbspam.labels import HAM, SPAM
from nbspam.mail import authentication, domains
from nbspam.mail.addresses import sender_of
from nbspam.mail.headers import Fields, first
from nbspam.model.own_servers import OwnServers

# A run of sort that finds no new mail needs this module, and starts faster without `scoring`.
if TYPE_CHECKING:
    from nbspam.model.scoring import Result

ALLOW, BLOCK = "allow", "block"
LIST = "list:"

_LIST_FIELDS = (b"list-id", b"list-post", b"x-mailing-list", b"mailing-list")
_MAX_FIELD_BYTES = 1000
# Beyond `\w`, a label may have the combining marks with which Hindi or Thai write their vowels.
_LABEL = r"[\w\u0300-\u036f\u0900-\u0eff-]+"
_NAME = rf"{_LABEL}(?:\.{_LABEL})*"
_MAILBOX = r"""[^\s<>(),;:"@*]+"""
_PATTERN = rf"(?:{_MAILBOX})?@{_NAME}|{LIST}{_MAILBOX}(?:@{_NAME})?"
_NO_SERVERS = OwnServers()


def find(rules: Mapping[str, str], fields: Fields, servers: OwnServers = _NO_SERVERS) -> str | None:
    """Return the pattern of the most specific rule that applies to a message, or None.

    An allow rule does not apply to mail that fails authentication, except that a list's rule does
    if the list itself passed. An allowed address does not apply where a mailing list puts it in
    From for all its posters. `servers` says which of the authentication results can be believed.
    """
    for pattern in _matching_rules(rules, fields):
        if rules[pattern] == BLOCK or _may_allow(pattern, fields, servers):
            return pattern
    return None


def _may_allow(pattern: str, fields: Fields, servers: OwnServers) -> bool:
    report = authentication.read(fields)
    if servers.has_failed(report):
        # A list that keeps its posters' From makes their DMARC fail, but sends under its own name.
        return pattern.startswith(LIST) and authentication.passed_for(
            servers.checks_in(report), pattern.removeprefix(LIST)
        )
    is_address = not pattern.startswith(("@", LIST))
    return not (is_address and is_from_whole_list(fields))


def _matching_rules(rules: Mapping[str, str], fields: Fields) -> Iterator[str]:
    """Yield the patterns in `rules` that match a message, with the most specific first."""
    patterns = list(_matching_patterns(fields))
    if any(domains.is_international(pattern) for pattern in patterns):
        patterns = as_spelled_in(rules, patterns)
    return (pattern for pattern in patterns if pattern in rules)


def as_spelled_in(rules: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """Respell each pattern that is in `rules` under the other spelling of its domain.

    If `rules` has both spellings, the later one is used.

    >>> as_spelled_in(["@bücher.example"], ["@xn--bcher-kva.example", "@example.org"])
    ['@bücher.example', '@example.org']
    """
    spellings = {_in_unicode(rule): rule for rule in rules if domains.is_international(rule)}
    return [spellings.get(_in_unicode(pattern), pattern) for pattern in patterns]


def _in_unicode(pattern: str) -> str:
    before, separator, domain = pattern.rpartition("@" if "@" in pattern else ":")
    return before + separator + domains.in_unicode(domain)


def applied(rules: Mapping[str, str], fields: Fields, result: "Result", counts: Counts) -> "Result":
    """Return `result` with the verdict of the rule that applies, if any. The score is unchanged.

    An allowed message gets the likeliest label other than spam. `counts` are the model's, from
    which the user's own servers are found.
    """
    if not any(_matching_rules(rules, fields)):
        return result
    # Knowing the servers can only clear a message of a failure, so other mail is spared the search.
    has_failed = _NO_SERVERS.has_failed(authentication.read(fields))
    pattern = find(rules, fields, OwnServers.of(counts) if has_failed else _NO_SERVERS)
    if not pattern:
        return result
    if rules[pattern] == BLOCK:
        verdict = SPAM
    else:
        wanted = {label: p or 0 for label, p in result.posteriors.items() if label != SPAM}
        verdict = max(wanted, key=lambda label: wanted[label], default=HAM)
    return result._replace(verdict=verdict, entry=f"{rules[pattern]} {pattern}")


def is_from_whole_list(fields: Fields) -> bool:
    """Return whether From holds a mailing list's address, which all of its posters share."""
    names = dict(_list_names(fields))
    # A newsletter's List-Id often matches its From. Its List-Post then says that nobody may post.
    if b"list-post" in names:
        names.pop(b"list-id", None)
    sender = sender_of(fields)
    if sender in names.values() or sender.replace("@", ".") in names.values():
        return True
    return bool(names) and b" via " in first(fields, b"from")


def _bracketed(text: str) -> str:
    """Return the text in the last angle brackets, or all of it, without `mailto:` or a query."""
    inside = text.rpartition("<")[2].partition(">")[0].strip()
    return inside.removeprefix("mailto:").partition("?")[0]


def _list_names(fields: Fields) -> Iterator[tuple[bytes, str]]:
    """Yield the name of each list field that a message has, and the list that it names."""
    for name in _LIST_FIELDS:
        if value := first(fields, name)[:_MAX_FIELD_BYTES].decode(errors="replace").lower():
            # ezmlm writes "list NAME@HOST; contact ..."
            yield name, _bracketed(value).partition(";")[0].removeprefix("list ")


def _matching_patterns(fields: Fields) -> Iterator[str]:
    """Yield every pattern that matches a message, with the most specific first."""
    yield (sender := sender_of(fields))
    yield from (LIST + text for _, text in _list_names(fields))
    labels = sender[-_MAX_FIELD_BYTES:].rpartition("@")[2].split(".")
    for start in range(len(labels)):
        yield "@" + ".".join(labels[start:])


def parse(typed: str) -> str:
    """Return the pattern for what the user typed or pasted from a header.

    Raises `UsageError` if the text is not a pattern, or is ambiguous.

    >>> parse("Kim <Kim@Example.org>"), parse("example.org"), parse("List-Id: <cats.example.org>")
    ('kim@example.org', '@example.org', 'list:cats.example.org')
    """
    text = _bracketed(typed.lower())
    if typed.lower().startswith((LIST, "list-id:", "list-post:")):
        text = LIST + text.removeprefix(LIST).removeprefix("list-id:").strip()
    elif text.startswith("*@"):
        text = text[1:]
    elif "." in text and re.fullmatch(_NAME, text):
        # A List-Id is a name and then a domain, so it looks just like a host below that domain.
        if domains.registrable(text) != domains.in_unicode(text):
            raise UsageError(
                f"{text} could be a domain or a mailing list", f"write @{text} or {LIST}{text}"
            )
        text = "@" + text
    if not (text.isprintable() and re.fullmatch(_PATTERN, text)):
        raise UsageError(
            f"cannot tell what {typed!r} is",
            "give one address, a domain as @example.org, "
            "or a mailing list as list:NAME, with its List-Id or its address",
        )
    return text


def stamp(rules: Mapping[str, str]) -> str:
    """Return a checksum that changes whenever the rules do, or "" if there are no rules."""
    return f"{zlib.crc32(repr(sorted(rules.items())).encode()):08x}" if rules else ""
