"""Decide whose authentication results to believe, from the mail that a model has learned.

Where the user's server writes no Authentication-Results field, the topmost one is the sender's own.
The user's server can be told apart because it writes on all the mail that it receives. Its name is
a token, so a model's counts show how much of the learned mail each server passed.
"""

from collections.abc import Mapping
from typing import NamedTuple

from nbspam.bayes.counts import Counts
from nbspam.labels import SPAM
from nbspam.mail import authentication
from nbspam.mail.authentication import (
    FAILED,
    PASSED,
    SERVER_PREFIX,
    SEVERAL_FIELDS_PREFIX,
    UNCHECKED,
    Check,
    Report,
)
from nbspam.mail.headers import Fields

# A server is the user's own if it passed this many wanted messages, and also this share of either
# the wanted mail or the spam. The spam is recent, so it shows today's server even if most of the
# wanted mail is an old archive. The share is low because one model may serve several accounts.
MIN_WANTED_MESSAGES = 5
MIN_SHARE = 0.1


class OwnServers(NamedTuple):
    """The servers that receive the user's mail. With no arguments, none is known.

    >>> fields = {b"authentication-results": [b"mx.example.net; dmarc=pass"]}
    >>> OwnServers(names=frozenset([b"example.net"])).authentication_of(fields) == PASSED
    True
    >>> OwnServers().authentication_of(fields) == UNCHECKED
    True
    """

    names: frozenset[bytes] = frozenset()  # Their registered domains.
    with_several_fields: frozenset[bytes] = frozenset()  # Those that write more than one field.
    # Whether the learned mail has results but not their server's name, as at Outlook.com. The
    # topmost field is then believed under any name.
    is_name_unknown: bool = False

    @classmethod
    def of(cls, counts: Counts) -> "OwnServers":
        """Find the user's servers in a model's counts."""
        servers = _counts_by_suffix(counts, SERVER_PREFIX)
        several = _counts_by_suffix(counts, SEVERAL_FIELDS_PREFIX)
        # SPF is left out here, because its token can also come from a Received-SPF field.
        passes = counts.in_rows(counts.rows([b"auth:dkim=pass", b"auth:dmarc=pass"]))
        unnamed = {
            label: max(passes[label], default=0) - sum(named[label] for named in servers.values())
            for label in counts.columns
        }
        return cls(
            names=frozenset(name for name in servers if _is_common(servers[name], counts)),
            with_several_fields=frozenset(
                name for name in several if _is_common(several[name], counts)
            ),
            is_name_unknown=_is_common(unnamed, counts),
        )

    def authentication_of(self, fields: Fields) -> int:
        """Return FAILED, UNCHECKED or PASSED. Only one of these servers can pass a message."""
        report = authentication.read(fields)
        if self.has_failed(report):
            return FAILED
        is_own = report.server in self.names or self.is_name_unknown
        if is_own and authentication.result_of(self.checks_in(report), fields) == PASSED:
            return PASSED
        return UNCHECKED

    def has_failed(self, report: Report) -> bool:
        """Return whether a message failed. Any server is believed, as no forger gains by this."""
        # Both readings are tried, so that a forged pass in a lower field cannot undo a failure.
        readings = (report.checks, self.checks_in(report))
        return any(authentication.has_failed(checks) for checks in readings)

    def checks_in(self, report: Report) -> list[Check]:
        """Return a report's results, without lower fields that its server does not usually write.

        Under a server that writes one field, a second field with the same name is the sender's.
        """
        return report.checks if report.server in self.with_several_fields else report.topmost


def _counts_by_suffix(counts: Counts, prefix: bytes) -> dict[bytes, dict[str, int]]:
    """Return each label's count of every token with this prefix, by the rest of the token."""
    return {
        token.removeprefix(prefix): {
            label: column.holding[row] for label, column in counts.columns.items()
        }
        for token, row in counts.vocabulary.starting_with(prefix).items()
    }


def _is_common(passed: Mapping[str, int], counts: Counts) -> bool:
    """Return whether a server that passed so many messages of each label is the user's own."""
    messages = counts.messages
    wanted_labels = [label for label in messages if label != SPAM]
    wanted_passed = sum(passed[label] for label in wanted_labels)
    if wanted_passed < MIN_WANTED_MESSAGES:
        return False
    wanted_share = wanted_passed / max(sum(messages[label] for label in wanted_labels), 1)
    spam_share = passed.get(SPAM, 0) / max(messages.get(SPAM, 0), 1)
    return max(wanted_share, spam_share) >= MIN_SHARE
