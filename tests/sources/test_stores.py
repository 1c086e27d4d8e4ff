"""Each kind of store gives its live messages, and nothing else."""

import io
import mailbox
import os
import shutil
import tarfile
import tempfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from nbspam import Inputs, NbspamError
from nbspam.mail.message import MAX_READ_BYTES
from nbspam.sources.report import without_report
from nbspam.sources.scan import DELETED
from tests.hooks.programs import call, require
from tests.sources.support import (
    ENVELOPE,
    PACKERS,
    A,
    B,
    C,
    as_ham,
    emlx,
    items_in,
    mbox_of,
    put,
    wrapped,
)

STORES = Path(__file__).with_name("stores.tar")
LIVE = [
    b"From: dana@example.org\nTo: kim@example.net\nSubject: note\nMessage-ID: <%d@example.org>\n"
    b"Date: Mon, 5 Jan 2026 10:00:00 +0000\n\n%s" % pair
    for pair in enumerate(
        [b"lunch on thursday suits everyone", b"the boiler engineer comes tomorrow"]
    )
]
BINARY = b"\x07\x03x\0\0\0\x01" * 9
# The files of a store that holds A and B, and how many deleted messages it has besides.
FORMS = {
    "Maildir flags": (
        {"cur/1:2,S": A, "new/2.T": B, "cur/3:2,STa": C, "new/4!2,T": C, "cur/5;2,FT": C},
        3,
    ),
    "Maildir files copied out": ({"1.host:2,S": A, "2.host:2,": B, "3.host:2,T": C}, 1),
    "Thunderbird's Maildir": (
        {
            "Inbox/cur/1.eml": A,
            "Inbox/cur/2.eml": B,
            "Inbox/cur/3.eml": b"X-Mozilla-Status: 0009\n" + C,
        },
        1,
    ),
    "Thunderbird": (
        {
            "Inbox": mbox_of(b"X-Mozilla-Status: 0008\n" + C, A),
            "Inbox.msf": b"// <!-- <mdb:mork:z",
            "Lists.sbd/Work": mbox_of(B),
            "Inbox.mozmsgs/1.wdseml": A,
            "Old": mbox_of(b"X-Mozilla-Status: 0009\n" + C),
            "Trash": b"",
            "msgFilterRules.dat": b'version="9"\n',
            "popstate.dat": b"# POP3 State File\n",
            "filterlog.html": b"<p>Applied filter",
        },
        2,
    ),
    "Apple Mail": (
        {
            "In.mbox/Info.plist": b"<?xml",
            "In.mbox/F0/Data/Messages/1.emlx": emlx(A, 8590195713),
            "In.mbox/F0/Data/Messages/2.partial.emlx": emlx(B),
            "In.mbox/F0/Data/Messages/2.2.emlxpart": b"QUJD",
            "In.mbox/F0/Data/Messages/3.emlx": emlx(C * 3000, 3),
            "In.mbox/F0/Data/Attachments/2/2/photos.zip": b"PK\3\4",
            "MailData/Signatures/1.mailsignature": C,
        },
        1,
    ),
    "Apple Mail's export": (
        {"In.mbox/mbox": mbox_of(A, B), "In.mbox/table_of_contents": BINARY},
        0,
    ),
    "MH": ({"1": A, "10": B, ",2": C, "notes": C, "sub/1": C, ".mh_sequences": b""}, 1),
    "MH without its mark": ({"2": ENVELOPE + A, "10": B, ",3": C, "#4": C, "10~": B}, 2),
    "Cyrus": (
        {"1.": A, "2.": B, "cyrus.header": b"Cyrus mailbox header", "cyrus.index": BINARY},
        0,
    ),
    "Evolution": (
        {"In": mbox_of(A, B), "In.cmeta": b"CLMD", "In.ibex.index": b"TEXT", "x": BINARY},
        0,
    ),
    "Dovecot's state": (
        {"a": A, "b": B, "dovecot-uidlist": b"3 V1 N3\n", "subscriptions": b"Junk\n"},
        0,
    ),
    "attachments and tables": ({"a": A, "b": B, "c.pdf": b"%PDF-1.4", "d.csv": b"ham,hi\n"}, 0),
    "CR line ends": ({"box": mbox_of(A, B).replace(b"\n", b"\r")}, 0),
}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    assert call(["tar", "xf", STORES, "-C", folder]).returncode == 0
    return folder


