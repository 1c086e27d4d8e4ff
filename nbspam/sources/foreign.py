"""Recognise files that are not plain mail: unsupported formats, and mail programs' own files."""

import os
import re
from typing import NamedTuple

from nbspam.errors import BadDataError
from nbspam.sources import compression


class _Format(NamedTuple):
    """A file format that nbspam does not read."""

    signature: bytes  # a regular expression for the first bytes, with no capturing group
    description: str
    remedy: str


_UNPACK = "unpack it, and give what it holds"
_DBOX = _Format(
    rb"[12] M[0-9a-f]+ C[0-9a-f]+\n|\x01\x02N ",
    "Dovecot's dbox format",
    "copy the mail out with 'doveadm backup -u USER maildir:FOLDER'",
)
_FORMATS = [
    _Format(
        rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        "an Outlook .msg file, or another Office file",
        "convert a message to .eml with msgconvert",
    ),
    _Format(rb"!BDN", "an Outlook .pst or .ost file", "convert it to mbox files with 'readpst -r'"),
    _Format(
        rb"\xcf\xad\x12\xfe", "an Outlook Express .dbx file", "convert it to .eml files with undbx"
    ),
    _Format(
        rb"\x78\x9f\x3e\x22", "an Outlook winmail.dat file", "give the message that it came with"
    ),
    _Format(
        rb"PK(?:\x03\x04|\x05\x06|\x07\x08)", "a zip archive", "unzip it, and give what it holds"
    ),
    _Format(rb"7z\xbc\xaf\x27\x1c", "a 7z archive", _UNPACK),
    _Format(rb"Rar!\x1a\x07", "a rar archive", _UNPACK),
    _Format(
        rb"\x1f\x9d|LZIP\x01|\x89LZO|\x5d\0\0", "compressed in a way that is not read", _UNPACK
    ),
    _DBOX,
    _Format(rb"CRYPTED\x03\x07", "encrypted by Dovecot", "copy the mail out with 'doveadm backup'"),
    _Format(
        rb"\x01\x01\x01\x01\r?\n",
        "an MMDF mailbox",
        "open it in mutt, and save its messages to a Maildir",
    ),
    _Format(
        rb"BABYL OPTIONS:", "a Babyl mailbox", "convert it to an mbox with Emacs's 'M-x unrmail'"
    ),
    _Format(rb"\*mbx\*\r\n", "a UW mbx mailbox", "convert it to an mbox with 'mailutil copy'"),
]
# One pattern for all, as every message is checked. Its groups are in the order of `_FORMATS`.
_SIGNATURES = re.compile(b"|".join(b"(%s)" % known.signature for known in _FORMATS))
# These are refused only if the user names them, because a folder of mail may hold such files too.
_DATA_SIGNATURES = {
    b"ARROW1": "an Arrow or Feather file",
    b"\xff\xff\xff\xff": "an Arrow stream",
    b"Obj\x01": "an Avro file",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"SQLite format 3\0": "an SQLite database",
    b"<stata_dta>": "a Stata file",
    b"$FL2@(#)": "an SPSS file",
}
_DATA_SUFFIXES = {
    ".arff": "an ARFF file",
    ".orc": "an ORC file",
    ".rdata": "an R data file",
    ".rds": "an R data file",
    ".sql": "an SQL dump",
    ".xml": "an XML file",
    ".yaml": "a YAML file",
    ".yml": "a YAML file",
}
_DOCUMENT_SIGNATURES = {
    b"%PDF-": "a PDF document",
    b"\x89PNG": "a PNG image",
    b"GIF87a": "a GIF image",
    b"GIF89a": "a GIF image",
    b"\xff\xd8\xff": "a JPEG image",
}
_SPREADSHEET = re.compile(rb"(?s)PK\x03\x04.{,8000}?(?:xl/w|xl/_rels/|opendocument\.spreadsheet)")
_SPREADSHEET_NAME = re.compile(r"(?i)\.(?:xls[xmb]?|ods|numbers)$")
_TAR_MAGIC = (b"ustar\0", b"ustar  \0")
_TAR_MAGIC_AT = 257

