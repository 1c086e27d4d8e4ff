"""Damaged stores give messages or a clear error. Any other exception fails."""

import io
import random
from pathlib import Path

import pytest

from nbspam import Inputs, NbspamError
from nbspam.sources import advice
from nbspam.sources.scan import Scan
from tests.sources.support import ENVELOPE, PACKERS, A, B, emlx, mbox_of, put, wrapped

ROUNDS = 120
SCRAPS = [*(bytes([byte]) for byte in b'\0\r\n\t ",;\\\xff'), b"\n\n", b"9" * 30, ENVELOPE, b"\n--"]
BOX = mbox_of(b"Content-Length: 11\nX-Mozilla-Status: 0001\n" + A, b"X-Status: D\n" + B, wrapped(A))
SAMPLES = {
    "box": BOX,
    "2025": BOX.replace(b"\n", b"\r"),
    "1.emlx": emlx(A, 1),
    "cur/1": wrapped(A),
    "index": b"ham a\n0 b\n",
    "a.csv": b'label,text\nham,"a, b"\nspam,c d\n',
    "a.tsv": b'ham\t"a b\nspam\tc d\n',
    "a.jsonl": b'{"label": "ham", "text": "a b"}\n{"label": "spam", "text": "c d", "id": [1]}\n',
    "a.json": b'[{"label": "ham", "text": "a b"},\n {"label": "spam", "text": "c d"}]',
    "a.txt": (Path(__file__).with_name("r_tables") / "default.txt").read_bytes(),
}


def damaged(raw, draws):
    for _ in range(draws.randint(1, 4)):
        start = draws.randint(0, len(raw))
        end = start + draws.choice([0, 0, 1, 1, 5, len(raw)])
        scrap = draws.choice([b"", draws.randbytes(1), draws.choice(SCRAPS), raw[:start][-20:]])
        raw = raw[:start] + scrap + raw[end:]
    return raw


def outcome(inputs, need_labels):
    log = Scan(need_labels)
    try:
        for item in inputs.read(log):
            assert isinstance(item.content, bytes | str)
    except NbspamError as error:
        assert "\n" not in str(error)
        return "refused"
    inputs.total()
    advice.warnings(log)
    return "read"


@pytest.mark.parametrize("name", [*SAMPLES, *PACKERS])
def test_damage(name, tmp_path, monkeypatch):
    draws = random.Random(name)
    sample = SAMPLES.get(name) or PACKERS[name](BOX)
    has_labels = name == "index" or name.startswith("a.")
    monkeypatch.chdir(tmp_path)
    put(tmp_path, {"a": A, "b": B})
    path = name.partition("/")[0]
    for number in range(ROUNDS // 4 if has_labels else ROUNDS):
        raw = damaged(sample, draws) if number else sample
        put(tmp_path, {name: raw})
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(raw))))
        result = outcome(Inputs([path]) if has_labels else Inputs(ham=[path]), True)
        assert number or result == "read"
        outcome(Inputs([path]), False)
        outcome(Inputs([path], lines=True), False)
        outcome(Inputs(spam=["-"], mbox=bool(number % 2)), True)
