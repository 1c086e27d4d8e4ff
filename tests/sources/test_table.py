import gzip
from pathlib import Path

import pytest

from nbspam import Inputs, NbspamError
from nbspam.sources.tables.table import MAX_ROW_CHARACTERS
from tests.sources.support import PACKERS, items_in

ROWS = [("ham", "see you, café"), ("spam", "Subject: win now"), ("ham", "NA")]
CLEAN = 'label,text\nham,"see you, café"\nspam,Subject: win now\nham,NA\n'
BODY = CLEAN.partition("\n")[2]
FORMS = {
    "clean": CLEAN,
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no header": BODY,
    "other names": "Verdict,Wording\n" + BODY,
    "capitals": CLEAN.replace("label,text", " Label , TEXT").replace("ham", "HAM"),
    "titles and empty rows": "Mail export\nMade on Monday, by hand\n\n"
    + CLEAN.replace("\n", "\n,\n\n"),
    "title padded with separators": "Mail export,\n" + CLEAN,
    "header again": CLEAN.replace("ham,NA", "label,text\nham,NA"),
    "semicolons": "sep=;\nlabel;text\nham;see you, café\nspam;Subject: win now\nham;NA\n",
    "tabs": "ham\tsee you, café\nspam\tSubject: win now\nham\tNA\n",
    "quoted tabs": '"ham"\t"see you, café"\n"spam"\t"Subject: win now"\n"ham"\t"NA"\n',
    "spaces, as R writes": '"label" "text" \n"1" "ham" "see you, café" \n'
    '"2" "spam" "Subject: win now" \n"3" "ham" NA \n',
    "ones and zeros": 'text,spam\n"see you, café",0\nSubject: win now,1\nNA,0.0\n',
    "long numbers": 'text,spam\n"see you, café",0.00\nSubject: win now,1e+00\nNA,0\n',
    "more columns": ',label,text,label_num\n1,ham,"see you, café",0\n'
    "2,spam,Subject: win now,1\n3,ham,NA,0",
    "spare columns": 'v1,v2,,,\nham,"see you"," café",,\nspam,Subject: win now,,,\nham,NA,,,\n',
}


def read(tmp_path, content, name="mail.csv", need_labels=True, **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(item.label, item.content) for item in items_in(Inputs([path], **options), need_labels)]


@pytest.mark.parametrize("form", FORMS)
def test_tables_as_people_save_them(form, tmp_path):
    assert read(tmp_path, FORMS[form]) == ROWS
    assert read(tmp_path, FORMS[form], need_labels=False) == [("", text) for _, text in ROWS]


def test_bare_quotes_in_tsv_swallow_no_rows(tmp_path):
    found = read(tmp_path, 'ham\t"Hello there\nspam\twin 5"\nham\tok\n', name="SMS")
    assert found == [("ham", '"Hello there'), ("spam", 'win 5"'), ("ham", "ok")]


def test_other_classes_keep_their_numbers(tmp_path):
    found = read(tmp_path, "text,label\na,0\nb,1\nc,2\n")
    assert [label for label, _ in found] == ["0", "1", "2"]


def test_named_and_numbered_columns(tmp_path):
    table = "x,y,z\nwork,a b,c d\nhome,e f,g h\n"
    expected = [("work", "c d"), ("home", "g h")]
    assert read(tmp_path, table, label_column="X", text_column="z") == expected
    assert read(tmp_path, table[6:], label_column="1", text_column="3") == expected


def test_a_lone_column_can_be_classified(tmp_path):
    assert read(tmp_path, "text\nwin now\nsee you\n", need_labels=False) == [
        ("", "win now"),
        ("", "see you"),
    ]


def test_a_lone_column_keeps_its_unquoted_commas(tmp_path):
    found = read(tmp_path, "text\nwin, win now\nsee\0you, Kim\n", need_labels=False)
    assert [text for _, text in found] == ["win,win now", "see\0you,Kim"]


def test_another_encoding_is_read_when_named(tmp_path):
    assert read(tmp_path, CLEAN.encode("latin-1"), encoding="latin-1") == ROWS


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (CLEAN.encode("latin-1"), {}, "--encoding"),
        (CLEAN.encode("utf-16"), {}, "--encoding"),
        (CLEAN, {"encoding": "klingon"}, "klingon"),
        (CLEAN, {"text_column": "body"}, "'body'.*'label', 'text'"),
        ("label,text,message\nham,a b,c d\n", {}, "--text-column"),
        (CLEAN + "Total,3\n", {}, "row 5 has 'Total'"),
        (CLEAN + ",no label\n", {}, "row 5"),
        (CLEAN + 'spam,"never closed\n', {}, "quotes"),
        ("label,text\n", {}, "no messages"),
        ("", {}, "no messages"),
    ],
)
def test_what_is_not_plain_is_named(content, options, words, tmp_path):
    with pytest.raises(NbspamError, match=words):
        read(tmp_path, content, **options)


@pytest.mark.parametrize("packer", PACKERS)
def test_a_compressed_table(packer, tmp_path):
    assert read(tmp_path, PACKERS[packer](CLEAN.encode()), name="mail.csv.gz") == ROWS
    assert len(read(tmp_path, PACKERS[packer](CLEAN.encode()), "a.CSV.xz", need_labels=False)) == 3


def test_a_row_has_a_limit_however_it_is_packed(tmp_path):
    packed = gzip.compress(b'label,text\nham,"' + b"a" * (MAX_ROW_CHARACTERS + 1), 1)
    with pytest.raises(NbspamError, match="which is the limit"):
        read(tmp_path, packed, name="a.csv.gz")


# One data frame, as R's write.table and write.csv2 saved it with various options.
@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("r_tables").iterdir()), ids=lambda path: path.name
)
def test_tables_from_r(path):
    texts = ["see you, café", 'say "win" now', 'two\nlines "q"', "C:\\temp\\", "it's 5\" long"]
    expected = list(zip(["ham", "spam", "ham", "spam", "ham"], texts, strict=True))
    assert [(item.label, item.content) for item in items_in(Inputs([path]))] == expected
    assert [item.content for item in items_in(Inputs([path]), False)] == texts


def test_row_names_without_quotes(tmp_path):
    table = "label\ttext\n1\tham\tsee you, café\n3\tspam\tSubject: win now\n4\tham\tNA\n"
    assert read(tmp_path, table) == ROWS