@pytest.mark.parametrize(
    "store", sorted({name.split("/")[0] for name in tarfile.TarFile(STORES).getnames()})
)
def test_the_sample_stores(store, stores):
    found, _ = as_ham(stores / store)
    assert [raw.replace(b"X-Mozilla-Status: 0001\n", b"").strip() for raw in found] == LIVE


@pytest.mark.parametrize("form", FORMS)
def test_stores_as_programs_leave_them(form, tmp_path):
    files, deleted = FORMS[form]
    put(tmp_path, files)
    found, log = as_ham(tmp_path)
    assert (found, log.skipped[DELETED]) == ([A, B], deleted)


@pytest.mark.parametrize("name", ["2025", "1", "index", "a.csv", "a.dat", "dovecot-list"])
def test_an_mbox_whatever_it_is_named(name, tmp_path):
    put(tmp_path, {name: mbox_of(A, B)})
    for path in (tmp_path, tmp_path / name):
        assert as_ham(path)[0] == [A, B]
        assert len(list(items_in(Inputs([path]), need_labels=False))) == 2


@pytest.mark.parametrize("name", ["1", "a.eml"])
def test_a_saved_message_with_a_patch_is_not_split(name, tmp_path):
    raw = A + b"\nFrom " + b"a" * 40 + b" Mon Sep 17 00:00:00 2001\n" + B
    put(tmp_path, {name: ENVELOPE + raw})
    assert as_ham(tmp_path)[0] == [raw]


@pytest.mark.parametrize("end", [b"\r\n", b"\r", b" \n"])
def test_an_emlx_whose_length_no_longer_fits(end, tmp_path):
    put(tmp_path, {"1.emlx": emlx(A).replace(b"\n", end), "2.emlx": emlx(B, 2).replace(b"\n", end)})
    assert as_ham(tmp_path)[0] == [A.replace(b"\n", end)]


def test_an_emlx_beyond_the_limit_or_cut_off(tmp_path):
    long = A + b"x" * MAX_READ_BYTES
    put(tmp_path, {"1.emlx": emlx(long), "2.emlx": emlx(long, 2)})
    assert as_ham(tmp_path)[0] == [long[:MAX_READ_BYTES]]
    put(tmp_path, {"1.emlx": emlx(A)[:30]})
    with pytest.raises(NbspamError, match=r"1\.emlx .* cut off"):
        as_ham(tmp_path)


def test_files_that_a_shell_pattern_brings_along(tmp_path):
    put(tmp_path, {"1:2,S": A, "2:2,T": C, "3.emlx": emlx(C, 2), "In.msf": b"x"})
    assert as_ham(*sorted(tmp_path.iterdir()))[0] == [A]
    assert [item.content for item in items_in(Inputs(spam=[tmp_path / "2:2,T"]))] == [C]


@pytest.mark.parametrize("packer", PACKERS)
def test_compressed_mail(packer, tmp_path):
    pack, long = PACKERS[packer], B + bytes(range(32, 127)) * 2000 + b"\n"
    put(tmp_path, {"md/cur/1": pack(A), "md/new/2": pack(long), "box": pack(mbox_of(A, long))})
    put(tmp_path, {"index": b"ham md/cur/1\nham md/new/2"})
    assert as_ham(tmp_path / "md")[0] == as_ham(tmp_path / "box")[0] == [A, long]
    assert [item.content for item in items_in(Inputs([tmp_path]))] == [A, long]


@pytest.mark.parametrize("packer", PACKERS)
def test_a_cut_off_file_is_named(packer, tmp_path):
    put(tmp_path, {"md/cur/7": PACKERS[packer](A)[:-9], "index": b"ham md/cur/7"})
    for inputs in (Inputs(ham=[tmp_path / "md"]), Inputs([tmp_path / "index"])):
        with pytest.raises(NbspamError, match=r"cur/7 is a damaged .* cut off"):
            [item.content for item in items_in(inputs)]


