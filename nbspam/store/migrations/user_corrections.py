"""Convert an older file of one user's corrections to the current format."""

import re
from binascii import a2b_base64
from typing import Any
from zlib import crc32

from nbspam.store.migrations.models import HALF_VOTES, PASSED, UNCHECKED, correction_of_format_3
from nbspam.store.records import unpack

_LEAST_SAMPLE_BYTES = 8 * 4  # a sample now has at least 8 hashes, or none


def migrate_rows(version: int, rows: list[Any]) -> list[Any]:
    """Return the rows in the current format, each a correction and its message's features."""
    if version == 4:
        return rows
    if version == 1:
        return [[_correction_of_format_1(row), row["features"]] for row in rows]
    return [[correction_of_format_3(row), features] for row, _tokenizer, features in rows]


def _correction_of_format_1(row: dict[str, Any]) -> list[Any]:
    is_spam, features = row["label"] == "spam", unpack(a2b_base64(row["features"]))
    by_sender = re.split(rb" (?:received|auth):", features.headers)[0]
    fingerprint = sum(set(map(crc32, features.body.split() + by_sender.split())))
    # Format 1 did not keep the result of authentication. With these values a correction goes on
    # applying to all the mail that it applied to, except mail that fails authentication.
    origin = [row["origin"][name] for name in ("address", "name", "list")]
    origin.append(PASSED if is_spam else UNCHECKED)
    sample = row["sample"] if len(a2b_base64(row["sample"])) >= _LEAST_SAMPLE_BYTES else ""
    key, log_odds, words = row["identity"], row["site_log_odds"], row["words"]
    return [key, is_spam, log_odds, fingerprint, words, origin, sample, *HALF_VOTES]
