"""A PDF's first words and links, by pypdf, if the `pdf` extra is installed."""

import io
import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from nbspam.mail.budget import Budget, Spent
from nbspam.mail.parts import PartText

MAX_PAGES = 3
_MAX_STREAM_BYTES = 512 << 10
_STEPS_TO_START = 30_000  # more than a server's patience, as pypdf is slow to import
_STEPS_A_CALL = 4
_BYTES_IN_A_STEP = 200
_STEPS_AT_ONCE = 2000
_SECONDS_UNCHECKED = 0.01
_DEEPEST_CALLS = 100
_MAX_INSTRUCTION_BYTES = 8000
# What writes or places text. Most of a page's instructions draw, and pypdf is slow to parse them.
_WRITING = re.compile(
    rb"(?s)(?<!\w)(?:BT\b.*?(?:(?<=[\s>)jJ*])ET(?=\s)|\Z)|[qQ]\b|(?:[-\d.]{1,20}+\s++){6}cm)"
    rb"|/[^\s/]++\s++(?:Do|[\d.]++\s++Tf)"
)
_STREAM_LIMITS = [
    f"{name}_maximum_output_length"
    for name in ("array_based_stream", "zlib", "lzw", "run_length", "brotli", "ascii85")
]

logging.getLogger("pypdf").addHandler(logging.NullHandler())  # it remarks on every odd file


def read(data: bytes, budget: Budget, characters: int) -> PartText:
    """Stops after about so many `characters`, or where the budget or the file gives out."""
    budget.spend(_STEPS_TO_START)
    try:
        import pypdf
    except ImportError:
        return PartText()
    texts: list[str] = []
    links: list[str] = []

    def keep(text: str, *_: object) -> None:
        nonlocal characters
        texts.append(text)
        characters -= len(text)
        if characters <= 0:
            raise Spent

    limits: dict[str, Any] = dict.fromkeys(_STREAM_LIMITS, _MAX_STREAM_BYTES)
    # No other program is ever run on mail.
    settings = pypdf.apply_configuration(jbig2dec_binary=None, **limits)
    with settings, suppress(Exception, Spent), _charged_to(budget):
        pages = list(pypdf.PdfReader(io.BytesIO(data)).pages[:MAX_PAGES])
        for page in pages:
            for annotation in page.annotations or ():
                with suppress(Exception):  # most have no link
                    target = annotation.get_object()["/A"]["/URI"]
                    links.append(target.decode("latin-1") if isinstance(target, bytes) else target)
        for page in pages:
            if (contents := page.get_contents()) is not None:
                writing = pypdf.generic.DecodedStreamObject()
                writing.set_data(_writing(contents.get_data(), budget))
                page[pypdf.generic.NameObject("/Contents")] = writing
            page.extract_text(visitor_text=keep)
            texts.append(" ")
    return PartText("".join(texts), [link for link in links if isinstance(link, str)])


def _writing(instructions: bytes, budget: Budget) -> bytes:
    """Those that matter for the page's opening words."""
    budget.spend(len(instructions) // 20)
    found: list[bytes] = []
    for each in _WRITING.findall(instructions):
        while each == b"Q" and found and found[-1].endswith(b"cm"):  # it placed only a drawing
            found.pop()
        if each == b"Q" and found[-1:] == [b"q"]:
            found.pop()
        else:
            found.append(each)
    kept = b"\n".join(found)
    if len(kept) <= _MAX_INSTRUCTION_BYTES:
        return kept
    last_text = max(kept.rfind(end, 0, _MAX_INSTRUCTION_BYTES) for end in (b"Tj", b"TJ", b" '"))
    return kept[: last_text + 2] + b" ET"


@contextmanager
def _charged_to(budget: Budget) -> Iterator[None]:
    """Count the calls that this thread makes, as pypdf has no limit on its total work.

    What is unpacked is kept, and so counts too. The clock counts only where calls are slow, as
    when a damaged file is searched again and again.
    """
    steps = depth = 0
    paid_until, due = time.thread_time(), time.monotonic()

    def count(frame: FrameType, event: str, returned: object) -> Any:
        nonlocal steps, depth, paid_until, due
        if event == "call":
            frame.f_trace_lines = False
            steps += _STEPS_A_CALL
            depth += 1
            if depth > _DEEPEST_CALLS:  # a RecursionError in here would end the counting
                raise Spent
        elif event == "return":
            depth -= 1
            if type(returned) is bytes:
                steps += len(returned) // _BYTES_IN_A_STEP
            if steps > _STEPS_AT_ONCE or time.monotonic() > due:
                now = time.thread_time()
                budget.spend(max(steps, int((now - paid_until) * 1e6)))
                steps, paid_until, due = 0, now, time.monotonic() + _SECONDS_UNCHECKED
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        yield
    finally:
        sys.settrace(before)
