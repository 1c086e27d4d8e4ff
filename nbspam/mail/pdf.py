"""Extract a PDF's opening words and links with pypdf, if the `pdf` extra is installed."""

import io
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from nbspam.mail.budget import Budget, BudgetSpent
from nbspam.mail.message import PartText

MAX_PAGES = 3
_MAX_STREAM_BYTES = 512 << 10
# pypdf is slow to import. This cost is high enough to make the server read any PDF in a thread.
_STEPS_TO_START = 30_000
_LINES_PER_STEP = 3
_BYTES_PER_STEP = 200
_LINES_BETWEEN_CHECKS = 3000
_MAX_CALL_DEPTH = 100
_MAX_INSTRUCTION_BYTES = 8000
# The instructions that write or position text. The others draw, and pypdf is slow to parse them.
_TEXT_INSTRUCTION = re.compile(
    rb"(?s)(?<!\w)(?:BT\b.*?(?:(?<=[\s>)jJ*])ET(?=\s)|\Z)|[qQ]\b|(?:[-\d.]{1,20}+\s++){6}cm)"
    rb"|/[^\s/]++\s++(?:Do|[\d.]++\s++Tf)"
)
_STREAM_LIMITS = [
    f"{name}_maximum_output_length"
    for name in ("array_based_stream", "zlib", "lzw", "run_length", "brotli", "ascii85")
]

logging.getLogger("pypdf").addHandler(logging.NullHandler())  # It warns of every unusual file.


def read(data: bytes, budget: Budget, characters: int) -> PartText:
    """Return a PDF's links and roughly its first `characters` characters.

    If the file is damaged or the budget runs out midway, return what has been read so far.
    """
    budget.spend(_STEPS_TO_START)
    try:
        import pypdf  # This is optional, and slow to import.
    except ImportError:
        return PartText()
    texts: list[str] = []
    links: list[str] = []

    def collect_text(text: str, *_: object) -> None:
        nonlocal characters
        texts.append(text)
        characters -= len(text)
        if characters <= 0:
            raise BudgetSpent

    limits: dict[str, Any] = dict.fromkeys(_STREAM_LIMITS, _MAX_STREAM_BYTES)
    # Stop pypdf from running the external jbig2dec program on untrusted mail.
    settings = pypdf.apply_configuration(jbig2dec_binary=None, **limits)
    with settings, suppress(Exception, BudgetSpent), _charged_to(budget):
        pages = list(pypdf.PdfReader(io.BytesIO(data)).pages[:MAX_PAGES])
        for page in pages:
            for annotation in page.annotations or ():
                with suppress(Exception):  # Most annotations are not links.
                    target = annotation.get_object()["/A"]["/URI"]
                    links.append(target.decode("latin-1") if isinstance(target, bytes) else target)
        for page in pages:
            if (contents := page.get_contents()) is not None:
                stream = pypdf.generic.DecodedStreamObject()
                stream.set_data(_text_instructions(contents.get_data(), budget))
                page[pypdf.generic.NameObject("/Contents")] = stream
            page.extract_text(visitor_text=collect_text)
            texts.append(" ")
    return PartText("".join(texts), [link for link in links if isinstance(link, str)])


def _text_instructions(instructions: bytes, budget: Budget) -> bytes:
    """Reduce a page's content stream to the instructions that produce its opening words."""
    budget.spend(len(instructions) // 20)
    relevant: list[bytes] = []
    for instruction in _TEXT_INSTRUCTION.findall(instructions):
        # q saves the graphics state, cm transforms it, and Q restores it. Drop such a sequence
        # if it has no text inside.
        while instruction == b"Q" and relevant and relevant[-1].endswith(b"cm"):
            relevant.pop()
        if instruction == b"Q" and relevant[-1:] == [b"q"]:
            relevant.pop()
        else:
            relevant.append(instruction)
    kept = b"\n".join(relevant)
    if len(kept) <= _MAX_INSTRUCTION_BYTES:
        return kept
    last_text = max(kept.rfind(end, 0, _MAX_INSTRUCTION_BYTES) for end in (b"Tj", b"TJ", b" '"))
    return kept[: last_text + 2] + b" ET"


@contextmanager
def _charged_to(budget: Budget) -> Iterator[None]:
    """Charge the budget for each line of pypdf that this thread runs, as pypdf has no such limit.

    The bytes that its functions return are charged too, since they had to be read or decompressed.
    Imports and other libraries' code are free, because their work depends on what ran earlier.
    """
    lines = depth = imports = 0

    def on_call(frame: FrameType, _event: str, _: object) -> Any:
        nonlocal depth, imports
        if frame.f_code.co_name == "<module>":
            imports += 1
            return on_import_event
        if imports or not frame.f_globals.get("__name__", "").startswith("pypdf"):
            return None
        depth += 1
        if depth > _MAX_CALL_DEPTH:  # A RecursionError in a tracer would switch tracing off.
            raise BudgetSpent
        return on_line

    def on_import_event(_frame: FrameType, event: str, _: object) -> Any:
        nonlocal imports
        if event == "return":
            imports -= 1
        return on_import_event

    def on_line(_frame: FrameType, event: str, returned: object) -> Any:
        nonlocal lines, depth
        lines += 1
        if event == "return":
            depth -= 1
            if type(returned) is bytes:
                lines += len(returned) * _LINES_PER_STEP // _BYTES_PER_STEP
        if lines > _LINES_BETWEEN_CHECKS:
            budget.spend(lines // _LINES_PER_STEP)
            lines = 0
        return on_line

    previous_tracer = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(previous_tracer)
