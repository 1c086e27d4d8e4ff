"""A user's layer and its file."""

import os
import shutil
import zlib

import pytest

import nbspam
from nbspam.mail.authentication import FAILED, PASSED, UNCHECKED
from nbspam.store import user_corrections
from nbspam.tokenizer import Tokenizer
from tests.support import HAM, ROOT, SPAM, sample_mail


@pytest.fixture
def kim(sample_model, tmp_path):
    """Opens kim's layer to change it."""
    return lambda: nbspam.edit_user(tmp_path, "kim", sample_model)


def test_a_layer_is_saved_whole_and_only_when_it_changes(kim, tmp_path):
    with kim() as user:
        assert [user.learn(SPAM, "spam"), user.learn(HAM, "spam")] == ["learned"] * 2
        assert (user.learn(SPAM, "ham"), user.changed) == ("moved", True)
    saved = os.stat(user.user_corrections.path).st_ino
    assert (
        user_corrections.load(user_corrections.layer_path(tmp_path, "kim")).corrections.oldest_first
        == user.user_corrections.corrections.oldest_first
    )
    with kim() as user:
        assert (user.learn(SPAM, "ham"), user.forget(b"never"), user.changed) == ("known", 0, 0)
        assert [user.classify(each).verdict for each in (SPAM, HAM)] == ["ham", "spam"]
    assert os.stat(user.user_corrections.path).st_ino == saved
    assert user.layer_info() == ("kim", str(tmp_path / "kim.layer"), {"ham": 1, "spam": 1})


@pytest.mark.parametrize("had_a_file", [False, True])
def test_forgetting_all_that_was_learned_leaves_no_file(had_a_file, kim, tmp_path):
    if had_a_file:
        with kim() as user:
            user.learn(SPAM, "ham")
    with kim() as user:
        user.learn(SPAM, "ham")
        assert user.forget(SPAM)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"true", b"1234", "not a usable file"),  # still JSON, so only the checksum can tell
        (b"nbspam-layer", b"nbspam-lawer", "not a usable file"),
        (b"nbspam-layer 5", b"another-file 5", "not a usable file"),
        (b"nbspam-layer 5", b"nbspam-layer 1", "not a usable file"),
        (b"nbspam-layer 5", b"nbspam-layer 6", "newer nbspam"),
    ],
)
def test_a_changed_file_is_refused(old, new, words, kim, tmp_path):
    with kim() as user:
        user.learn(HAM, "spam")
    file = tmp_path / "kim.layer"
    file.write_bytes(file.read_bytes().replace(old, new, 1))
    with pytest.raises(nbspam.NbspamError, match=rf"kim\.layer.*{words}"):
        user_corrections.load(user_corrections.layer_path(tmp_path, "kim"))


def test_a_link_is_not_followed(kim, tmp_path):
    with kim() as user:
        user.learn(HAM, "spam")
    (tmp_path / "eve.layer").symlink_to(user.user_corrections.path)
    with pytest.raises(nbspam.NbspamError, match=r"eve\.layer"):
        user_corrections.load(user_corrections.layer_path(tmp_path, "eve"))


@pytest.mark.parametrize(
    ("user", "name"),
    [("kim@a.b", "kim@a.b"), ("K/m", "%4b%2fm"), (".k", "%2ek"), ("-", "%2d"), ("\udcff", "%ff")],
)
def test_a_users_file_keeps_its_name(user, name):
    assert user_corrections.layer_path("users", user) == f"users/{name}.layer"


def test_a_long_name_is_cut_short():
    assert user_corrections.layer_path("u", "x" * 200) == f"u/{'x' * 200}.layer"
    assert len(user_corrections.layer_path("u", "x" * 201)) == len("u/=.layer") + 100 + 64


