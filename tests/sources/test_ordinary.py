"""The tables and exports that people really have, through the real commands."""

import shutil
import unicodedata
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import nbspam
from tests.support import HAM, assert_refused, run, run_json, write_table

FILES = Path(__file__).with_name("ordinary")


def trained(folder, *arguments):
    """The messages of each label."""
    run_json("train", *arguments, "-m", folder / "model")
    return nbspam.load(folder / "model").info().messages


def words_of_rows(*arguments):
    return [set(row["tokens"]) for row in run_json("tokenize", "--words-only", *arguments)]


def test_a_subject_column_is_read_with_the_message(tmp_path):
    table = FILES / "subject-and-message.csv"
    assert trained(tmp_path, table) == {"ham": 10, "spam": 10}
    rows = words_of_rows(table)
    assert rows[:2] == [set("meter volumes see our note 0".split()), {"cheap", "zlotrex", "pills"}]
    in_frame = nbspam.tokenize_all(pd.read_csv(table), words_only=True)
    assert [set(tokens) for _, tokens in in_frame] == rows


def test_text_columns_may_be_named_one_or_several():
    table = FILES / "Inbox.csv"
    assert words_of_rows(table, "--text-column", "Subject")[0] == {"note", "0"}
    both = words_of_rows(table, "--text-column", 3, "--text-column", "subject")
    assert both[0] == {"note", "0", "kim", "example", "net"}


def test_tables_with_no_label_column_are_given_under_a_label(tmp_path):
    inputs = ["--ham", FILES / "Inbox.csv", "--spam", FILES / "Junk.csv"]
    assert trained(tmp_path, *inputs) == {"ham": 20, "spam": 20}


def test_a_table_is_not_given_under_a_label_that_it_contradicts(tmp_path):
    done = run("train", "--ham", FILES / "subject-and-message.csv", "-m", tmp_path / "model")
    assert_refused(done, 64, "row 3 is spam", "without an option")


def test_the_user_is_told_how_to_name_the_label_that_is_spam(tmp_path):
    table = FILES / "other-label-names.csv"
    assert b"--spam-label" in run("train", table, "-m", tmp_path / "unnamed").stderr
    mistyped = run("train", table, "--spam-label", "Phishing", "-m", tmp_path / "model")
    assert_refused(mistyped, 65, "'phishing email', 'safe email'")
    assert trained(tmp_path, table, "--spam-label", "Phishing Email") == {"ham": 10, "spam": 10}
    [found] = run_json("classify", "--text", "verify your account", "-m", tmp_path / "model")
    assert found["label"] == "spam"


def test_beside_the_label_for_spam_several_others_keep_their_names(tmp_path):
    for name in ("work", "family", "Rubbish"):
        (tmp_path / "mail" / name).mkdir(parents=True)
        (tmp_path / "mail" / name / "1.eml").write_text(f"about {name}")
    found = trained(tmp_path, tmp_path / "mail", "--spam-label", "rubbish", "-k", 1)
    assert found == {"family": 1, "spam": 1, "work": 1}


def test_labels_that_differ_only_in_unicode_form_are_one(tmp_path):
    names = ["privé", unicodedata.normalize("NFD", "Privé"), "work"] * 4
    table = write_table(tmp_path / "a.csv", [(name, f"a {at}") for at, name in enumerate(names)])
    assert trained(tmp_path, table) == {"privé": 8, "work": 4}


@pytest.mark.parametrize("option", [[], ["--spam"]])
@pytest.mark.parametrize("name", ["mail.xlsx", "mail.csv"])
def test_a_spreadsheet_is_refused_as_one(name, option, tmp_path):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr("xl/workbook.xml", "<workbook/>")
    done = run("train", *option, tmp_path / name, "-m", tmp_path / "model")
    assert_refused(done, 65, "spreadsheet", "save it as CSV")


def test_takeouts_trash_is_left_out_in_any_language():
    done = run("tokenize", FILES / "takeout-german.mbox", "--json")
    assert done.stdout.count(b"\n") == 3
    assert b"skipped 2 messages that are marked as deleted" in done.stderr


def test_an_eml_file_is_one_message_whatever_it_quotes(tmp_path):
    bounce = FILES / "bounce-quoting-an-envelope.eml"
    [words] = words_of_rows(bounce)
    assert {"mailbox", "renew"} <= words
    assert b"rename it to end in .mbox" in run("tokenize", bounce).stderr
    assert len(words_of_rows(shutil.copy(bounce, tmp_path / "a.mbox"))) == 2


def test_sorts_digest_is_passed_over_in_a_maildir(tmp_path):
    (tmp_path / "cur").mkdir()
    for name in ("1.R0.host:2,S", "2.R0.nbspam-digest,S=9:2,S"):
        (tmp_path / "cur" / name).write_bytes(HAM)
    [found] = run_json("tokenize", tmp_path)
    assert found["source"].endswith("host:2,S")