@pytest.mark.parametrize("packer", PACKERS)
def test_unpacking_stops_at_the_read_limit(packer, tmp_path):
    pack = PACKERS[packer]
    if packer == "dovecot lz4":
        packed = pack(b"a" * (1 << 20))
        packed += packed[19:] * 200
    else:
        packed = pack(b"a" * (1 << 20)) * 200
    put(tmp_path, {"cur/1": packed})
    tracemalloc.start()
    [raw], _ = as_ham(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(raw) == MAX_READ_BYTES
    assert peak < 4 * MAX_READ_BYTES


@pytest.fixture
def saved_by_dovecot():
    """Has doveadm, with no server, save messages as `nobody`. It needs root."""
    home = Path(tempfile.mkdtemp())
    shutil.chown(home, "nobody")

    def save(layout, compression, *messages):
        settings = (
            f"mail_location = {layout}:{home}/mail\nbase_dir = {home}/run\nssl = no\n"
            "stats_writer_socket_path =\nlog_path = /dev/stderr\nmail_fsync = never\n"
            f"mail_plugins = zlib\nplugin {{\nzlib_save = {compression}\n}}\n"
        )
        (home / "conf").write_text(settings)
        for raw in messages:
            command = [require("doveadm"), "-c", home / "conf", "save"]
            environment = {"USER": "nobody", "HOME": str(home)}
            done = call(command, raw, user="nobody", group="nogroup", env=environment, cwd=home)
            assert done.returncode == 0, done.stderr
        return home / "mail"

    if os.geteuid():
        pytest.skip("needs root")
    yield save
    shutil.rmtree(home)


@pytest.mark.parametrize("compression", ["gz", "bz2", "lz4", "zstd"])
def test_what_dovecot_itself_compresses(compression, saved_by_dovecot):
    if compression == "lz4":
        pytest.importorskip("lz4")
    long = B + b"".join(b"%d\n" % number for number in range(50_000))
    folder = saved_by_dovecot("maildir", compression, A, long)
    assert not any(path.read_bytes().startswith(b"From") for path in folder.glob("*/*"))
    assert sorted(as_ham(folder)[0], key=len) == [A, long]


@pytest.mark.parametrize("layout", ["sdbox", "mdbox"])
def test_dbox_is_refused(layout, saved_by_dovecot):
    folder = saved_by_dovecot(layout, "", A)
    for path in [folder, folder / "mailboxes" / "INBOX", *folder.rglob("[um].1")]:
        with pytest.raises(NbspamError, match=r"dbox format.*doveadm backup"):
            as_ham(path)


def archives():
    tar, zipped = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("From: me"))
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("a.eml", A)
    return {
        "tar xf": tar.getvalue(),
        "tar archive": PACKERS["gzip"](tar.getvalue()),
        "unzip": zipped.getvalue(),
        "msgconvert": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + BINARY,
        "readpst": b"!BDN" + BINARY,
        "7z": b"7z\xbc\xaf\x27\x1c" + BINARY,
        "MMDF": b"\1\1\1\1\n" + A,
        "compressed twice": PACKERS["gzip"](PACKERS["gzip"](A)),
    }


@pytest.mark.parametrize("words", archives())
def test_what_is_not_read_is_refused_wherever_it_lies(words, tmp_path, monkeypatch):
    raw = archives()[words]
    put(tmp_path, {"plain/x": raw, "md/cur/x": raw, "index": b"ham plain/x"})
    monkeypatch.chdir(tmp_path)
    for inputs in [
        Inputs(ham=["plain"]),
        Inputs(ham=["md"]),
        Inputs(["plain/x"]),
        Inputs(["index"]),
    ]:
        with pytest.raises(NbspamError, match=f"/x is .*{words}") as caught:
            [item.content for item in items_in(inputs)]
        assert caught.value.exit_code == 65


@pytest.mark.parametrize("kind", [mailbox.MMDF, mailbox.Babyl])
def test_rare_mailboxes_are_refused(kind, tmp_path):
    box = kind(tmp_path / "box")
    box.add(A)
    box.close()
    with pytest.raises(NbspamError, match=kind.__name__):
        as_ham(tmp_path)


def test_a_report_is_opened_for_learning_alone(tmp_path):
    put(tmp_path, {"a": wrapped(A), "index": b"spam a"})
    for inputs in (Inputs(spam=[tmp_path / "a"]), Inputs([tmp_path / "index"])):
        assert [item.content for item in items_in(inputs)] == [A]
        assert [item.content for item in items_in(inputs, False, learning=True)] == [A]
        assert [item.content for item in items_in(inputs, False)] == [wrapped(A)]


def test_every_form_of_report():
    assert without_report(ENVELOPE + wrapped(A, b"text/plain")) == A
    assert without_report(wrapped(wrapped(A), boundary=b"outer")) == A
    assert without_report(wrapped(A).replace(b"\n", b"\r\n")) == A.replace(b"\n", b"\r\n")


def test_mail_about_a_report_is_left_whole():
    forward = b"Content-Type: multipart/mixed; boundary=f\n\n--f\nContent-Type: message/rfc822\n\n"
    for raw in (forward + wrapped(C) + b"\n--f--\n", A + wrapped(C)):
        assert without_report(raw) == raw
