"""Decide whether an input is a table, by its name or by its first bytes."""

import re

from nbspam.sources.tables import names

_COMPRESSION_SUFFIX = r"(?:\.(?:gz|bz2|xz|zst|lz4))?$"
# `.json` is not among these, because mail programs also keep their settings in such files.
_TABLE_NAME = re.compile(r"(?i)\.(?:csv|tsv|tab|jsonl|ndjson|parquet|xlsx)" + _COMPRESSION_SUFFIX)
_JSON_NAME = re.compile(r"(?i)\.(?:jsonl?|ndjson)" + _COMPRESSION_SUFFIX)
_TSV_NAME = re.compile(r"(?i)\.tsv" + _COMPRESSION_SUFFIX)

_PARQUET = b"PAR1\x15"
_XLSX = re.compile(rb"(?s)PK\x03\x04.{,8000}?xl/(?:w|_rels/)")
_TEXT_TABLE_START = re.compile(
    rb"""(?:\xef\xbb\xbf)?(?:
        (?:"?(?:ham|spam|label|[01])"?\t.*\n){2}       # two rows that start with a label
      | (?:"?(?:ham|spam)"?[,;]\S.*\n){2}
      | (?:(?>(?:"(?:[^"]|""|)*+"[\t,;])+)"(?:[^"]|""|)*+"\r?\n){2}  # two rows of quoted cells
      | (?:"[\w. ]+"[ \t,;])+"[\w. ]+"\r?\n            # a quoted header, as R writes it
      | (?:"\w+"\ )?"(?:ham|spam)"\ " | "1"[ \t]["\d]  # R's first row, without a header
      | \s*\[\s*\{\s*"                                 # a JSON array of objects
      | \s*\{"[^\n]{8000}                              # a long line of JSON
      | \s*\{\s*"(?s:.*?)\}\s*[\r\n]\{\s*"             # one JSON object after another
    )""",
    re.IGNORECASE | re.VERBOSE,
)
# A header of short names, and two more lines. The first of those has the same separator.
_HEADER_AND_ROWS = re.compile(
    r'(?P<header>[\w" .-]{0,40}(?P<separator>[\t;,|])(?:[\w" .-]{0,40}(?P=separator)|){0,100}+'
    r'[\w" .-]{0,40})[\r\n]+(?=[^\r\n]*?(?P=separator))[^\r\n]*+[\r\n]+\S'
)


def has_table_name(path: str) -> bool:
    """Return whether a file's name ends like a table's, perhaps with a suffix for compression."""
    return _TABLE_NAME.search(path) is not None


def has_json_name(path: str) -> bool:
    """Return whether a file is named as JSON or JSON Lines."""
    return _JSON_NAME.search(path) is not None


def has_tsv_name(path: str) -> bool:
    """Return whether a file is named as tab-separated values."""
    return _TSV_NAME.search(path) is not None


def is_parquet(start: bytes) -> bool:
    """Return whether a file that begins with these bytes is in the Parquet format."""
    return start.startswith(_PARQUET)


def is_xlsx(start: bytes) -> bool:
    """Return whether a file that begins with these bytes is an Excel workbook."""
    return _XLSX.match(start) is not None


def looks_like_table(start: bytes) -> bool:
    r"""Return whether an input's first bytes show that it is a table, and not one message.

    >>> looks_like_table(b"name,comment\nBob,hello\nKim,see you\n")
    True
    >>> looks_like_table(b"Hello, Kim\nSee you at noon, or later\nBob\n")
    False
    """
    if is_parquet(start) or is_xlsx(start) or _TEXT_TABLE_START.match(start):
        return True
    match = _HEADER_AND_ROWS.match(start.decode("utf-8-sig", "replace"))
    if not match:
        return False
    header = match["header"].split(match["separator"])
    if any(names.key(name) in names.TEXT for name in header):
        return True
    return all(name.isidentifier() for name in header)
