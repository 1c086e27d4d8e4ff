"""Make the tokens of a message's header fields: those that the sender wrote, and trace headers.

Only the fields that are named here are read. Other filters' verdicts and a mailbox's flags can
therefore never be learned, whatever their fields are called.

Functions here return tokens as one byte string, with a space before each token.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise

from nbspam.mail import authentication, charsets
from nbspam.mail.addresses import address_token, registered, shows_other_address
from nbspam.mail.headers import Fields, first
from nbspam.mail.message import ParsedMessage
from nbspam.tokenizer import words
from nbspam.tokenizer.words import prefixed

MAX_FIELD_CHARACTERS = 1000
_MAX_RECEIVED = 30
_MAX_SIGNATURES = 5
_SHORT_FIELD_BYTES = 200

# The fields whose words become tokens, and the prefix that those tokens get.
_WORD_PREFIXES = {
    b"from": b"from:",
    b"reply-to": b"reply-to:",
    b"to": b"to:",
    b"cc": b"cc:",
    b"list-id": b"list:",
    b"x-mailer": b"mailer:",
    b"user-agent": b"mailer:",
}
# The fields whose presence is a token.
_PRESENCE_FIELDS = frozenset(
    b"cc reply-to sender date message-id mime-version content-type content-disposition "
    b"content-language in-reply-to references organization precedence importance errors-to "
    b"list-id list-unsubscribe list-post mailing-list user-agent thread-index dkim-signature "
    b"domainkey-signature x-mailer x-priority x-msmail-priority x-mimeole x-sender "
    b"x-originating-ip x-accept-language x-authentication-warning auto-submitted feedback-id "
    b"list-unsubscribe-post x-php-originating-script".split()
)
# The fields whose order is a token. Signatures are left out, since servers add them.
_ORDER_FIELDS = (_PRESENCE_FIELDS - {b"dkim-signature", b"domainkey-signature"}) | frozenset(
    b"from to subject content-transfer-encoding".split()
)
_LAYOUT_FIELDS = _PRESENCE_FIELDS | _ORDER_FIELDS
_ADDRESS_FIELDS = frozenset([b"from", b"to", b"reply-to", b"sender"])
_PARTY_FIELDS = _ADDRESS_FIELDS.union(_WORD_PREFIXES)

_ENGLISH_VERDICT = "spam|junk|unsure"
_VERDICT = (
    rf"(?:(?:possibl[ey]|probabl[ey]|suspect(?:ed)?|likely|maybe)[ _-]?)?(?:{_ENGLISH_VERDICT})"
)
_FOREIGN_VERDICT = (
    r"spam[ -]?verdacht|unerwünscht|indésirable|pourriel|no deseado|indesiderat[ao]|ongewenst"
    r"|skräppost|roskaposti|спам|迷惑メール|スパム|垃圾[邮郵]件|스팸(?:메일)?"
).replace(" ", r"\ ")
# The tag that a filter adds to a subject: [SPAM 6.1], "Junk:", or *** GMX Spamverdacht ***. The
# last form may have up to two more words on either side of the verdict.
_SUBJECT_TAG = rf"""(?ix)
         [*\[{{(<?+#!-]{{1,8}}\ {{0,3}}(?:{_VERDICT}|bulk(?=\])|ham(?=\]))(?![a-z]|.verdacht)
         (?:[\ :_=-]{{0,3}}(?:score|high|medium|low|suspected))?[-\d\ .,:=/%?!(*#]{{0,20}}
         [*\]}})>?+#!-]{{1,8}}
       | (?:^|(?<=:))\s{{0,3}}{_VERDICT}\s?:
       | (?:\*{{2,8}}|[\[{{【])\ ?(?:[\w.]{{1,20}}\ ){{0,2}}(?:疑似)?(?:spam|{_FOREIGN_VERDICT})
         (?:\ [\w.]{{1,20}}){{0,2}}[\ ?!]{{0,3}}(?:\*{{2,8}}|[\]}}】])
       | ^\s{{0,3}}(?:{_FOREIGN_VERDICT})\s?:"""
# That pattern takes milliseconds to compile, so it is used only on a text with one of its words.
_WORD_OF_A_TAG = re.compile(rf"(?i){_ENGLISH_VERDICT}|(?:bulk|ham)\]|{_FOREIGN_VERDICT}")
_HOST_BYTES = words.folding_table(b".-")
# Tables for `bytes.translate` that turn each digit into 9 and each letter into a.
_DATE_CHARACTER_CLASSES = bytes(
    ord("9" if c.isdigit() else "a" if c.isalpha() else c if c in "+-,:()" else "_")
    for c in bytes(range(256)).decode("ascii", "replace")
)
_CHARACTER_CLASSES = bytes(
    ord("9" if c.isdigit() else "a" if c.isalpha() else c if "!" <= c <= "~" else "_")
    for c in bytes(range(256)).decode("ascii", "replace")
)
_DOT = ord(".")
_ZONE = re.compile(rb" ([+-]\d{4})")
_BOUNDARY = re.compile(rb'(?i)boundary\s*=\s*"?([^";\n]{1,70})')
_SIGNER = re.compile(rb"(?:^|[;\s])d\s*=\s*([\w.-]{1,100})")
_OUTCOMES = frozenset(b"pass fail softfail neutral none policy temperror permerror".split())
_SPF_RESULT = re.compile(rb"\s*(pass|fail|softfail|neutral|none|temperror|permerror)\b")
_LETTERS_AND_DIGITS = re.compile(rb"[9a]*a[9a]*")


def tokens(
    messages: list[ParsedMessage], subjects: list[str], link_hosts: list[Collection[bytes]]
) -> list[bytes]:
    """Return the header tokens of each message, with those of the trace headers last.

    The three lists are parallel. `subjects` come from `subject_of`, and `link_hosts` from
    `body.read`.
    """
    all_fields = [message.fields for message in messages]
    # Making one kind of token for all messages at a time keeps its code in the processor's cache.
    tokens_by_kind = [
        [_layout_tokens(_layout(fields)) for fields in all_fields],
        [_word_tokens(b"subject:", subject) for subject in subjects],
        [_date_tokens(fields) for fields in all_fields],
        [_shape_tokens(fields) for fields in all_fields],
        list(map(_party_tokens, messages, link_hosts)),
        [_received_tokens(fields) for fields in all_fields],
        [_authentication_tokens(fields) for fields in all_fields],
    ]
    return [b"".join(of_one_message) for of_one_message in zip(*tokens_by_kind, strict=True)]


def subject_of(message: ParsedMessage) -> str:
    """Return the decoded subject, without any spam filter's tag."""
    return without_tags(message.header(b"subject")[:MAX_FIELD_CHARACTERS])


def without_tags(subject: str) -> str:
    """Replace each tag that a spam filter has added to a subject with a space.

    >>> without_tags("[SPAM 6.1]Lunch")
    ' Lunch'
    """
    return re.sub(_SUBJECT_TAG, " ", subject) if _WORD_OF_A_TAG.search(subject) else subject


def _date_tokens(fields: Fields) -> bytes:
    """Return tokens for the date's format and time zone, which differ between mailers."""
    if date := first(fields, b"date").strip()[:40]:
        return (
            b" date:"
            + date.translate(_DATE_CHARACTER_CLASSES)
            + prefixed(b"zone:", _ZONE.findall(date))
        )
    return b""


def _received_tokens(fields: Fields) -> bytes:
    """Return tokens for the hosts and plain words in Received, but not for its unique queue ids."""
    hops = fields.get(b"received", [])[:_MAX_RECEIVED]
    received = b" ".join([hop[:MAX_FIELD_CHARACTERS].rsplit(b";", 1)[0] for hop in hops])
    distinct_words = set(received.translate(_HOST_BYTES).split())
    plain = [
        word for word in distinct_words if word.isalpha() and len(word) <= words.MAX_WORD_BYTES
    ]
    hosts = [_host_tokens(word) for word in distinct_words if _DOT in word]
    return prefixed(b"received:", plain) + b"".join(hosts)


@lru_cache(maxsize=4096)  # Most mail passes through the same few hosts.
def _host_tokens(host: bytes) -> bytes:
    return prefixed(b"received:", words.host_parts(host))


def _party_tokens(message: ParsedMessage, link_hosts: Collection[bytes]) -> bytes:
    """Return tokens for the sender, recipients, list and mailer, and for whether they agree."""
    fields = message.fields
    pieces = []
    domains = {}
    for name in _PARTY_FIELDS.intersection(fields):
        value = fields[name][0]
        read = _field_cached if len(value) <= _SHORT_FIELD_BYTES else _field
        field_tokens, domains[name] = read(name, value, message.charset)
        pieces.append(field_tokens)
    return b"".join(pieces) + _agreement_tokens(fields, domains, link_hosts)


def _word_tokens(prefix: bytes, text: str) -> bytes:
    text, is_mixed = words.undisguised(text)
    field_words = words.split(text)
    if is_mixed:
        field_words.append(b"(mixed-scripts)")
    return prefixed(prefix, field_words)


def _field(name: bytes, value: bytes, charset: str) -> tuple[bytes, bytes]:
    """Return the tokens of a field's words and address, and that address's registered domain."""
    result = b""
    if name in _WORD_PREFIXES:
        text = charsets.header_text(value, charset)[:MAX_FIELD_CHARACTERS]
        result = _word_tokens(_WORD_PREFIXES[name], text)
    if name in _ADDRESS_FIELDS and (address := address_token(value)):
        if name == b"from" and shows_other_address(text, address):
            result += b" agree:name=no"
        return b"%s %s:%s" % (result, name, address), registered(address)
    return result, b""


_field_cached = lru_cache(maxsize=2048)(_field)  # Recipients, lists and mailers recur.


def _layout(fields: Fields) -> tuple[bytes, ...]:
    """Return the names of a message's common fields, in order."""
    return tuple(filter(_LAYOUT_FIELDS.__contains__, fields))


@lru_cache(maxsize=1024)  # A mailer writes the same fields every time.
def _layout_tokens(names: tuple[bytes, ...]) -> bytes:
    """Return tokens for the presence and order of fields, which differ between mailers."""
    pairs = map(b">".join, pairwise(name for name in names if name in _ORDER_FIELDS))
    return prefixed(b"has:", _PRESENCE_FIELDS.intersection(names)) + prefixed(b"order:", pairs)


def _shape_tokens(fields: Fields) -> bytes:
    """Return tokens for the formats of the Message-ID and the MIME boundary."""
    result = b""
    if name := first(fields, b"message-id").strip()[:100].partition(b"@")[0]:
        result += b" id:" + _shape(name.translate(_CHARACTER_CLASSES))
    if boundary := _BOUNDARY.search(first(fields, b"content-type"), 0, MAX_FIELD_CHARACTERS):
        result += b" boundary:" + _shape(boundary[1].translate(_CHARACTER_CLASSES))
    return result


def _shape(character_classes: bytes) -> bytes:
    """Collapse each alphanumeric run that has a letter to one `a`. Numbers keep their length."""
    return _LETTERS_AND_DIGITS.sub(b"a", character_classes)


def _agreement_tokens(
    fields: Fields, domains: dict[bytes, bytes], link_hosts: Collection[bytes]
) -> bytes:
    """Return tokens for the DKIM signers, and for whether From's domain matches other domains.

    The others are those of the signers, of Reply-To and of the links.
    """
    result = b""
    others = {}
    if link_hosts:
        others[b"links"] = set(map(registered, link_hosts))
    if domains.get(b"reply-to"):
        others[b"reply-to"] = {domains[b"reply-to"]}
    if b"dkim-signature" in fields:
        signatures = fields[b"dkim-signature"][:_MAX_SIGNATURES]
        tags = [_SIGNER.search(value, 0, 4 * MAX_FIELD_CHARACTERS) for value in signatures]
        if signers := {registered(tag[1].lower()) for tag in tags if tag}:
            others[b"signer"] = signers
            result += prefixed(b"signer:", signers)
    if from_domain := domains.get(b"from"):
        for name, other_domains in others.items():
            result += b" agree:%s=%s" % (name, b"yes" if from_domain in other_domains else b"no")
    return result


def _authentication_tokens(fields: Fields) -> bytes:
    """Return tokens for the topmost server's results, and for its name if it passed the message."""
    if authentication.FIELD not in fields and b"received-spf" not in fields:
        return b""
    report = authentication.read(fields)
    results = [(method, outcome) for method, outcome, _ in report.checks if outcome in _OUTCOMES]
    has_spf = any(method == b"spf" for method, _ in results)
    if not has_spf and (spf := _SPF_RESULT.match(first(fields, b"received-spf").lower())):
        results.append((b"spf", spf[1]))
    tokens = [b" auth:%s=%s" % result for result in results]

    # `model.own_servers` finds the user's own server by counting these two kinds of token.
    if report.server and authentication.any_passed(report.checks):
        tokens.append(b" " + authentication.SERVER_PREFIX + report.server)
    if authentication.any_passed(report.lower):
        tokens.append(b" " + authentication.SEVERAL_FIELDS_PREFIX + report.server)
    return b"".join(tokens)
