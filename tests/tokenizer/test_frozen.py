"""Saved models hold these tokens. docs/tokens.md says when a digest may change."""

import json
from hashlib import sha256
from pathlib import Path

import pytest

from nbspam import tokenize
from nbspam.tokenizer import Tokenizer
from tests.mail.test_message import CASES, FAULTS
from tests.support import SAMPLE
from tests.tokenizer.limits import LIMITS

MESSAGES = {
    **LIMITS,
    **{name: lambda raw=raw: raw for name, raw in FAULTS.items()},
    **{path.name: path.read_bytes for path in [*CASES.glob("*.eml"), *SAMPLE.rglob("*.eml")]},
}
MESSAGES.update(
    (path.name, path.read_bytes) for path in Path(__file__).with_name("disguises").glob("*.eml")
)


PINNED = json.loads(Path(__file__).with_name("digests.json").read_text())


def digest(raw):
    tokens = [*tokenize(raw), Tokenizer().features(raw).ngrams.hex()]
    return sha256(" ".join(tokens).encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", PINNED)
def test_the_tokens_and_ngrams_are_as_released(name):
    assert digest(MESSAGES[name]()) == PINNED[name]
