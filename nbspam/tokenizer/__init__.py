"""A message to its features. docs/tokens.md describes them, and how they may change."""

import warnings
from typing import NamedTuple

from nbspam.mail.message import MAX_TEXT_BYTES, ParsedMessage, from_text, parse
from nbspam.tokenizer import body, headers, ngrams

Content = bytes | bytearray | str  # raw mail, or as text a body alone

# The prefixes of the headers' tokens: those for the way that a message came, and those for what
# its sender wrote. Every other token is the body's.
TRACE_PREFIXES = (b"received:", b"auth:")
SENDER_PREFIXES = tuple(
    b"agree: boundary: cc: date: from: has: id: list: mailer: order: reply-to: sender: signer: "
    b"subject: to: zone:".split()
)

_COLON = ord(":")


class Sections(NamedTuple):
    """A message's tokens, in three sets with nothing in common."""

    body: set[bytes]
    sender: set[bytes]
    route: set[bytes]

    def written(self) -> set[bytes]:
        """The tokens that are the same by whichever way the message comes."""
        return self.body | self.sender


class Features(NamedTuple):
    """What a model sees of one message.

    A token is UTF-8 with no white space. Body words are bare, and every other token has a prefix
    that ends in a colon. Tokens come in one string, with spaces between and perhaps with repeats,
    so that training need not make an object of each.
    """

    body: bytes
    headers: bytes = b""  # with the route's last, and none in common with `body`
    ngrams: bytes = b""  # hashed runs of bytes, which only a refined model reads

    def token_string(self) -> bytes:
        return b"%s %s" % (self.body, self.headers)

    def token_set(self) -> set[bytes]:
        """The binary features of naive Bayes."""
        return set(self.token_string().split())

    def sections(self) -> Sections:
        """The tokens, by where they come from."""
        starts = (self.headers.find(b" " + prefix) for prefix in TRACE_PREFIXES)  # in this order
        route = next((start for start in starts if start >= 0), len(self.headers))
        sender = set(self.headers[:route].split())
        return Sections(set(self.body.split()), sender, set(self.headers[route:].split()))


class Tokenizer(NamedTuple):
    """Reads messages. With `words_only` it gives the bare words alone, as a textbook would."""

    words_only: bool = False

    def parse(self, message: Content | ParsedMessage) -> ParsedMessage:
        """Decode a message. Bytes are raw mail; a string is a body alone."""
        if isinstance(message, ParsedMessage):
            return message
        if isinstance(message, str):
            return from_text(message)
        try:
            return parse(message)
        except Exception as fault:
            return _as_plain_text(message[:MAX_TEXT_BYTES].decode("latin-1"), fault)

    def features(self, message: Content | ParsedMessage, with_ngrams: bool = True) -> Features:
        """A message's features. Leave out the grams only if no refined model will see them."""
        return self.read_all([self.parse(message)], with_ngrams)[0]

    def read_all(self, messages: list[ParsedMessage], with_ngrams: bool) -> list[Features]:
        """The features of a few messages, which is quicker than one message at a time."""
        if not self.words_only:
            return _features_or_plain(messages, with_ngrams)
        bodies = [each.body.split() for each in _features_or_plain(messages, False)]
        return [Features(b" ".join(word for word in b if _COLON not in word)) for b in bodies]


def _features(messages: list[ParsedMessage], with_ngrams: bool) -> list[Features]:
    """The features of some messages. A step at a time keeps its code in the processor's cache."""
    bodies = list(map(body.read, messages))
    subjects = list(map(headers.subject_of, messages))
    sent = headers.tokens(messages, subjects, [each.link_hosts for each in bodies])
    texts = zip(subjects, [each.text for each in bodies], strict=True)
    hashed = ngrams.of(texts) if with_ngrams else [b""] * len(messages)
    return list(map(Features, [each.tokens for each in bodies], sent, hashed))


def _features_or_plain(messages: list[ParsedMessage], with_ngrams: bool) -> list[Features]:
    try:
        return _features(messages, with_ngrams)
    except Exception as fault:
        if len(messages) != 1:
            return [_features_or_plain([each], with_ngrams)[0] for each in messages]
        text = " ".join(part.text for part in messages[0].parts)
        return _features([_as_plain_text(text, fault)], with_ngrams)


def _as_plain_text(text: str, fault: Exception) -> ParsedMessage:
    """The message for a text that our parser failed on. In tests the warning is an error."""
    if isinstance(fault, MemoryError | ImportError):  # these say nothing about the parser
        raise fault
    warnings.warn(
        f"a fault in nbspam's parser ({type(fault).__name__}) made it read a message as plain "
        "text; please report it",
        RuntimeWarning,
        stacklevel=1,
    )
    return from_text(text.encode("ascii", "replace").decode())
