"""Tokenizer 2: mail as its reader sees it. docs/tokens.md describes the tokens."""

from nbspam.mail.message import ParsedMessage
from nbspam.tokenizers import Features
from nbspam.tokenizers.v1.headers import subject_of
from nbspam.tokenizers.v2 import body, grams, headers
from nbspam.tokenizers.v2.body import parse as parse

SETTINGS = body.SETTINGS


def features(message: ParsedMessage, with_grams: bool, with_others: bool) -> Features:
    """The tokens of what a reader sees, and of who sent it and how."""
    bodies = body.read(message, with_others)
    subject = subject_of(message)
    sent = headers.tokens(message, subject, bodies[0].link_hosts)
    shown, *others = [
        Features(b.tokens, sent, grams.of(subject, b.text) if with_grams else b"", (), b.name)
        for b in bodies
    ]
    return shown._replace(others=tuple(others)) if others else shown
