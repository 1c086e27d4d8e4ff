"""Small mail, and ways to store and read it."""

import bz2
import gzip
import lzma
import subprocess

import pytest

from nbspam import Inputs
from nbspam.sources.memory import as_inputs
from nbspam.sources.scan import Scan
from tests.hooks.programs import require

ENVELOPE = b"From - Mon Jan  5 10:00:00 2026\n"
A, B, C = (
    b"From: dana@example.org\nSubject: %s\n\n%s soon\n" % (word, word)
    for word in (b"lunch", b"boiler", b"watches")
)


def zstd(raw):
    return subprocess.run([require("zstd"), "-1"], input=raw, capture_output=True).stdout


def dovecot_lz4(raw, size=1 << 16):
    starts = range(0, len(raw), size)
    compress = pytest.importorskip("lz4.block").compress
    blocks = [compress(raw[at : at + size], store_size=False) for at in starts]
    header = b"Dovecot-LZ4\r\x2a\x9b\xc5" + size.to_bytes(4)
    return header + b"".join(len(block).to_bytes(4) + block for block in blocks)


PACKERS = {
    "gzip": lambda raw: gzip.compress(raw, 1),
    "bzip2": lambda raw: bz2.compress(raw, 1),
    "xz": lambda raw: lzma.compress(raw, preset=0),
    "zstd": zstd,
    "lz4": lambda raw: pytest.importorskip("lz4.frame").compress(raw),
    "dovecot lz4": dovecot_lz4,
}


def mbox_of(*messages):
    return b"".join(ENVELOPE + raw for raw in messages)


def emlx(raw, flags=0):
    plist = b'<?xml version="1.0"?>\n<plist><dict><key>flags</key>\n\t<integer>%d</integer>' % flags
    return b"%-10d\n%s%s</dict></plist>\n" % (len(raw), raw, plist)


def wrapped(raw, media_type=b"message/rfc822", boundary=b"----------=_6B2F"):
    """As SpamAssassin reports spam."""
    return (
        b'Subject: [SPAM]\nContent-Type: multipart/mixed;\n boundary="CUT"\n\n'
        b"--CUT\nContent-Type: text/plain\n\nContent analysis details\n"
        b"--CUT\nContent-Type: %s; x-spam-type=original\n\n%%s\n--CUT--\n" % media_type
    ).replace(b"CUT", boundary) % raw


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def as_ham(*paths, **options):
    """The messages without their envelopes, and the log of the read."""
    log = Scan(True, **options)
    items = Inputs(ham=paths).read(log)
    return [item.content.removeprefix(ENVELOPE) for item in items], log


def items_in(inputs, need_labels=True, **options):
    """The messages of some inputs, as they are read."""
    return as_inputs(inputs).read(Scan(need_labels, **options))
