"""Tables, form posts and lines of text, through the real commands."""

import csv
import gzip
import io
import json
import os
import select
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import nbspam
from tests.support import NBSPAM, SAMPLE, SPAM, assert_refused, run, run_json, words

CASES = Path(__file__).with_name("table_cases")
TEXTS = ["win a cash prize", "see you at lunch", "call me later", "claim your ringtone"]
WORDS = [set(text.split()) for text in TEXTS]
FRAME = pd.DataFrame({"id": [7, 8, 9, 10], "text": TEXTS, "is_spam": [True, False, False, True]})
WRITERS = {
    "a.csv": lambda path: FRAME.to_csv(path, index=False),
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.json": lambda path: FRAME.to_json(path, orient="records"),
    "indented.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "from-jq.json": lambda path: path.write_text(
        "\n".join(json.dumps(record, indent=2) for record in FRAME.to_dict("records"))
    ),
    "a.parquet": lambda path: FRAME.set_index("id").to_parquet(path),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
}


@pytest.fixture(scope="module")
def text_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("texts") / "texts.joblib"
    nbspam.train(nbspam.Inputs([SAMPLE / "texts.csv"]), k=0.1).classifier.save(path)
    return path


def words_of_rows(*arguments, **options):
    rows = run_json("tokenize", "--words-only", *arguments, **options)
    return [set(row["tokens"]) for row in rows]


def label_of_word(folder, word, *arguments, **options):
    """Train, and return the label of the messages that had a word."""
    run_json("train", *arguments, "-k", 1, "-m", folder / "model", **options)
    rows = nbspam.top_tokens(nbspam.load(folder / "model"), None)
    return next(row.label for row in rows if row.token == word)


