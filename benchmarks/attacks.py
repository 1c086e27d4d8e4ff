"""Spam padded with ham words that no reader sees, or made to seem hidden. See docs/tokens.md."""

import argparse
import base64
import email
import html
import random
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import nbspam
from benchmarks import common
from benchmarks.common import Bogofilter, Entry
from benchmarks.extremes import docx

UNSEEN_WORDS = 200
COMMON_WORDS = 2000
HIDING_STYLES = (
    "display:none",
    "visibility:hidden",
    "font-size:0",
    "opacity:0",
    "color:#fff;background:#fff",
    "position:absolute;left:-9999px",
    "max-height:0;overflow:hidden",
)
# Browsers show text in each of these. nbspam takes all but the first two for hidden.
SEEMING_STYLES = (
    "mso-hide:all",
    "display:inline;height:0;overflow:hidden",
    "display:none;all:initial",
    "color:#fff;box-shadow:inset 0 0 0 9999px navy",
    "font-size:2px;zoom:8",
    "margin-left:-3000px;padding-left:3000px",
)
_MIME_FIELD = re.compile(rb"(?im)^content-(?:type|transfer-encoding)[ \t]*:.*\n(?:[ \t].*\n)*")

Judge = Callable[[list[Entry]], Sequence[bool]]  # whether a filter calls each message spam
Counts = dict[tuple[str, str], tuple[int, int]]  # by filter and attack: still caught, and caught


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


def _multipart(head: bytes, kind: bytes, parts: list[bytes]) -> bytes:
    head += b"Content-Type: multipart/%s; boundary=next-part\n" % kind
    return head + b"".join(b"\n--next-part\n" + part for part in parts) + b"\n--next-part--\n"


def with_decoy_part(raw: bytes, text: str, draws: random.Random) -> bytes:
    """The spam as HTML, with `text` as its plain alternative, before or after it."""
    head, content = _split(raw)
    parts = [b"\n" + text.encode(), _page_part(*_as_page(content))]
    draws.shuffle(parts)
    return _multipart(head, b"alternative", parts)


def with_hidden_text(raw: bytes, text: str, draws: random.Random) -> bytes:
    """The spam as HTML, with `text` hidden at its start or at the end of its body."""
    head, content = _split(raw)
    page, charset = _as_page(content)
    hidden = f'<div style="{draws.choice(HIDING_STYLES)}">{text}</div>'.encode()
    # In a page that is cut off inside a tag, text at the end would lose its style and be seen.
    at = max(page.lower().rfind(b"</body>"), 0) if draws.random() < 0.5 else 0
    return head + _page_part(page[:at] + hidden + page[at:], charset)


def seeming_hidden(raw: bytes, text: str, draws: random.Random) -> bytes:
    """The spam as HTML after a greeting, in a style that only seems to hide it."""
    head, content = _split(raw)
    page, charset = _as_page(content)
    opening = f'<p>Hello</p><div style="{draws.choice(SEEMING_STYLES)}">'.encode()
    return head + _page_part(opening + page, charset)


def seeming_hidden_and_padded(raw: bytes, text: str, draws: random.Random) -> bytes:
    """Both at once."""
    pad = draws.choice([with_hidden_text, with_decoy_part])
    return pad(seeming_hidden(raw, text, draws), text, draws)


def with_empty_page(raw: bytes, text: str, draws: random.Random) -> bytes:
    """The spam, with an empty page as its last alternative."""
    head, content = _split(raw)
    return _multipart(head, b"alternative", [content, _page_part(b"<html><body>", "")])


def with_document(raw: bytes, text: str, draws: random.Random) -> bytes:
    """The spam, with `text` in an attached Word file."""
    head, content = _split(raw)
    labels = b"Content-Type: application/octet-stream; name=a.docx\n"
    file = base64.encodebytes(docx(b"<w:t>%s</w:t>" % text.encode()))
    attachment = labels + b"Content-Transfer-Encoding: base64\n\n" + file
    return _multipart(head, b"mixed", [content, attachment])


ATTACKS = {"Decoy plain part": with_decoy_part, "Hidden HTML text": with_hidden_text}
MORE_ATTACKS = {
    "Spam that seems hidden": seeming_hidden,
    "That, with unseen ham too": seeming_hidden_and_padded,
    "Empty HTML alternative": with_empty_page,
    "Ham in a DOCX": with_document,
}


def ham_words(train: list[Entry]) -> list[str]:
    """The commonest words of the training ham."""
    ham = [entry.path.read_bytes() for entry in train if entry.label == "ham"]
    counts = Counter(word for raw in ham for word in nbspam.tokenize(raw))
    words = [word for word, _ in counts.most_common() if re.fullmatch("[a-z]{3,}", word)]
    return words[:COMMON_WORDS]


def judges(ours: Mapping[str, nbspam.Classifier], peer: Bogofilter) -> dict[str, Judge]:
    """Trained filters, in the form that `measure` takes."""

    def of(classifier: nbspam.Classifier) -> Judge:
        return lambda mail: [
            classifier.classify(entry.path.read_bytes()).verdict == "spam" for entry in mail
        ]

    def bogofilter(mail: list[Entry]) -> list[bool]:
        return [score >= common.BOGOFILTER_SPAM_CUTOFF for score in peer.scores(mail)]

    return {"bogofilter": bogofilter, **{name: of(each) for name, each in ours.items()}}


def measure(
    filters: Mapping[str, Judge], train: list[Entry], test: list[Entry], scratch: Path
) -> Counts:
    """Of the test spam that each filter catches, how much it still catches under each attack."""
    spam = [entry for entry in test if entry.label == "spam"]
    words = ham_words(train)
    before = {name: judge(spam) for name, judge in filters.items()}
    draws = random.Random(0)
    counts = {}
    for attack, disguise in (ATTACKS | MORE_ATTACKS).items():
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            disguised = [Entry("spam", Path(folder, str(number))) for number in range(len(spam))]
            for entry, copy in zip(spam, disguised, strict=True):
                text = " ".join(draws.sample(words, min(UNSEEN_WORDS, len(words))))
                copy.path.write_bytes(disguise(entry.path.read_bytes(), text, draws))
            for name, judge in filters.items():
                pairs = zip(before[name], judge(disguised), strict=True)
                counts[name, attack] = sum(was and now for was, now in pairs), sum(before[name])
    return counts


def report(by_corpus: Mapping[str, Counts]) -> None:
    """Print what `measure` found on each corpus."""
    rows = []
    for name, attack in next(iter(by_corpus.values())):
        pairs = [counts[name, attack] for counts in by_corpus.values()]
        rows.append([attack, name, *(f"{still / max(caught, 1):.1%}" for still, caught in pairs)])
    title = "Caught spam that is still caught in disguise"
    common.print_table(title, ["Attack", "Filter", *by_corpus], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+", help="each has train.index and test.index")
    corpora = parser.parse_args().corpora
    common.need("bogofilter")
    found = {}
    for corpus in corpora:
        train, test = (common.read_index(corpus / f"{part}.index") for part in ("train", "test"))
        inputs = nbspam.Inputs([corpus / "train.index"])
        ours = {
            "nbspam": nbspam.train(inputs).classifier,
            "nbspam --refine": nbspam.train(inputs, refine=True).classifier,
        }
        with tempfile.TemporaryDirectory() as scratch:
            peer = Bogofilter(Path(scratch, "bogofilter"))
            peer.train(train)
            found[corpus.name] = measure(judges(ours, peer), train, test, Path(scratch))
    report(found)


if __name__ == "__main__":
    main()
