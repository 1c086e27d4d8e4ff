import gzip
import mailbox
import pickle
import re

import pytest

from nbspam import Inputs, NbspamError, tokenize
from tests.sources.support import ENVELOPE, PACKERS, A, B, items_in, mbox_of, put
from tests.support import sample_mail

MESSAGES = [raw + b"\nFrom here on\n" for _, raw in sample_mail()[::9]]


def listed(inputs):
    return [(item.label, item.content) for item in items_in(inputs)]


@pytest.mark.parametrize("kind", [mailbox.mbox, mailbox.Maildir, mailbox.MH, "gzip"])
def test_every_mailbox_gives_the_same_tokens(kind, tmp_path):
    path = tmp_path / "box"
    box = (mailbox.mbox if kind == "gzip" else kind)(path)
    for raw in MESSAGES:
        box.add(raw)
    box.close()
    if kind == "gzip":
        path.write_bytes(gzip.compress(path.read_bytes()))
    found = [tokenize(raw) for _, raw in listed(Inputs(ham=[path]))]
    assert sorted(found) == sorted(map(tokenize, MESSAGES))


def test_a_maildir_is_its_own_cur_and_new(tmp_path):
    put(tmp_path, {"cur/10": b"b", "new/9": b"a", "tmp/1": b"x", "dovecot-uidlist": b"x"})
    put(tmp_path, {".Junk/cur/1": b"c"})
    inputs = Inputs(ham=[tmp_path], spam=[tmp_path / ".Junk"])
    assert listed(inputs) == [("ham", b"a"), ("ham", b"b"), ("spam", b"c")]


def test_a_folder_is_read_to_the_bottom_once_and_less_other_inputs(tmp_path):
    put(tmp_path, {"a/deep/x": b"a", ".DS_Store": b"x", "junk/y": b"b"})
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert listed(Inputs(ham=[tmp_path], spam=[tmp_path / "junk"])) == [
        ("ham", b"a"),
        ("spam", b"b"),
    ]


def test_subfolders_are_labels(tmp_path):
    put(tmp_path, {"Spam/x": b"a", "work/y": b"b", "README": b"x"})
    assert listed(Inputs([tmp_path])) == [("spam", b"a"), ("work", b"b")]


def test_an_index_lists_single_messages(tmp_path):
    two = b"From a Mon Jan  5 10:00:00 2026\n\n" * 2
    index = f"\ufeffSPAM ../data/a b\r\n\r\n0\t{tmp_path}/data/c\r\n".encode()
    put(tmp_path, {"data/a b": two, "data/c": b"", "full/index": index})
    assert listed(Inputs([tmp_path / "full" / "index"])) == [("spam", two), ("ham", b"")]


@pytest.mark.parametrize(
    ("files", "inputs", "code", "words"),
    [
        ({}, Inputs(spam=["typo.mbox"]), 66, "typo.mbox"),
        ({"box/.keep": b""}, Inputs(spam=["box"]), 65, "box holds no messages"),
        ({"box": b""}, Inputs(spam=["box"]), 65, "box holds no messages"),
        ({"index": b"\nspam gone"}, Inputs(["index"]), 66, "line 2: cannot read gone"),
        ({"index": b"spam"}, Inputs(["index"]), 65, "line 1"),
        ({"a.gz": gzip.compress(MESSAGES[0])[:-30]}, Inputs(ham=["a.gz"]), 65, "damaged"),
        ({"a.eml": MESSAGES[0]}, Inputs(["a.eml"]), 64, "--spam a.eml"),
        ({"box/cur/1": b"a"}, Inputs(["box"]), 65, "--ham or --spam"),
        ({"a": b"a"}, Inputs(labelled=[("Unsure", "a")]), 65, "verdict"),
        ({}, Inputs(), 64, "no mail given"),
    ],
)
def test_bad_inputs_are_named(files, inputs, code, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path, files)
    with pytest.raises(NbspamError, match=words) as caught:
        listed(inputs)
    assert caught.value.exit_code == code
    assert not (tmp_path / "typo.mbox").exists()


def test_a_read_can_go_on_past_what_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cut = PACKERS["gzip"](A)[:-9]
    put(tmp_path, {"md/cur/1": cut, "md/cur/2": A, "dir/a.pst": b"!BDN", "dir/b": B})
    put(tmp_path, {"index": b"ham gone\nstray\nham dir/b"})

    outcomes = []

    def failed(error):
        outcomes.append(
            (re.search(r"typo|md/cur/1|dir/a.pst|gone|line 2", str(error))[0], error.exit_code)
        )

    for item in items_in(Inputs(["typo", "md", "dir", "index"]), False, on_error=failed):
        try:
            outcomes.append(pickle.loads(pickle.dumps(item)).content)  # as in a worker
        except NbspamError as error:
            failed(error)
    assert outcomes == [
        *[("typo", 66), ("md/cur/1", 65), A, ("dir/a.pst", 65), B],
        *[("gone", 66), ("line 2", 65), B],
    ]


@pytest.mark.parametrize("path", ["a.csv", "index", "sorted"])
@pytest.mark.parametrize(
    ("known", "expected"),
    [
        (["0", "1", "2"], ["0", "1"]),
        (["ham", "spam", "work"], ["ham", "spam"]),
        ([], ["ham", "spam"]),
    ],
)
def test_the_models_labels_decide_what_0_and_1_mean(path, known, expected, tmp_path):
    put(tmp_path, {"sorted/0/a": A, "sorted/1/b": B, "index": b"0 sorted/0/a\n1 sorted/1/b"})
    put(tmp_path, {"a.csv": b"text,label\na b,0\nc d,1\n"})
    items = items_in(Inputs([tmp_path / path]), True, known_labels=known)
    assert [item.label for item in items] == expected


def test_totals_where_they_are_cheap(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path, {"s/ham/cur/1": A, "s/ham/cur/2:2,T": A, "s/spam/a/1": ENVELOPE + B, "s/x": b"x"})
    put(tmp_path, {"index": b"ham a\n\nham b", "boxes/a": mbox_of(A, B), "a.csv": b"ham,a"})
    assert Inputs(["s", "index"], ham=["s/x"]).total() == 3 + 2
    assert Inputs(["s"]).total() == 3
    for unknown in ("boxes", "boxes/a", "a.csv", "-", "typo"):
        assert Inputs(["s", unknown]).total() is None


def test_only_the_start_of_a_file_tells_whether_it_is_a_table(tmp_path):
    put(tmp_path, {"box": gzip.compress(mbox_of(A, B) * 50_000)[:-9]})
    assert next(items_in(Inputs([tmp_path / "box"]), False)).content == ENVELOPE + A