def saved(folder, content, name="a.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def test_the_comment_is_read_and_not_the_address(text_model):
    table = CASES / "contact-form.csv"
    done = run("classify", table, "-m", text_model)
    assert done.stderr.decode() == f"{table}: read the text from column 'comment'\n"
    assert words_of_rows(table)[1] == {"ok", "see", "you", "at", "lunch"}


@pytest.mark.parametrize(
    "table",
    [
        "name,email,feedback\nBob Smith,b@x.org,win now\nKim Lee,k@x.org,see you\n",
        "nr,remark\n5,win now\n1,see you\n",
        "5,win now\n1,see you\n",
        "email,win now\nemail,see you\n",
        "content,body\ntext/html,win now\ntext/plain,see you\n",
        "2026-03-02 10:15,win now\n2026-03-02 10:16,see you\n",
    ],
)
def test_the_one_column_of_prose_is_the_text(table, tmp_path):
    assert words_of_rows(saved(tmp_path, table)) == [{"win", "now"}, {"see", "you"}]


@pytest.mark.parametrize(
    "table",
    [
        "id,email\n1,b@x.org\n2,k@x.org\n",
        "id,question,answer\n1,how are you,very well\n2,who is it,only me\n",
        "id,mail,feedback\n1,daily,win now\n2,never,see you\n",
    ],
)
def test_an_unclear_text_column_is_refused(table, tmp_path, text_model):
    done = run("classify", saved(tmp_path, table), "-m", text_model)
    assert_refused(done, 65, "--text-column", "'id'")
    assert not done.stdout


def test_train_says_how_it_read_a_table(tmp_path):
    done = run("train", CASES / "is-ham.csv", "-m", tmp_path / "model")
    assert b"column 'text', and the label from column 'is_ham', where 0 is spam" in done.stderr


@pytest.mark.parametrize(
    ("name", "ham", "spam"),
    [
        *[(name, 1, 0) for name in ("is_ham", "ham", "isHam", "Not spam", "legitimate")],
        *[(name, 0, 1) for name in ("is_spam", "spam", "CLASS", "label_num", "y", "Phishing")],
        ("approved", "yes", "no"),
    ],
)
def test_a_label_columns_name_says_what_yes_means(name, ham, spam, tmp_path):
    table = saved(tmp_path, f"{name},text\n{ham},see you at lunch\n{spam},win a prize\n")
    assert label_of_word(tmp_path, "lunch", table) == "ham"
    top = nbspam.top_tokens(nbspam.train(pd.read_csv(table), k=1).classifier, None)
    assert {row.label for row in top if row.token == "lunch"} == {"ham"}


@pytest.mark.parametrize("name", ["status", "published", "spam_or_ham", "正常"])
def test_a_doubtful_label_column_is_asked_about(name, tmp_path):
    table = saved(tmp_path, f"{name},text\n1,see you at lunch\n0,win a prize\n")
    assert_refused(run("train", table, "-m", tmp_path / "model"), 65, "--spam-label", "0, 1")
    assert label_of_word(tmp_path, "lunch", table, "--spam-label", 0) == "ham"


@pytest.mark.parametrize("options", [[], ["--text-column", "text"]])
def test_json_lines_has_a_message_in_each_record(options):
    rows = words_of_rows(CASES / "posts.jsonl", *options)
    assert [len(row) for row in rows] == [11, 5, 8]
    assert {"home", "love"} <= rows[2]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(name, tmp_path, text_model):
    WRITERS[name](path := tmp_path / name)
    nameless = saved(tmp_path, path.read_bytes(), "export")
    assert words_of_rows(path) == words_of_rows(nameless) == WORDS
    assert words_of_rows(stdin=path.read_bytes()) == WORDS
    assert label_of_word(tmp_path, "ringtone", "-", stdin=path.read_bytes()) == "spam"
    results = run_json("classify", path, "--keep-column", "id", "-m", text_model)
    assert [int(result["id"]) for result in results] == [7, 8, 9, 10]


def test_a_table_may_come_through_a_named_pipe():
    reading, writing = os.pipe()
    os.write(writing, FRAME.to_csv().encode())
    os.close(writing)
    assert words_of_rows(f"/dev/fd/{reading}") == WORDS
    os.close(reading)


def test_json_records_may_differ_in_their_keys(tmp_path):
    records = [{"id": 1}] * 300 + [{"id": 2, "text": "win \ud83d now"}]
    path = saved(tmp_path, "".join(json.dumps(record) + "\n" for record in records), "a.jsonl")
    assert words_of_rows(path, "--text-column", "text")[-2:] == [set(), {"win", "now"}]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.jsonl", '{"text": "a b"}\n{"text": oops}\n', "line 2 is not valid JSON"),
        ("a.json", '[\n{"text": "a b"},\n', "line 3 is not valid JSON"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.json", "[1, 2]", "row 1 is neither"),
        ("a.json", FRAME.to_json(), "flatten the table"),
        ("a.jsonl", '{"text": "a b"}\n{"text": ["c"]}\n', "row 2 has a list"),
        ("a.parquet", b"PAR1\x15 cut off", "cannot be read as a Parquet file"),
        ("a.feather", b"ARROW1\0\0", "Feather"),
        ("a.bin", b"SQLite format 3\0", "SQLite"),
        ("a.xml", "<rows><row>win</row></rows>", "XML"),
        ("a.pdf", b"%PDF-1.7\n", "PDF"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "spreadsheet"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_is_refused_by_name(name, content, reason, tmp_path, text_model):
    assert_refused(run("classify", saved(tmp_path, content, name), "-m", text_model), 65, reason)


def test_a_workbook_may_have_other_sheets_but_only_one_of_texts(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame({"About": ["Exported in March"]}).to_excel(workbook, sheet_name="Read me")
        FRAME.to_excel(workbook, sheet_name="March")
    assert words_of_rows(tmp_path / "a.xlsx") == WORDS
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        for sheet in ("March", "April"):
            FRAME.to_excel(workbook, sheet_name=sheet)
    assert_refused(run("tokenize", tmp_path / "a.xlsx"), 65, "'March', 'April'")


@pytest.mark.parametrize(("name", "package"), [("a.parquet", "pyarrow"), ("a.xlsx", "openpyxl")])
def test_a_missing_engine_is_named(name, package, tmp_path, monkeypatch):
    WRITERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, package, None)
    assert_refused(run("tokenize", tmp_path / name), 69, f"pip install {package}")


@pytest.mark.parametrize("name", ["contact-form.csv", "html-bodies.csv", "posts.jsonl"])
def test_a_table_on_stdin_is_read_as_its_file(name):
    content = (CASES / name).read_bytes()
    assert words_of_rows(stdin=gzip.compress(content)) == words_of_rows(CASES / name)


def test_a_column_option_makes_stdin_a_table():
    table = (CASES / "contact-form.csv").read_bytes()
    assert words_of_rows("--text-column", "name", stdin=table) == [{"bob"}, {"kim"}, {"ana"}]


def test_text_cannot_turn_itself_into_a_table_under_exit_code(text_model):
    table = (CASES / "contact-form.csv").read_bytes()
    done = run("classify", "--exit-code", "--json", "-m", text_model, stdin=table)
    assert (done.returncode in (0, 1, 2), json.loads(done.stdout)["source"]) == (True, "-")


def test_each_line_is_a_text(tmp_path):
    content = "Subject: win\r\n\ncafé crème".encode()
    expected = [{"subject", "win"}, set(), {"café", "crème"}]
    assert words_of_rows("--lines", stdin=content) == expected
    assert words_of_rows("--lines", saved(tmp_path, content)) == expected
    latin = content.decode().encode("latin-1")
    assert words_of_rows("--lines", "--encoding", "latin-1", stdin=latin) == expected
    assert b"line 3 is not utf-8" in run("tokenize", "--lines", stdin=latin, check=True).stderr
    ham, spam = saved(tmp_path, "lunch\n\nnoon\n", "ham"), saved(tmp_path, "prize\n", "spam")
    [info] = run_json("train", "--lines", "--ham", ham, "--spam", spam, "-m", tmp_path / "model")
    assert info["messages"] == {"ham": 2, "spam": 1}
    assert_refused(run("tokenize", "--lines", "--text-column", 1), 64, "choose one")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("read_bytes", [1, 3, 1000])
def test_lines_do_not_depend_on_where_a_read_ends(read_bytes, encoding, tmp_path, monkeypatch):
    monkeypatch.setattr("nbspam.sources.lines._READ_BYTES", read_bytes)
    path = saved(tmp_path, "café\r\n\r\none\rtwo words\nlast".encode(encoding))
    expected = [{"café"}, set(), {"one"}, {"two", "words"}, {"last"}]
    assert words_of_rows("--lines", "--encoding", encoding, path) == expected


@pytest.mark.parametrize("form", [[], ["--json"], ["--csv"]])
def test_each_line_is_answered_before_the_next_is_sent(form, text_model):
    command = [NBSPAM, "classify", "--lines", "-m", text_model, *form]
    environment = {**os.environ, "PYTHONUNBUFFERED": ""}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, bufsize=0, env=environment, **pipes) as process:
        for number in range(1, 13):
            process.stdin.write(b"see you at lunch\n")
            reply = b""
            while b"-:%d" % number not in reply:
                assert select.select([process.stdout], [], [], 60)[0]
                reply = process.stdout.readline()
                assert reply
    assert process.returncode == 0


def test_a_form_post_is_all_text():
    post = CASES / "form-post.txt"
    assert (
        words_of_rows(post) == words_of_rows(stdin=post.read_bytes()) == [words(post.read_text())]
    )
    assert {"hello", "urgent", "prize"} <= words(post.read_bytes())


@pytest.mark.parametrize(
    ("raw", "is_text"),
    [
        (b"From: b@x.org\nSubject: Hello\nEnquiry: prize\n\n", True),
        (b"Subject: Hello\nMessage: prize\n\nand a second paragraph\n", True),
        (b"Subject: Hello prize\n\n", False),
        (b"Message-ID: <1@x.org>\nSubject: Hello\nMessage: prize\n", False),
        (b"From: b@x.org\nSubject: Hello\nStatus: prize\n\nbody\n", False),
    ],
)
def test_only_a_form_post_loses_its_headers(raw, is_text):
    tokens = nbspam.tokenize(raw)
    assert ("prize" in tokens, "subject:hello" in tokens) == (is_text, not is_text)


def test_quoted_html_is_neither_split_nor_read_as_words():
    table = CASES / "html-bodies.csv"
    assert words_of_rows(table)[0] == set("shall we try the café at noon".split())
    assert words_of_rows(table, "--text-column", 1)[2] == {"parcel"}
    assert words("<p>caf&eacute;</p>") == {"café"}
    assert words("if a <b then <3 you") >= {"if", "then", "you"}


def test_kept_columns_let_results_be_joined(tmp_path, text_model):
    table = saved(tmp_path, "id,label,text,score\n007,spam,win a prize,5\n008,ham,see you,=1\n")
    line = ["classify", table, "-m", text_model]
    first, second = csv.DictReader(
        io.StringIO(run(*line, "--keep-all-columns", "--csv").stdout.decode())
    )
    assert list(first)[:5] == ["id", "input_label", "text", "input_score", "source"]
    assert (first["id"], first["input_score"], second["input_score"]) == ("007", "5", "'=1")
    results = run_json(*line, "--keep-column", "ID", "--keep-column", 4)
    assert [(result["id"], result["input_score"]) for result in results] == [
        ("007", "5"),
        ("008", "=1"),
    ]
    assert_refused(run(*line, "--keep-column", "nr", "--csv"), 65, "--keep-column", "'id'")
    assert_refused(run(*line, "--keep-column", "id"), 64, "--csv")
    other = CASES / "contact-form.csv"
    assert_refused(run(*line, other, "--keep-all-columns", "--csv"), 64, "other columns")


def test_kept_columns_stay_with_their_rows_across_workers(tmp_path, text_model):
    table = saved(tmp_path, "id,text\n" + "".join(f"{n},{TEXTS[n % 4]}\n" for n in range(2, 3002)))
    results = run_json("classify", table, "--keep-column", "id", "-j", 2, "-m", text_model)
    assert [result["source"] for result in results] == [f"{table}:{n}" for n in range(2, 3002)]
    assert [result["id"] for result in results] == [str(n) for n in range(2, 3002)]


def test_classify_says_once_that_the_input_is_of_another_kind(text_model, sample_model):
    mail, texts = [SAMPLE / "new"], ["--text", "thanks", "--text", "see you"]
    [note] = run("classify", *mail, "-m", text_model).stderr.decode().splitlines()
    assert "This is mail" in note and "nbspam train --ham" in note
    [note] = run("classify", *texts, "-m", sample_model).stderr.decode().splitlines()
    assert "trained on mail" in note and "nbspam train TABLE" in note
    assert b"This is mail" in run("classify", "--exit-code", "-m", text_model, stdin=SPAM).stderr
    assert run("classify", *mail, "-m", sample_model).stderr == b""
    assert run("classify", *texts, "-m", text_model).stderr == b""


@pytest.mark.parametrize("options", [[SAMPLE / "texts.csv"], ["--words-only"]])
def test_a_model_that_may_know_both_kinds_says_nothing(options, tmp_path):
    run("train", SAMPLE / "labelled", *options, "-k", 1, "-m", tmp_path / "model", check=True)
    assert run("classify", "--text", "thanks", "-m", tmp_path / "model").stderr == b""
    assert run("classify", SAMPLE / "new", "-m", tmp_path / "model").stderr == b""