_PROGRAM_FILE_NAME = re.compile(
    r"(?i)thumbs\.db|desktop\.ini|index"
    r"|dovecot[.-].*|courier.*|cyrus\..*|maildirfolder|maildirsize|subscriptions"
    r"|.*\.(?:msf|dat|mab|sqlite.*|json)|(?:filter|junk)log\.html"  # Thunderbird
    r"|.*\.(?:plist|emlxpart)|table_of_contents|envelope index.*"  # Apple Mail
    r"|.*\.(?:cmeta|ev-summary.*|db|index(?:\.\w+)?)"  # Evolution, KMail
    r"|.*\.(?:toc|snm|lock)"  # Eudora, Netscape, and any mbox's lock
)
_PROGRAM_FILE_START = re.compile(rb"// <!-- <mdb:mork|SQLite format 3\0|bplist00")
_HEADERS = re.compile(
    rb"(?i)(?:\xef\xbb\xbf)?[\r\n]*(?:From |(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*)*?"
    rb"(?:from|to|subject|date|received|return-path|message-id|content-type):)"
)
_BINARY = re.compile(rb"%PDF-|\x89PNG|GIF8[79]a|\xff\xd8\xff|(?!\xff\xfe|\xfe\xff)[^\0]{0,512}+\0")
_HEADER_SEARCH_BYTES = 8192


def refuse_unsupported_format(start: bytes, name: str) -> None:
    """Raise `BadDataError` if a file that begins with `start` must be converted to be read."""
    if _SPREADSHEET.match(start) or (_SIGNATURES.match(start) and _SPREADSHEET_NAME.search(name)):
        raise _refusal(name, "a spreadsheet", "save it as CSV or xlsx, and give that")
    if signature := _SIGNATURES.match(start):
        known = _FORMATS[signature.groups().index(signature[0])]
        raise _refusal(name, known.description, known.remedy)
    if start.startswith(_TAR_MAGIC, _TAR_MAGIC_AT):
        raise _refusal(name, "a tar archive", "unpack it with 'tar xf', and give what it holds")
    if compression.is_compressed(start):
        raise _refusal(name, "compressed twice", _UNPACK)


def refuse_data_or_document(start: bytes, name: str) -> None:
    """Raise `BadDataError` for a data set in an unsupported format, a document or an image."""
    export = "export it as CSV, JSON Lines or Parquet"
    for signature, description in _DATA_SIGNATURES.items():
        if start.startswith(signature):
            raise _refusal(name, description, export)
    suffix = os.path.splitext(name)[1].lower()
    if suffix in _DATA_SUFFIXES:
        raise _refusal(name, _DATA_SUFFIXES[suffix], export)
    for signature, description in _DOCUMENT_SIGNATURES.items():
        if start.startswith(signature):
            raise _refusal(name, description, "give the message that it came with")


def dbox_refusal(folder: str) -> BadDataError:
    """Return the error for a folder in Dovecot's dbox format."""
    return _refusal(folder, _DBOX.description, _DBOX.remedy)


def _refusal(name: str, description: str, remedy: str) -> BadDataError:
    return BadDataError(f"{name} is {description}, which nbspam does not read", remedy)


def has_headers(start: bytes) -> bool:
    """Return whether a file starts with mail headers, or with an mbox's `From ` line."""
    return _HEADERS.match(start, 0, _HEADER_SEARCH_BYTES) is not None


def has_program_file_name(name: str) -> bool:
    """Return whether mail programs keep an index or their settings under such a name."""
    return _PROGRAM_FILE_NAME.fullmatch(name) is not None


def is_program_file(name: str, start: bytes) -> bool:
    """Return whether a file is a mail program's index or settings.

    The name alone is not enough, because a user may give a mailbox any name.
    """
    return bool(_PROGRAM_FILE_START.match(start)) or (
        has_program_file_name(name) and not has_headers(start)
    )


def is_binary(start: bytes) -> bool:
    """Return whether a file is neither a message nor text."""
    return bool(_BINARY.match(start)) and not has_headers(start)
