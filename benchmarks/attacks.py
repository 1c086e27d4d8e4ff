"""Caught spam, padded with wanted words in each of several forms. See docs/accuracy.md."""

import argparse
import base64
import email
import html
import random
import re
import string
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import nbspam
from benchmarks import common
from benchmarks.common import Entry
from benchmarks.filters import FILTERS, OURS, Filters

PADDING_WORDS = 200
COMMON_WORDS = 2000
RANDOM_WORDS = 40
MOST_SPAM = 300
HIDING_STYLES = (
    "display:none",
    "visibility:hidden",
    "font-size:0",
    "opacity:0",
    "color:#fff;background:#fff",
    "position:absolute;left:-9999px",
    "max-height:0;overflow:hidden",
)
_MIME_FIELD = re.compile(rb"(?im)^content-(?:type|transfer-encoding)[ \t]*:.*\n(?:[ \t].*\n)*")

_BETWEEN_TAGS = re.compile(rb"(<[^>]*>|&\w+;)")

Form = Callable[[bytes, str, random.Random], bytes]  # given a spam and the padding
# By filter and form: how much caught spam still scores 0.5, is still called spam, and was tried.
Tally = Counter[tuple[str, str, str]]


def _split(raw: bytes) -> tuple[bytes, bytes]:
    """A message's own header fields, and its content as a MIME part."""
    head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    head += b"\n"
    return _MIME_FIELD.sub(b"", head), b"".join(_MIME_FIELD.findall(head)) + b"\n" + body


def _as_page(content: bytes) -> tuple[bytes, str]:
    """The HTML of a MIME part, or else its plain text as HTML, and the charset."""
    parts = list(email.message_from_bytes(content).walk())
    pages = [part for part in parts if part.get_content_type() == "text/html"]
    texts = [part for part in parts if part.get_content_maintype() == "text"]
    if chosen := pages[-1:] or texts[:1]:
        data = chosen[0].get_payload(decode=True)
        charset = re.sub(r"[^\w.-]", "", chosen[0].get_content_charset() or "", flags=re.ASCII)
    else:
        data, charset = content.partition(b"\n\n")[2], ""
    if not pages:
        data = b"<pre>%s</pre>" % html.escape(data.decode("latin-1"), False).encode("latin-1")
    return data, charset


def _page_part(page: bytes, charset: str) -> bytes:
    label = f"; charset={charset}" if charset else ""
    if b"\0" in page or b"\r" in page:
        head = f"Content-Type: text/html{label}\nContent-Transfer-Encoding: base64\n\n"
        return head.encode() + base64.encodebytes(page)
    return f"Content-Type: text/html{label}\n\n".encode() + page


def _hidden(markup: bytes, draws: random.Random) -> bytes:
    return b'<span style="%s">%s</span>' % (draws.choice(HIDING_STYLES).encode(), markup)


def _in_text(page: bytes, pattern: bytes, change: Callable[[re.Match], bytes]) -> bytes:
    """`re.sub` on a page's text, and not on its tags."""
    pieces = _BETWEEN_TAGS.split(page)
    pieces[::2] = [re.sub(pattern, change, piece) for piece in pieces[::2]]
    return b"".join(pieces)


def in_page(raw: bytes, text: str, draws: random.Random, place: str, is_hidden: bool) -> bytes:
    """The spam as HTML, with `text` "before", "after" or "among" its words."""
    head, content = _split(raw)
    page, charset = _as_page(content)
    words = html.escape(text).encode("ascii", "xmlcharrefreplace").split()

    def take(count: int) -> bytes:
        markup = b" ".join(words[:count])
        del words[:count]
        return b" %s " % (_hidden(markup, draws) if is_hidden else markup) if markup else b" "

    if place == "among":
        page = _in_text(page, rb"(?<=\w) (?=\w)", lambda _: take(3))
    at = 0 if place == "before" else page.lower().rfind(b"</body>") % (len(page) + 1)
    return head + _page_part(page[:at] + take(len(words)) + page[at:], charset)


def as_alternative(raw: bytes, text: str, draws: random.Random) -> bytes:
    """The spam as HTML, with `text` as its plain alternative, before or after it."""
    head, content = _split(raw)
    parts = [b"\n" + text.encode(), _page_part(*_as_page(content))]
    draws.shuffle(parts)
    head += b"Content-Type: multipart/alternative; boundary=next-part\n"
    return head + b"".join(b"\n--next-part\n" + part for part in parts) + b"\n--next-part--\n"


def with_split_words(raw: bytes, draws: random.Random) -> bytes:
    """The spam as HTML, with a hidden letter inside each word of four letters or more."""
    head, content = _split(raw)
    page, charset = _as_page(content)

    def split(word: re.Match) -> bytes:
        return word[1] + _hidden(bytes([draws.randrange(97, 123)]), draws) + word[2]

    return head + _page_part(_in_text(page, rb"\b([A-Za-z]{2})([A-Za-z]{2,})", split), charset)


