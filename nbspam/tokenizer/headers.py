"""Tokens from a message's header fields: what its sender wrote, and the way that it came.

Only the fields named here are read. That is what keeps out every filter's verdict and all
mailbox state, whatever their fields are called.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise

from nbspam.mail import authentication, charsets
from nbspam.mail.addresses import address_token, names_another, registered
from nbspam.mail.headers import Fields, first
from nbspam.mail.message import ParsedMessage
from nbspam.tokenizer import words
from nbspam.tokenizer.words import prefixed

MAX_FIELD_CHARACTERS = 1000
_MAX_RECEIVED = 30
_MAX_AUTHENTICATIONS = 5
_SHORT_FIELD_BYTES = 200

_WORDS_OF = {
    b"from": b"from:",
    b"reply-to": b"reply-to:",
    b"to": b"to:",
    b"cc": b"cc:",
    b"list-id": b"list:",
    b"x-mailer": b"mailer:",
    b"user-agent": b"mailer:",
}
_PRESENCE_OF = frozenset(
    b"cc reply-to sender date message-id mime-version content-type content-disposition "
    b"content-language in-reply-to references organization precedence importance errors-to "
    b"list-id list-unsubscribe list-post mailing-list user-agent thread-index dkim-signature "
    b"domainkey-signature x-mailer x-priority x-msmail-priority x-mimeole x-sender "
    b"x-originating-ip x-accept-language x-authentication-warning auto-submitted feedback-id "
    b"list-unsubscribe-post x-php-originating-script".split()
)
_ORDER_OF = (_PRESENCE_OF - {b"dkim-signature", b"domainkey-signature"}) | frozenset(
    b"from to subject content-transfer-encoding".split()
)
_NAMED = _PRESENCE_OF | _ORDER_OF
_ADDRESS_OF = frozenset([b"from", b"to", b"reply-to", b"sender"])
_TEXT_OF = _ADDRESS_OF.union(_WORDS_OF)

_VERDICT = r"(?:(?:possibl[ey]|probabl[ey]|suspect(?:ed)?|likely|maybe)[ _-]?)?(?:spam|junk|unsure)"
_FOREIGN_VERDICT = (
    r"spam[ -]?verdacht|unerwünscht|indésirable|pourriel|no deseado|indesiderat[ao]|ongewenst"
    r"|skräppost|roskaposti|спам|迷惑メール|スパム|垃圾[邮郵]件|스팸(?:메일)?"
).replace(" ", r"\ ")
# What a filter puts on a subject: [SPAM 6.1], "Junk:", or *** GMX Spamverdacht *** with up to two
# more words on either side.
SUBJECT_TAG = re.compile(
    rf"""[*\[{{(<?+#!-]{{1,8}}\ {{0,3}}(?:{_VERDICT}|bulk(?=\])|ham(?=\]))(?![a-z]|.verdacht)
         (?:[\ :_=-]{{0,3}}(?:score|high|medium|low|suspected))?[-\d\ .,:=/%?!(*#]{{0,20}}
         [*\]}})>?+#!-]{{1,8}}
       | (?:^|(?<=:))\s{{0,3}}{_VERDICT}\s?:
       | (?:\*{{2,8}}|[\[{{【])\ ?(?:[\w.]{{1,20}}\ ){{0,2}}(?:疑似)?(?:spam|{_FOREIGN_VERDICT})
         (?:\ [\w.]{{1,20}}){{0,2}}[\ ?!]{{0,3}}(?:\*{{2,8}}|[\]}}】])
       | ^\s{{0,3}}(?:{_FOREIGN_VERDICT})\s?:""",
    re.IGNORECASE | re.VERBOSE,
)
_HOST_BYTES = words.folding_table(b".-")
_SHAPE_BYTES = bytes(
    ord("9" if c.isdigit() else "a" if c.isalpha() else c if c in "+-,:()" else "_")
    for c in bytes(range(256)).decode("ascii", "replace")
)
_DOT = ord(".")
_ZONE = re.compile(rb" ([+-]\d{4})")
_BOUNDARY = re.compile(rb'(?i)boundary\s*=\s*"?([^";\n]{1,70})')
_SIGNER = re.compile(rb"(?:^|[;\s])d\s*=\s*([\w.-]{1,100})")
_METHODS = (b"spf", b"dkim", b"dmarc")
_OUTCOMES = frozenset(b"pass fail softfail neutral none policy temperror permerror".split())
_SPF_RESULT = re.compile(rb"\s*(pass|fail|softfail|neutral|none|temperror|permerror)\b")
_KINDS = bytes(
    ord("9" if c.isdigit() else "a" if c.isalpha() else c if "!" <= c <= "~" else "_")
    for c in bytes(range(256)).decode("ascii", "replace")
)
_LETTERS_AND_DIGITS = re.compile(rb"[9a]*a[9a]*")


def tokens(
    messages: list[ParsedMessage], subjects: list[str], link_hosts: list[Collection[bytes]]
) -> list[bytes]:
    """For each message: who sent it, to whom, with what, and by which way."""
    fields = [message.fields for message in messages]
    kinds = [
        [_layout_tokens(tuple(filter(_NAMED.__contains__, each))) for each in fields],
        [_word_tokens(b"subject:", subject) for subject in subjects],
        list(map(_date_tokens, fields)),
        list(map(_shape_tokens, fields)),
        list(map(_party_tokens, messages, link_hosts)),
        list(map(_route_tokens, fields)),
        list(map(_authentication_tokens, fields)),
    ]
    return list(map(b"".join, zip(*kinds, strict=True)))


def subject_of(message: ParsedMessage) -> str:
    """The subject, without any filter's tag."""
    return SUBJECT_TAG.sub(" ", message.header(b"subject")[:MAX_FIELD_CHARACTERS])


def _date_tokens(fields: Fields) -> bytes:
    """The shape and zone of the date, which bulk mailers write in their own ways."""
    if date := first(fields, b"date").strip()[:40]:
        return b" date:" + date.translate(_SHAPE_BYTES) + prefixed(b"zone:", _ZONE.findall(date))
    return b""


def _route_tokens(fields: Fields) -> bytes:
    """The plain words and hosts of Received, but not its queue numbers, which never come again."""
    hops = fields.get(b"received", [])[:_MAX_RECEIVED]
    route = b" ".join([hop[:MAX_FIELD_CHARACTERS].rsplit(b";", 1)[0] for hop in hops])
    route_words = set(route.translate(_HOST_BYTES).split())
    plain = [word for word in route_words if word.isalpha() and len(word) <= words.MAX_WORD_BYTES]
    hosts = [_host_tokens(word) for word in route_words if _DOT in word]
    return prefixed(b"received:", plain) + b"".join(hosts)


@lru_cache(maxsize=4096)  # most mail comes by the same few ways
def _host_tokens(host: bytes) -> bytes:
    return prefixed(b"received:", words.host_parts(host))


def _party_tokens(message: ParsedMessage, link_hosts: Collection[bytes]) -> bytes:
    """The names and addresses of the sender, recipients, list and mailer, and how they agree."""
    fields, found, domains = message.fields, [], {}
    for name in _TEXT_OF.intersection(fields):
        value = fields[name][0]
        read = _remembered_field if len(value) <= _SHORT_FIELD_BYTES else _field
        field_tokens, domains[name] = read(name, value, message.charset)
        found.append(field_tokens)
    return b"".join(found) + _agreement_tokens(fields, domains, link_hosts)


def _word_tokens(prefix: bytes, text: str) -> bytes:
    text, is_mixed = words.undisguised(text)
    found = words.split(text)
    if is_mixed:
        found.append(b"(mixed-scripts)")
    return prefixed(prefix, found)


def _field(name: bytes, value: bytes, charset: str) -> tuple[bytes, bytes]:
    """A field's words and whole address, and that address's domain."""
    found = b""
    if name in _WORDS_OF:
        text = charsets.header_text(value, charset)[:MAX_FIELD_CHARACTERS]
        found = _word_tokens(_WORDS_OF[name], text)
    if name in _ADDRESS_OF and (address := address_token(value)):
        if name == b"from" and names_another(text, address):
            found += b" agree:name=no"
        return b"%s %s:%s" % (found, name, address), registered(address)
    return found, b""


_remembered_field = lru_cache(maxsize=2048)(_field)  # recipients, lists and mailers come again


@lru_cache(maxsize=1024)  # a mailer writes the same fields every time
def _layout_tokens(names: tuple[bytes, ...]) -> bytes:
    """Which fields there are, and which follows which: a mailer's handwriting."""
    pairs = map(b">".join, pairwise(name for name in names if name in _ORDER_OF))
    return prefixed(b"has:", _PRESENCE_OF.intersection(names)) + prefixed(b"order:", pairs)


def _shape_tokens(fields: Fields) -> bytes:
    found = b""
    if name := first(fields, b"message-id").strip()[:100].partition(b"@")[0]:
        found += b" id:" + _shape(name.translate(_KINDS))
    if boundary := _BOUNDARY.search(first(fields, b"content-type"), 0, MAX_FIELD_CHARACTERS):
        found += b" boundary:" + _shape(boundary[1].translate(_KINDS))
    return found


def _shape(kinds: bytes) -> bytes:
    """A name's shape: punctuation stays, a number keeps its length, and other runs are a letter."""
    return _LETTERS_AND_DIGITS.sub(b"a", kinds)


def _agreement_tokens(
    fields: Fields, domains: dict[bytes, bytes], link_hosts: Collection[bytes]
) -> bytes:
    """Who signed it, and whether From agrees with the signer, Reply-To and the links."""
    found = b""
    others = {}
    if link_hosts:
        others[b"links"] = set(map(registered, link_hosts))
    if domains.get(b"reply-to"):
        others[b"reply-to"] = {domains[b"reply-to"]}
    if b"dkim-signature" in fields:
        signatures = fields[b"dkim-signature"][:_MAX_AUTHENTICATIONS]
        tags = [_SIGNER.search(each, 0, 4 * MAX_FIELD_CHARACTERS) for each in signatures]
        if signers := {registered(tag[1].lower()) for tag in tags if tag}:
            others[b"signer"] = signers
            found += prefixed(b"signer:", signers)
    if own := domains.get(b"from"):
        for name, theirs in others.items():
            found += b" agree:%s=%s" % (name, b"yes" if own in theirs else b"no")
    return found


def _authentication_tokens(fields: Fields) -> bytes:
    """The receiving server's results. It writes them on top; those lower down may be forged."""
    if authentication.FIELD not in fields and b"received-spf" not in fields:
        return b""
    results = {}
    if spf := b"received-spf" in fields and _SPF_RESULT.match(fields[b"received-spf"][0].lower()):
        results[b"spf"] = [spf[1]]
    reports = map(authentication.parse, fields.get(authentication.FIELD, [])[:_MAX_AUTHENTICATIONS])
    seen: set[bytes] = set()
    topmost = None
    for report in reports:
        if topmost and not (report.server and report.server == topmost.server):
            break
        topmost = topmost or report
        # A server may write one field for each method, but no method twice.
        fresh: dict[bytes, list[bytes]] = {}
        for method, outcome, _ in report.results:
            if method in _METHODS and outcome in _OUTCOMES and method not in seen:
                fresh.setdefault(method, []).append(outcome)
        seen.update(fresh)
        results.update(fresh)
    return b"".join(b" auth:%s=%s" % (name, each) for name in results for each in results[name])
