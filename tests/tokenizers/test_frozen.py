"""Saved models hold these tokens. docs/tokens.md says when a digest may change."""

import json
from hashlib import sha256
from pathlib import Path

import pytest

from nbspam import tokenize
from nbspam.tokenizers import Tokenizer
from tests.mail.test_message import CASES, FAULTS
from tests.support import SAMPLE
from tests.tokenizers.limits import LIMITS

MESSAGES = {
    **LIMITS,
    **{name: lambda raw=raw: raw for name, raw in FAULTS.items()},
    **{path.name: path.read_bytes for path in [*CASES.glob("*.eml"), *SAMPLE.rglob("*.eml")]},
}
MESSAGES.update(
    (path.name, path.read_bytes) for path in Path(__file__).with_name("disguises").glob("*.eml")
)


def pinned(version):
    return json.loads(Path(__file__).with_name(f"digests-{version}.json").read_text())


def digest(tokens):
    return sha256(" ".join(tokens).encode()).hexdigest()[:16]


def digest_with_grams(raw, version):
    return digest([*tokenize(raw, version=version), Tokenizer(version).features(raw).grams.hex()])


@pytest.mark.parametrize(("name", "released"), pinned(1).items())
def test_the_whole_token_set_of_version_1_is_as_released(name, released):
    assert digest(tokenize(MESSAGES[name](), version=1)) == released


@pytest.mark.parametrize(("name", "released"), pinned(2).items())
def test_the_tokens_and_grams_of_version_2_are_as_released(name, released):
    assert digest_with_grams(MESSAGES[name](), 2) == released
