"""Mail whose words are easily missed."""

import json
from pathlib import Path

import pytest

from tests.support import words
from tests.tokenizer.limits import HTML
from tests.tokenizer.test_disguises import words_and_hosts

SAMPLES = Path(__file__).with_name("misread")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", [name for name in EXPECTED if "shown" in EXPECTED[name]])
def test_what_each_sample_shows_is_read(name):
    raw = (SAMPLES / name).read_bytes()
    assert words_and_hosts(raw) >= words_and_hosts(EXPECTED[name]["shown"]) != set()


def test_a_page_whose_tags_a_browser_would_copy_endlessly():
    assert words(HTML + b"<p>" + b"<b a=1>" * 4000 + b"<p>x" * 4000) == {"x"}
