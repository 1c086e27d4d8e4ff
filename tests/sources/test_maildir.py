"""A Maildir that changes during the run, and folders that cannot be read."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from nbspam import Inputs, NbspamError
from nbspam.sources.scan import Scan
from tests.sources.support import A, B, C, as_ham, put


def test_messages_are_followed_when_their_flags_change(tmp_path):
    put(tmp_path, {"cur/1:2,": A, "new/2": B, "cur/3:2,": C, "cur/4:2,": A, "cur/5:2,": A})
    log = Scan(True)
    items = Inputs(ham=[tmp_path]).read(log)
    next(items)
    (tmp_path / "new/2").rename(tmp_path / "cur/2,U=9:2,S")
    (tmp_path / "cur/4:2,").rename(tmp_path / "cur/4:2,T")
    (tmp_path / "cur/5:2,").unlink()
    assert next(items) == (str(tmp_path / "cur/2,U=9:2,S"), "ham", B)
    (tmp_path / "cur/3:2,").rename(tmp_path / "cur/3:2,RS")
    assert [item.content for item in items] == [C]
    assert log.notes() == [
        f"skipped 1 message that is marked as deleted: {tmp_path}/cur/4:2,T",
        f"skipped 1 message that left its folder during the run: {tmp_path}/cur/5:2,",
    ]


def test_a_message_listed_under_two_names_is_read_once(tmp_path):
    put(tmp_path, {"cur/1:2,": A, "new/2": B, "cur/2:2,S": B})
    items = Inputs(ham=[tmp_path]).read(Scan(True))
    next(items)
    (tmp_path / "new/2").unlink()
    assert [item.content for item in items] == [B]


@pytest.mark.parametrize("box", ["cur", "plain"])
def test_a_fifo_is_named_and_passed(box, tmp_path):
    put(tmp_path, {f"{box}/2": A})
    os.mkfifo(tmp_path / box / "1")
    found, log = as_ham(tmp_path)
    assert (found, log.notes()) == ([A], [f"skipped 1 file that is not mail: {tmp_path}/{box}/1"])


def test_a_fifo_in_an_index_is_an_error(tmp_path):
    put(tmp_path, {"index": b"ham pipe"})
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(NbspamError, match=r"line 1: .* not a regular file"):
        [item.content for item in Inputs([tmp_path]).read(Scan(True))]


@pytest.mark.parametrize("box", ["cur", "plain"])
def test_a_broken_link_is_an_error(box, tmp_path):
    put(tmp_path, {f"{box}/2": A})
    (tmp_path / box / "1").symlink_to("nowhere")
    with pytest.raises(NbspamError, match=f"cannot read .*{box}/1"):
        as_ham(tmp_path)


@contextmanager
def without_privilege():
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("closed", ["ham/md", "ham/md/cur", "ham/plain", "ham", "."])
@pytest.mark.parametrize("mode", [0o444, 0o000])
def test_a_closed_folder_is_an_error(closed, mode):
    with without_privilege():
        folder = Path(tempfile.mkdtemp())
        put(folder, {"ham/md/cur/1": A, "ham/plain/1": B, "ham/z": C, "spam/1": C})
        (folder / closed).chmod(mode)
        try:
            with pytest.raises(NbspamError, match="Permission denied; check its permissions"):
                list(Inputs([folder]).read(Scan(True)))
        finally:
            (folder / closed).chmod(0o700)
            shutil.rmtree(folder)
