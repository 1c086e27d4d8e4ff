"""A message to its tokens. A token is UTF-8, with no white space or control character.

Saved models hold these tokens, so any change to them needs a new VERSION. See docs/model-file.md.
"""

from nbspam.features import body, headers, words
from nbspam.mail.message import Message

VERSION = 1
SETTINGS = (
    f"max_words={words.MAX_WORDS} max_word_bytes={words.MAX_WORD_BYTES} "
    f"paired_words={body.PAIRED_WORDS}"
)


def tokens(message: Message) -> tuple[bytes, bytes]:
    """The body's tokens and the headers', which have none in common.

    Each is one string, with spaces between and with repeats, so that training need not make an
    object of every token. Body words are bare; other tokens have a prefix that ends in a colon.
    """
    return body.tokens(message.parts), headers.tokens(message)
