"""Read the email addresses in an address book that was exported as vCard or CSV."""

import binascii
import csv
import io
import re
from typing import NamedTuple

import webencodings

from nbspam.errors import BadDataError, unreadable

MAX_FILE_BYTES = 256 << 20  # A vCard export may hold a photo of every contact.
_SEPARATORS = ",;\t|"
_MAX_CELL_CHARACTERS = 2000  # A longer cell is a note or a photo, and not an address.
_REMEDY = "export your contacts as vCard (.vcf) or CSV"

_ADDRESS = re.compile(r"""[^\s<>(),;:"@*\ufffd]+@[\w-]+(?:\.[\w-]+)+""")
# Google joins several addresses in one cell with " ::: ".
_BETWEEN_ADDRESSES = re.compile(r"[\s,;:]+")
# A name may come first, as in "Kim <kim@example.org>" or Outlook's "Kim (kim@example.org)".
_IN_BRACKETS = re.compile(r"[<(]([^<>()@]*@[^<>()]*)[>)]")

_VCARD_START = re.compile(r"(?im)^[ \t\ufeff]*BEGIN:VCARD")
_VCARD_FOLD = re.compile(r"\n[ \t]")
# The property may have a group, as in "item1.EMAIL", and parameters, which may quote a colon.
_VCARD_EMAIL = re.compile(
    r"""(?im)^(?:[\w-]+\.)?EMAIL((?:;[^":\n]*(?:"[^"\n]*"[^":\n]*)*)?):((?:.*=\n)*.*)"""
)


class Contacts(NamedTuple):
    """The contents of an address book."""

    addresses: list[str]  # In lower case, without repeats.
    invalid: list[str]  # The values that stand where an address should, but are not one.


def read(path: str) -> Contacts:
    """Return the addresses in a vCard or CSV file. Its content, not its name, tells the format.

    Raises `MissingInputError` if the file cannot be read, and `BadDataError` if it has no address.
    """
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise unreadable(path, error) from error
    if len(data) > MAX_FILE_BYTES:
        raise BadDataError(
            f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB, which is the limit",
            "export your contacts as CSV, which has no photos",
        )
    # Only the addresses matter, so names in another charset do no harm.
    text = webencodings.decode(data, "utf-8")[0].replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise BadDataError(f"{path} is not a text file", _REMEDY)

    addresses, invalid = [], []
    for value in _vcard_values(text) if _VCARD_START.search(text) else _table_values(text):
        if in_value := _addresses_in(value):
            addresses += in_value
        elif value.strip():
            invalid.append(value.strip())
    if not addresses:
        raise BadDataError(f"found no email address in {path}", _REMEDY)
    return Contacts(list(dict.fromkeys(addresses)), invalid)


def _addresses_in(value: str) -> list[str]:
    """Return the addresses that make up a value, or nothing if it has any other text.

    >>> _addresses_in("Kim <Kim@example.org>"), _addresses_in("ask kim@example.org")
    (['kim@example.org'], [])
    """
    if "@" not in value or len(value) > _MAX_CELL_CHARACTERS:
        return []
    text = " ".join(_IN_BRACKETS.findall(value)) or value
    words = _BETWEEN_ADDRESSES.split(text.lower().replace("mailto:", ""))
    words = [word.strip("'") for word in words if word]
    return words if all(word.isprintable() and _ADDRESS.fullmatch(word) for word in words) else []


def _vcard_values(text: str) -> list[str]:
    """Return the value of each EMAIL property (RFC 6350, and versions 2.1 and 3)."""
    text = "\n".join(line.rstrip() for line in text.split("\n"))
    values = []
    for parameters, value in _VCARD_EMAIL.findall(_VCARD_FOLD.sub("", text)):
        if "quoted-printable" in parameters.lower():
            value = binascii.a2b_qp(value.encode()).decode(errors="replace")
        values.append(value.replace("\\", ""))
    return values


def _table_values(text: str) -> list[str]:
    """Return the cells of a table's email columns.

    A note or a chat name can look like an address, so the columns with "mail" in their heading are
    preferred. Without such a heading, every cell that holds nothing but addresses is returned.
    """
    csv.field_size_limit(1 << 30)
    readings = (
        list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
        for separator in _SEPARATORS
    )
    rows = max(readings, key=lambda rows: sum(len(row) for row in rows))
    columns_with_addresses = {
        column for row in rows for column, cell in enumerate(row) if _addresses_in(cell)
    }
    for number, row in enumerate(rows):
        if any(_addresses_in(cell) for cell in row):
            break  # The data has begun, so there is no header.
        is_title = len([cell for cell in row if cell.strip()]) < 2
        columns = [
            column
            for column, cell in enumerate(row)
            if column in columns_with_addresses and "mail" in cell.lower()
        ]
        if columns and not is_title:
            return [
                cell
                for later_row in rows[number + 1 :]
                for column, cell in enumerate(later_row)
                if column in columns and "@" in cell
            ]
    return [cell for row in rows for cell in row if _addresses_in(cell)]
