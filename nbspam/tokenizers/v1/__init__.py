"""Tokenizer 1. It is released, and so frozen: only a crash may become a result."""

from nbspam.mail.message import ParsedMessage
from nbspam.mail.message import parse as parse
from nbspam.tokenizers import Features
from nbspam.tokenizers.v1 import body, headers, words

SETTINGS = (
    f"max_words={words.MAX_WORDS} max_word_bytes={words.MAX_WORD_BYTES} "
    f"paired_words={body.PAIRED_WORDS}"
)


def features(messages: list[ParsedMessage], with_grams: bool, with_others: bool) -> list[Features]:
    """This version has no grams, and one reading."""
    return [Features(body.tokens(each.parts), headers.tokens(each)) for each in messages]