def test_what_cannot_be_done_for_a_user_is_refused(kim, tmp_path):
    with kim() as user:
        for act in (user.prune, user.save, lambda: user.learn_id("id:" + "0" * 12, "ham")):
            with pytest.raises(nbspam.NbspamError, match="leave out the user"):
                act()
        with pytest.raises(nbspam.NbspamError, match="only spam and ham"):
            user.learn(HAM, "work")
    for folder, user in [(tmp_path, ""), ("", "kim"), (__file__, "kim")]:
        with pytest.raises(nbspam.NbspamError, match="--user"):
            user_corrections.load(user_corrections.layer_path(folder, user))


def test_a_layer_a_model_and_one_with_no_journal_give_the_same_outcomes(model, tmp_path):
    nbspam.train([(raw, y) for y, raw in sample_mail()], journal=False).classifier.save(
        bare := tmp_path / "bare"
    )
    for editing in (
        nbspam.edit_user(tmp_path, "ann", model),
        nbspam.edit(model),
        nbspam.edit(bare),
    ):
        with editing as it:
            outcomes = [it.learn(HAM, label) for label in ("ham", "ham", "spam", "ham")]
            outcomes += [it.forget(HAM), it.forget(HAM)]
        assert outcomes == ["learned", "known", "moved", "moved", True, False]


def test_a_full_layer_drops_first_what_the_site_agreed_with(kim, monkeypatch):
    monkeypatch.setattr(user_corrections, "MOST_MESSAGES", 2)
    messages = [HAM, SPAM, HAM + b"more", HAM + b"still more"]
    with kim() as user:
        for message in messages[:3]:
            user.learn(message, "spam")
        assert user.learn(HAM, "spam") == "known"
        user.learn(messages[3], "spam")
        assert list(map(user.forget, messages)) == [False, False, True, True]


def test_a_released_layer_is_saved_anew_and_still_speaks(kim, tmp_path):
    shutil.copy(ROOT / "tests/store/released/kim.layer", tmp_path)
    with kim() as user:
        user.learn(HAM, "spam")
    assert (tmp_path / "kim.layer").read_bytes().startswith(b"nbspam-layer 5 ")
    with kim() as user:
        near_copy = SPAM.replace(b"From:", b"From: other@else.example\nX-Was:") + b"\nPS"
        assert [user.classify(each).verdict for each in (SPAM, near_copy)] == ["ham", "unsure"]
        assert user.forget(SPAM)


def test_a_layer_keeps_all_that_the_site_judges_by():
    routed = b"Authentication-Results: mx.example; spf=pass\nSubject: a\n\nb"
    for raw in [routed, *(raw for _, raw in sample_mail())]:
        features = Tokenizer().features(raw)
        kept = user_corrections._unpack(user_corrections._pack(features))
        assert (kept.sections(), kept.ngrams) == (features.sections(), features.ngrams)


def test_a_relabelled_message_becomes_the_latest(kim):
    with kim() as user:
        for message, label in [(HAM, "ham"), (SPAM, "ham"), (HAM, "spam")]:
            user.learn(message, label)
    assert [each.is_spam for each in user.user_corrections.corrections.oldest_first] == [
        False,
        True,
    ]


@pytest.mark.parametrize(("label", "speaks"), [("ham", [0, 1, 1]), ("spam", [1, 1, 1])])
def test_a_released_layer_speaks_for_authenticated_mail_too(label, speaks, tmp_path):
    body = (ROOT / "tests/store/released/kim.layer").read_bytes().partition(b"\n")[2]
    body = body.replace(b'"label":"ham"', b'"label":"%s"' % label.encode())
    (tmp_path / "kim.layer").write_bytes(b"nbspam-layer 1 %08x\n%s" % (zlib.crc32(body), body))
    kept = user_corrections.load(
        user_corrections.layer_path(tmp_path, "kim")
    ).corrections.oldest_first[0]
    origins = [kept.origin._replace(authentication=it) for it in (FAILED, UNCHECKED, PASSED)]
    assert list(map(kept.may_apply_to, origins)) == speaks
