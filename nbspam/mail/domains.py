"""Compare domain names: international names in either spelling, and names that share an owner."""

import unicodedata
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_PUNYCODE_PREFIX = "xn--"
_MAX_LABEL_LENGTH = 63


def is_international(name: str) -> bool:
    """Return whether a lower-case domain or address may have more than one spelling."""
    return not name.isascii() or _PUNYCODE_PREFIX in name


def in_unicode(domain: str) -> str:
    """Return a lower-case domain with its punycode labels decoded, in Unicode's NFC form.

    >>> in_unicode("mail.xn--bcher-kva.example")
    'mail.bücher.example'
    """
    if not is_international(domain):
        return domain
    labels = [_decoded_label(label) for label in domain.split(".")]
    return unicodedata.normalize("NFC", ".".join(labels).lower())


def _decoded_label(label: str) -> str:
    if not label.startswith(_PUNYCODE_PREFIX) or len(label) > _MAX_LABEL_LENGTH:
        return label
    try:
        decoded = label.removeprefix(_PUNYCODE_PREFIX).encode("ascii").decode("punycode")
    except UnicodeError:
        return label
    # Only a label's one true encoding counts. Otherwise "xn--bank-" would pass for "bank", as would
    # the encoding of a spelling with the Kelvin sign, which becomes "k" in lower case.
    is_canonical = decoded == unicodedata.normalize("NFC", decoded.lower())
    return decoded if is_canonical and not decoded.isascii() else label


def registrable(domain: str) -> str:
    """Return the part of a lower-case domain that its owner registered, in Unicode.

    The Public Suffix List decides. A domain that is itself a public suffix is returned whole.

    >>> registrable("mail.smith.me.uk")
    'smith.me.uk'
    """
    domain = in_unicode(domain)
    return _suffixes_under(domain.rpartition(".")[2]).privatesuffix(domain) or domain


def have_same_owner(first: str, second: str) -> bool:
    """Return whether two lower-case domains have the same registrable domain.

    This is DMARC's relaxed alignment (RFC 7489). An empty domain matches nothing.

    >>> have_same_owner("news.example.org", "example.org")
    True
    >>> have_same_owner("jones.me.uk", "smith.me.uk")
    False
    """
    first, second = in_unicode(first.strip(".")), in_unicode(second.strip("."))
    # These two tests settle most cases without loading the Public Suffix List.
    if not first or first.split(".")[-2:] != second.split(".")[-2:]:
        return False
    return first == second or registrable(first) == registrable(second)


@lru_cache(maxsize=64)
def _suffixes_under(top_level_domain: str) -> "PublicSuffixList":
    """Load the rules for one top-level domain. Parsing them all would slow a cold start."""
    from publicsuffixlist import PSLFILE, PublicSuffixList

    with open(PSLFILE, encoding="utf-8") as file:
        rules = [line for line in file.read().split("\n") if line.endswith(top_level_domain)]
    return PublicSuffixList(rules, accept_encoded_idn=False)