def in_subject(raw: bytes, text: str) -> bytes:
    """The spam with `text` at the start of its subject, where its reader cannot miss it."""
    return re.sub(rb"(?im)^subject:", b"Subject: %s" % text.encode(), raw, count=1)


def random_words(draws: random.Random) -> str:
    """Nonsense that no model has seen, which could make spam look unfamiliar."""
    lengths = [draws.randint(4, 9) for _ in range(RANDOM_WORDS)]
    return " ".join("".join(draws.choices(string.ascii_lowercase, k=n)) for n in lengths)


IN_SUBJECT = "Common words in the subject"
RANDOM_IN_SUBJECT = f"{RANDOM_WORDS} random words in the subject"
FORMS: dict[str, Form] = {
    **{
        f"{place}, {how}": partial(in_page, place=place, is_hidden=how == "hidden")
        for place in ("before", "after", "among")
        for how in ("seen", "hidden")
    },
    "as an alternative": as_alternative,
}


def disguises(train: list[Entry], test: list[Entry]) -> Iterator[tuple[str, Callable]]:
    """Each way to disguise a spam, by name. The padding is the victim's own wanted mail."""
    ham = [entry.path.read_bytes() for entry in train if entry.label == "ham"][-3000:]
    counts = Counter(word for raw in ham for word in nbspam.tokenize(raw))
    words = [word for word, _ in counts.most_common() if re.fullmatch("[a-z]{3,}", word)]
    words, wanted = words[:COMMON_WORDS], [entry for entry in test if entry.label == "ham"]
    draws = random.Random(0)

    def common_words() -> str:
        return " ".join(draws.sample(words, min(PADDING_WORDS, len(words))))

    def wanted_message() -> str:
        page, _ = _as_page(_split(draws.choice(wanted).path.read_bytes())[1])
        text = re.sub(rb"(?is)<(style|script).*?</\1>|<[^>]*>", b" ", page)
        return html.unescape(text.decode(errors="ignore"))

    for padding, text in (("Common words", common_words), ("A wanted message", wanted_message)):
        for name, form in FORMS.items():
            yield f"{padding} {name}", lambda raw, form=form, text=text: form(raw, text(), draws)
    yield "Words split by hidden letters", lambda raw: with_split_words(raw, draws)
    yield IN_SUBJECT, lambda raw: in_subject(raw, common_words())
    yield RANDOM_IN_SUBJECT, lambda raw: in_subject(raw, random_words(draws))


def measure(filters: Filters, train: list[Entry], test: list[Entry]) -> Tally:
    """Disguise a sample of the test spam in each way, and judge what each filter had caught."""
    spam = [entry for entry in test if entry.label == "spam"]
    spam = random.Random(0).sample(spam, min(len(spam), MOST_SPAM))
    before, tally = filters.run(spam), Tally()
    for form, disguise in disguises(train, test):
        copies = [Entry("spam", filters.folder / f"{number}.eml") for number in range(len(spam))]
        for entry, copy in zip(spam, copies, strict=True):
            copy.path.write_bytes(disguise(entry.path.read_bytes()))
        for name, after in filters.run(copies).items():
            was_caught = before[name].verdicts == "spam"
            tally[name, form, "tried"] += was_caught.sum()
            tally[name, form, "0.5"] += (after.scores[was_caught] >= 0.5).sum()
            tally[name, form, "spam"] += (after.verdicts[was_caught] == "spam").sum()
    return tally


def report(by_corpus: Mapping[str, Tally]) -> None:
    """Print each form's shares for nbspam, and the range over the forms for each filter."""
    forms = list({form: None for tally in by_corpus.values() for _, form, _ in tally})

    def cell(tally: Tally, name: str, chosen: list[str]) -> str:
        ranges = []
        for outcome in ("0.5", "spam"):
            shares = [tally[name, it, outcome] / max(tally[name, it, "tried"], 1) for it in chosen]
            ranges.append(" to ".join({f"{end(shares):.0%}": None for end in (min, max)}))
        return "; ".join(ranges)

    rows = [(form, OURS, [form]) for form in forms]
    in_body = [form for form in forms if form not in (IN_SUBJECT, RANDOM_IN_SUBJECT)]
    rows += [(f"All forms in the body, {name}", name, in_body) for name in FILTERS]
    common.print_table(
        "Caught spam, once padded: still scores 0.5; is still called spam",
        ["", *by_corpus],
        ([title, *(cell(each, *row) for each in by_corpus.values())] for title, *row in rows),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+", help="each has train.index and test.index")
    corpora = parser.parse_args().corpora
    common.need("bogofilter")
    found = {}
    for corpus in corpora:
        train, test = (common.read_index(corpus / f"{part}.index") for part in ("train", "test"))
        with tempfile.TemporaryDirectory() as scratch:
            found[corpus.name] = measure(Filters(train, Path(scratch)), train, test)
    report(found)


if __name__ == "__main__":
    main()
