"""Each sample gives the words and link hosts of the plain text that it disguises."""

import json
from pathlib import Path

import pytest

from nbspam import tokenize
from nbspam.tokenizer.words import split
from tests.support import words

SAMPLES = Path(__file__).with_name("disguises")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text("utf-8"))


def words_and_hosts(message):
    return {token for token in tokenize(message) if ":" not in token or token.startswith("url:")}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", EXPECTED)
def test_each_sample_reads_as_its_plain_text(name, newline):
    raw = (SAMPLES / name).read_bytes().replace(b"\r\n", b"\n").replace(b"\n", newline)
    assert words_and_hosts(raw) == words_and_hosts(EXPECTED[name]) != set()


@pytest.mark.parametrize(
    "text",
    [
        *("invоiсе раyment", "INVОIСЕ РАYМЕNТ", "ΙΝVΟΙCΕ ΡΑΥΜΕΝΤ", "ιnνοιcε pαymεnτ"),
        *("invoicе paymenт", "inѵօice payment", "ᎥnvoᎥce ᏢᎪᎩment", "ınvoıce pɑyment"),
        *("ɪɴᴠᴏɪᴄᴇ ᴘᴀʏᴍᴇɴᴛ", "𝕚𝕟𝕧𝕠𝕚𝕔𝕖 𝓹𝓪𝔂𝓶𝓮𝓷𝓽", "𝐢𝐧𝐯о𝐢𝐜𝐞 ｐаｙｍｅｎｔ", "ⓘⓝⓥⓞⓘⓒⓔ ᵖᵃʸᵐᵉⁿᵗ"),
        *("🅸🅽🆅🅾\ufe0f🅸🅲🅴 🅟🅐🅨🅜🅔🅝🅣", "⒤⒩⒱⒪⒤⒞⒠ 🄿🄰🅈🄼🄴🄽🅃", "🇮🇳🇻🇴🇮🇨🇪 🇫🇷 payment"),
        *("inv\u200bо\u200dice pay\xadment", "\u202eeciovni\u202c payment"),
        "\u0336".join("invoice payment"),
        "\u0301\u0323\u0316\u034a".join("invoice payment "),
    ],
)
def test_disguised_letters_read_as_they_look(text):
    assert words(text) == {"invoice", "payment"}


@pytest.mark.parametrize(
    "text",
    [
        *(
            "оса сахар",
            "Оса и сахар у нас",
            "ΚΑΙ ΤΟ ΝΕΡΟ",
            "το νερό είναι κρύο",
            "він їсть і спить",
        ),
        *("купите iphone и сахар сейчас", "the word сахар is in совет оса", "let α be 5 μm"),
        *("kırmızı çiçek", "tiếng việt", "știință łódź", "мой ёж", "iphone 手机"),
    ],
)
def test_real_alphabets_stay_as_they_are(text):
    assert words(text) == {word.decode() for word in split(text)}
    assert "script:mixed" not in tokenize(text)


def test_a_word_wholly_of_look_alikes_goes_by_the_words_around_it():
    assert words("please сору this") == {"please", "copy", "this"}
    assert words("не верьте сору") == {"не", "верьте", "сору"}


def test_latin_letters_in_a_russian_word_read_as_russian():
    assert words("cкидкa нa caхар сегодня") == {"скидка", "на", "сахар", "сегодня"}


@pytest.mark.parametrize("text", ["раypal", "cкидкa", "accouпt", "http://xn--pypal-4ve.com/"])
def test_mixing_scripts_is_a_token(text):
    assert "script:mixed" in tokenize(text)
