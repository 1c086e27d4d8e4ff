"""A message to its features, by the version of the tokenizer that a model names.

Saved models hold tokens, so version 1 never changes, and version 2 is only mended or added to.
docs/tokens.md has the rules.
"""

from functools import cache
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from nbspam.errors import UsageError
from nbspam.mail.message import MAX_TEXT_BYTES, ParsedMessage, from_text

VERSIONS = (1, 2)
NEWEST = VERSIONS[-1]

Content = bytes | bytearray | str  # raw mail, or as text a body alone

# The prefixes of the headers' tokens: those for the way that a message came, and those for what
# its sender wrote. Every other token is the body's.
ROUTE_PREFIXES = (b"received:", b"auth:")
SENDER_PREFIXES = tuple(
    b"agree: boundary: cc: date: from: has: id: list: mailer: order: reply-to: sender: signer: "
    b"subject: to: zone:".split()
)

# The readings of a message.
SHOWN = "shown"
WITH_HIDDEN = "with_hidden"  # and with the alternatives that are not shown
HIDDEN_ALONE = "hidden_alone"  # one such text
SURELY_SEEN = "surely_seen"  # without documents, and text that only some programs show

_COLON = ord(":")


class Sections(NamedTuple):
    """A message's tokens, in three sets with nothing in common."""

    body: set[bytes]
    sender: set[bytes]
    route: set[bytes]

    def written(self) -> set[bytes]:
        """Those that are the same by whichever way the message comes."""
        return self.body | self.sender


class Features(NamedTuple):
    """What a model sees of one message.

    A token is UTF-8 with no white space. Body words are bare, and every other token has a prefix
    that ends in a colon. Tokens come in one string, with spaces between and perhaps with repeats,
    so that training need not make an object of each.
    """

    body: bytes
    headers: bytes = b""  # with the route's last, and none in common with `body`
    grams: bytes = b""  # hashed runs of bytes, which only a refined model reads
    others: tuple["Features", ...] = ()  # more readings, in case a reader sees more or less
    name: str = SHOWN  # of this reading

    def token_string(self) -> bytes:
        """All the tokens."""
        return b"%s %s" % (self.body, self.headers)

    def token_set(self) -> set[bytes]:
        """The binary features of naive Bayes."""
        return set(self.token_string().split())

    def sections(self) -> Sections:
        """The same, by where they come from."""
        sender, route = self.sender_and_route()
        return Sections(set(self.body.split()), sender, route)

    def sender_and_route(self) -> tuple[set[bytes], set[bytes]]:
        """The headers' two sections."""
        for prefix in ROUTE_PREFIXES:  # which come in this order
            if (start := self.headers.find(b" " + prefix)) >= 0:
                return set(self.headers[:start].split()), set(self.headers[start:].split())
        return set(self.headers.split()), set()


class _Version(Protocol):
    SETTINGS: str

    def parse(self, raw: bytes | bytearray) -> ParsedMessage: ...
    def features(
        self, messages: list[ParsedMessage], with_grams: bool, with_others: bool
    ) -> list[Features]: ...


class Tokenizer(NamedTuple):
    """A version. With `words_only` it gives the bare words alone, as a textbook would."""

    version: int = NEWEST
    words_only: bool = False

    @property
    def settings(self) -> str:
        """What a model file records beside the version."""
        return _module(self.version).SETTINGS + " words_only" * self.words_only

    def parse(self, message: Content | ParsedMessage) -> ParsedMessage:
        """Bytes are raw mail; a string is a body alone."""
        if isinstance(message, ParsedMessage):
            return message
        if isinstance(message, str):
            return from_text(message)
        parse = _module(self.version).parse
        try:
            return parse(message)
        except (MemoryError, ImportError):  # no fault of the message's
            raise
        except Exception:  # any bytes get a verdict, whatever a parser makes of them
            return from_text(message[:MAX_TEXT_BYTES].decode("ascii", "replace"))

    def features(self, message: Content | ParsedMessage, with_grams: bool = True) -> Features:
        """The message as shown, which is the reading that is learned.

        Leave out the grams only where no refined model will ever see the result.
        """
        return self.read_all([self.parse(message)], with_grams, with_others=False)[0]

    def readings(self, message: Content | ParsedMessage, with_grams: bool = True) -> Features:
        """The same with its `others`, to be judged by the spammiest."""
        return self.read_all([self.parse(message)], with_grams, with_others=True)[0]

    def read_all(
        self, messages: list[ParsedMessage], with_grams: bool, with_others: bool
    ) -> list[Features]:
        """Either of those for a few messages.

        Each step is done for all before the next, which keeps its code in the processor's cache.
        """
        if not self.words_only:
            return self._features(messages, with_grams, with_others)
        bodies = [each.body.split() for each in self._features(messages, False, False)]
        return [Features(b" ".join(word for word in b if _COLON not in word)) for b in bodies]

    def _features(
        self, messages: list[ParsedMessage], with_grams: bool, with_others: bool
    ) -> list[Features]:
        features = _module(self.version).features
        try:
            return features(messages, with_grams, with_others)
        except (MemoryError, ImportError):
            raise
        except Exception:  # as in `parse`
            if len(messages) > 1:
                return [self._features([each], with_grams, with_others)[0] for each in messages]
            text = " ".join(part.text for part in messages[0].parts)
            plain = from_text(text.encode("ascii", "replace").decode())
            return features([plain], with_grams, False)


@cache
def _module(version: int) -> _Version:
    if version not in VERSIONS:
        raise UsageError(f"there is no tokenizer {version}; give a version from 1 to {NEWEST}")
    return cast(_Version, import_module(f"nbspam.tokenizers.v{version}"))
