"""Turn a message into its features. docs/tokens.md describes them, and how they may change."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from nbspam.mail.message import MAX_TEXT_BYTES, ParsedMessage, from_text, has_html_tags, parse
from nbspam.tokenizer import body, headers, ngrams

# Bytes are a raw message with its headers. A string is a bare text, such as a table's cell.
Content = bytes | bytearray | str

# The prefixes of the tokens from the trace headers, which servers add on the message's way.
TRACE_PREFIXES = (b"received:", b"auth:")
# The prefixes of the tokens from the headers that the sender wrote. Other tokens are the body's.
SUBJECT_PREFIX = b"subject:"
SENDER_PREFIXES = tuple(
    b"agree: boundary: cc: date: from: has: id: list: mailer: order: reply-to: sender: signer: "
    b"subject: to: zone:".split()
)


def is_header_token(token: bytes) -> bool:
    """Return whether a token comes from a header other than the subject."""
    is_in_headers = token.startswith(SENDER_PREFIXES) or token.startswith(TRACE_PREFIXES)
    return is_in_headers and not token.startswith(SUBJECT_PREFIX)


class Sections(NamedTuple):
    """A message's tokens, in three sets that have no token in common."""

    body: set[bytes]
    sender: set[bytes]  # From the headers that the sender wrote, including the subject.
    trace: set[bytes]  # From the Received and authentication headers.

    def written(self) -> set[bytes]:
        """Return the tokens that do not depend on which servers carried the message."""
        return self.body | self.sender


class Features(NamedTuple):
    """What a model sees of one message.

    A token is UTF-8 with no white space. Body words are bare, and every other token has a prefix
    that ends in a colon. The tokens are kept in strings, with spaces between them and perhaps with
    repeats, so that training need not make an object for each one.
    """

    body: bytes
    headers: bytes = b""  # The trace headers' tokens come last.
    ngrams: bytes = b""  # Hashed character n-grams, which only a model with SVMs reads.

    def token_string(self) -> bytes:
        """Return all the tokens in one string."""
        return b"%s %s" % (self.body, self.headers)

    def token_set(self) -> set[bytes]:
        """Return the different tokens, which are the binary features of naive Bayes."""
        return set(self.token_string().split())

    def sections(self) -> Sections:
        """Return the different tokens, divided by where they come from."""
        body, sender, trace = self.section_strings()
        return Sections(set(body.split()), set(sender.split()), set(trace.split()))

    def section_strings(self) -> tuple[bytes, bytes, bytes]:
        """Return the tokens of each of the `Sections`, as one string."""
        if self.headers:
            for prefix in TRACE_PREFIXES:  # The tokens come in the order of these prefixes.
                if (start := self.headers.find(b" " + prefix)) >= 0:
                    return self.body, self.headers[:start], self.headers[start:]
        return self.body, self.headers, b""


class Tokenizer(NamedTuple):
    """Reads messages. With `words_only` it gives only the body's words, as a textbook would.

    >>> sorted(Tokenizer(words_only=True).features("Win a PRIZE").token_set())
    [b'a', b'prize', b'win']
    """

    words_only: bool = False

    def parse(self, message: Content | ParsedMessage) -> ParsedMessage:
        """Decode a message, unless that has been done already. Any bytes give a result."""
        if isinstance(message, ParsedMessage):
            return message
        if isinstance(message, str):
            return from_text(message)
        try:
            return parse(message)
        except Exception as fault:
            return _as_plain_text(message[:MAX_TEXT_BYTES].decode("latin-1"), fault)

    def parse_all(self, messages: Iterable[Content | ParsedMessage]) -> list[str | ParsedMessage]:
        """Parse messages, but leave each plain text as a string, which is quicker to tokenize."""
        return [
            message
            if isinstance(message, str) and ("<" not in message or not has_html_tags(message))
            else self.parse(message)
            for message in messages
        ]

    def features(self, message: Content | ParsedMessage, with_ngrams: bool = True) -> Features:
        """Return a message's features. Leave out the n-grams only if no SVM will see them."""
        return self.read_all([message], with_ngrams)[0]

    def read_all(
        self, messages: Sequence[Content | ParsedMessage], with_ngrams: bool
    ) -> list[Features]:
        """Return the features of a few messages, which is quicker than one message at a time.

        A message that the tokenizer fails on is read as plain text.
        """
        prepared = self.parse_all(messages)
        try:
            return self._features(prepared, with_ngrams)
        except Exception as fault:
            if len(messages) != 1:
                return [self.features(message, with_ngrams) for message in prepared]
            text = " ".join(part.text for part in self.parse(prepared[0]).parts)
            return self._features([_as_plain_text(text, fault)], with_ngrams)

    def _features(self, messages: list[str | ParsedMessage], with_ngrams: bool) -> list[Features]:
        # Each step runs on all the messages, which keeps its code in the processor's cache.
        words_only = self.words_only
        bodies = [
            body.read_text(message, words_only)
            if isinstance(message, str)
            else body.read(message, words_only)
            for message in messages
        ]
        body_tokens = [tokens for tokens, _, _ in bodies]
        if words_only:
            return list(map(Features, body_tokens))

        subjects, header_tokens = _read_headers(messages, [hosts for _, _, hosts in bodies])
        if with_ngrams:
            hashes = ngrams.of(zip(subjects, [text for _, text, _ in bodies], strict=True))
        else:
            hashes = [b""] * len(messages)
        return list(map(Features, body_tokens, header_tokens, hashes))


def _read_headers(
    messages: list[str | ParsedMessage], link_hosts: list[Collection[bytes]]
) -> tuple[list[str], list[bytes]]:
    """Return each message's subject and header tokens. A bare text has neither."""
    mail = {at: message for at, message in enumerate(messages) if not isinstance(message, str)}
    mail_subjects = [headers.subject_of(message) for message in mail.values()]
    mail_tokens = headers.tokens(
        list(mail.values()), mail_subjects, [link_hosts[at] for at in mail]
    )
    subjects, tokens = [""] * len(messages), [b""] * len(messages)
    for at, subject, header_tokens in zip(mail, mail_subjects, mail_tokens, strict=True):
        subjects[at], tokens[at] = subject, header_tokens
    return subjects, tokens


def _as_plain_text(text: str, fault: Exception) -> ParsedMessage:
    """Return a message for a text that our parser failed on. In tests the warning is an error."""
    if isinstance(fault, MemoryError | ImportError):  # These are not faults of the parser.
        raise fault
    warnings.warn(
        f"a fault in nbspam's parser ({type(fault).__name__}) made it read a message as plain "
        "text; please report it",
        RuntimeWarning,
        stacklevel=1,
    )
    # Without any tags the text cannot reach the HTML reader, where the fault may have been.
    return from_text(text.encode("ascii", "replace").decode().replace("<", " "))
