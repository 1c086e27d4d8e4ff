"""Know the files that are not plain mail: stores that must be converted, and programs' state."""

import re

from nbspam.errors import BadDataError
from nbspam.sources import compression

_UNPACK = "unpack it, and give what it holds"
_OPEN_AND_SAVE = "open it in mutt, and save its messages to a Maildir"
_DBOX = "Dovecot's dbox format", "copy the mail out with 'doveadm backup -u USER maildir:FOLDER'"
# How a file starts, what it is, and the way to convert it.
_FORMATS = [
    (
        rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        "an Outlook .msg file, or another Office file",
        "convert a message to .eml with msgconvert",
    ),
    (rb"!BDN", "an Outlook .pst or .ost file", "convert it to mbox files with 'readpst -r'"),
    (rb"\xcf\xad\x12\xfe", "an Outlook Express .dbx file", "convert it to .eml files with undbx"),
    (rb"\x78\x9f\x3e\x22", "an Outlook winmail.dat file", "give the message that it came with"),
    (rb"PK(?:\x03\x04|\x05\x06|\x07\x08)", "a zip archive", "unzip it, and give what it holds"),
    (rb"7z\xbc\xaf\x27\x1c", "a 7z archive", _UNPACK),
    (rb"Rar!\x1a\x07", "a rar archive", _UNPACK),
    (rb"\x1f\x9d|LZIP\x01|\x89LZO|\x5d\0\0", "compressed in a way that is not read", _UNPACK),
    (rb"[12] M[0-9a-f]+ C[0-9a-f]+\n|\x01\x02N ", *_DBOX),
    (rb"CRYPTED\x03\x07", "encrypted by Dovecot", "copy the mail out with 'doveadm backup'"),
    (rb"\x01\x01\x01\x01\r?\n", "an MMDF mailbox", _OPEN_AND_SAVE),
    (rb"BABYL OPTIONS:", "a Babyl mailbox", "convert it to an mbox with Emacs's 'M-x unrmail'"),
    (rb"\*mbx\*\r\n", "a UW mbx mailbox", "convert it to an mbox with 'mailutil copy'"),
]
_FOREIGN = re.compile(b"|".join(b"(%s)" % start for start, _, _ in _FORMATS))
_SPREADSHEET = re.compile(rb"(?s)PK\x03\x04.{,8000}?(?:xl/w|xl/_rels/|opendocument\.spreadsheet)")
_SPREADSHEET_NAME = re.compile(r"(?i)\.(?:xls[xmb]?|ods|numbers)$")
_TAR_MAGIC = (b"ustar\0", b"ustar  \0")
_TAR_MAGIC_AT = 257

_STATE_NAME = re.compile(
    r"(?i)thumbs\.db|desktop\.ini|index"
    r"|dovecot[.-].*|courier.*|cyrus\..*|maildirfolder|maildirsize|subscriptions"
    r"|.*\.(?:msf|dat|mab|sqlite.*|json)|(?:filter|junk)log\.html"  # Thunderbird
    r"|.*\.(?:plist|emlxpart)|table_of_contents|envelope index.*"  # Apple Mail
    r"|.*\.(?:cmeta|ev-summary.*|db|index(?:\.\w+)?)"  # Evolution, KMail
    r"|.*\.(?:toc|snm|lock)"  # Eudora, Netscape, and any mbox's lock
)
_STATE_START = re.compile(rb"// <!-- <mdb:mork|SQLite format 3\0|bplist00")
_HEADERS = re.compile(
    rb"(?i)(?:\xef\xbb\xbf)?[\r\n]*(?:From |(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*)*?"
    rb"(?:from|to|subject|date|received|return-path|message-id|content-type):)"
)
_BINARY = re.compile(rb"%PDF-|\x89PNG|GIF8[79]a|\xff\xd8\xff|(?!\xff\xfe|\xfe\xff)[^\0]{0,512}+\0")
_LOOK_BYTES = 8192


def refuse_unread_format(start: bytes, name: str) -> None:
    """Raise the error for mail that would be noise if it were read as it is."""
    if _SPREADSHEET.match(start) or (_FOREIGN.match(start) and _SPREADSHEET_NAME.search(name)):
        raise _refusal(name, "a spreadsheet", "save it as CSV, and give that")
    if found := _FOREIGN.match(start):
        _, what, remedy = _FORMATS[found.groups().index(found[0])]
        raise _refusal(name, what, remedy)
    if start.startswith(_TAR_MAGIC, _TAR_MAGIC_AT):
        raise _refusal(name, "a tar archive", "unpack it with 'tar xf', and give what it holds")
    if compression.is_compressed(start):
        raise _refusal(name, "compressed twice", _UNPACK)


def dbox_refusal(folder: str) -> BadDataError:
    """The error for a folder of Dovecot's own format."""
    return _refusal(folder, *_DBOX)


def _refusal(name: str, what: str, remedy: str) -> BadDataError:
    return BadDataError(f"{name} is {what}, which nbspam does not read", remedy)


def has_headers(start: bytes) -> bool:
    """Whether a file starts as a message or a mailbox does."""
    return _HEADERS.match(start, 0, _LOOK_BYTES) is not None


def has_state_name(name: str) -> bool:
    """Whether mail programs keep an index or their settings under such a name."""
    return _STATE_NAME.fullmatch(name) is not None


def is_state(name: str, start: bytes) -> bool:
    """Whether a file is a mail program's own. A mailbox may have any name, so content decides."""
    return bool(_STATE_START.match(start)) or (has_state_name(name) and not has_headers(start))


def is_binary(start: bytes) -> bool:
    """Whether a file is neither a message nor text."""
    return bool(_BINARY.match(start)) and not has_headers(start)
