import csv
import io

import pytest

from nbspam.cli.output import render


def written(capsys, rows, columns=None):
    render.csv_table(rows, columns)
    return capsys.readouterr().out


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\uff1d1"])
def test_text_is_never_a_formula(capsys, text):
    assert list(csv.reader(io.StringIO(written(capsys, [{text: text}])))) == [["'" + text]] * 2


def test_numbers_stay_numbers_and_text_stays_in_its_cell(capsys):
    row = {"weight": -1.5, "count": 3, "score": None, "subject": 'a;"b",\r\n=c\x1b'}
    assert written(capsys, [row]).splitlines() == [
        "weight,count,score,subject",
        r'-1.5,3,"","a;""b"",\r\n=c\x1b"',
    ]


def test_no_rows_give_a_header_alone(capsys):
    assert written(capsys, [], ["a", "b"]) == "a,b\n"
