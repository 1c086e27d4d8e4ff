"""Tokenizer 2: mail as its reader sees it. docs/tokens.md describes the tokens."""

from itertools import repeat

from nbspam.mail.message import ParsedMessage
from nbspam.tokenizers import Features
from nbspam.tokenizers.v1.headers import subject_of
from nbspam.tokenizers.v2 import body, grams, headers
from nbspam.tokenizers.v2.body import parse as parse

SETTINGS = body.SETTINGS


def features(messages: list[ParsedMessage], with_grams: bool, with_others: bool) -> list[Features]:
    """For each message, the tokens of what a reader sees, and of who sent it and how."""
    readings = [body.read(message, with_others) for message in messages]
    subjects = list(map(subject_of, messages))
    sent = headers.tokens(messages, subjects, [bodies[0].link_hosts for bodies in readings])
    texts = (
        (subject, each.text)
        for subject, bodies in zip(subjects, readings, strict=True)
        for each in bodies
    )
    hashed = iter(grams.of(texts)) if with_grams else repeat(b"")
    found = []
    for bodies, tokens in zip(readings, sent, strict=True):
        shown, *others = [Features(b.tokens, tokens, next(hashed), (), b.name) for b in bodies]
        found.append(shown._replace(others=tuple(others)) if others else shown)
    return found
