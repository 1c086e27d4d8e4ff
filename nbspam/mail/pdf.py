"""A PDF's first words and links, by pypdf, if the `pdf` extra is installed."""

import io
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from nbspam.mail.budget import Budget, Spent
from nbspam.mail.message import PartText

MAX_PAGES = 3
_MAX_STREAM_BYTES = 512 << 10
_STEPS_TO_START = 30_000  # so that a server leaves it to a thread, as pypdf is slow to import
_LINES_IN_A_STEP = 3
_BYTES_IN_A_STEP = 200
_LINES_AT_ONCE = 3000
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
    """The instructions of a page that matter for its opening words."""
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
    """Count the lines of pypdf that this thread runs, as it has no limit on its total work.

    Bytes that a function returns count too: they were read, searched or unpacked. Other code does
    not count, nor does an import, since their work depends on what was done before.
    """
    lines = depth = imports = 0

    def enter(frame: FrameType, _event: str, _: object) -> Any:
        nonlocal depth, imports
        if frame.f_code.co_name == "<module>":
            imports += 1
            return leave_import
        if imports or not frame.f_globals.get("__name__", "").startswith("pypdf"):
            return None
        depth += 1
        if depth > _DEEPEST_CALLS:  # a RecursionError in here would end the counting
            raise Spent
        return count

    def leave_import(_frame: FrameType, event: str, _: object) -> Any:
        nonlocal imports
        imports -= event == "return"
        return leave_import

    def count(_frame: FrameType, event: str, returned: object) -> Any:
        nonlocal lines, depth
        lines += 1
        if event == "return":
            depth -= 1
            if type(returned) is bytes:
                lines += len(returned) * _LINES_IN_A_STEP // _BYTES_IN_A_STEP
        if lines > _LINES_AT_ONCE:
            budget.spend(lines // _LINES_IN_A_STEP)
            lines = 0
        return count

    before = sys.gettrace()
    sys.settrace(enter)
    try:
        yield
    finally:
        sys.settrace(before)
