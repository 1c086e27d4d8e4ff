"""Convert the rows of an older file of one user's corrections to today's."""

import re
from binascii import a2b_base64
from typing import Any
from zlib import crc32

from nbspam.store.migrations.models import HALF_VOTES, PASSED, UNCHECKED, correction_of_format_3


def migrate_rows(version: int, rows: list[Any]) -> list[Any]:
    """Today's rows: a correction and its message's features."""
    if version == 4:
        return rows
    if version == 1:
        return [[_correction_of_layer_1(row), row["features"]] for row in rows]
    return [[correction_of_format_3(row), features] for row, _tokenizer, features in rows]


def _correction_of_layer_1(row: dict[str, Any]) -> list[Any]:
    from nbspam.store.records import unpack

    is_spam, features = row["label"] == "spam", unpack(a2b_base64(row["features"]))
    by_sender = re.split(rb" (?:received|auth):", features.headers)[0]
    fingerprint = sum(set(map(crc32, features.body.split() + by_sender.split())))
    # It kept no authentication. These values let it go on speaking for all but failed mail.
    origin = [row["origin"][name] for name in ("address", "name", "list")]
    origin.append(PASSED if is_spam else UNCHECKED)
    sample = row["sample"] if len(a2b_base64(row["sample"])) >= 8 * 4 else ""  # 8 hashes, or none
    taught = row["identity"], is_spam, row["site_log_odds"]
    return [*taught, fingerprint, row["words"], origin, sample, *HALF_VOTES]
