"""`--spam dir/*` and `--spam < message`, which an option with one value cannot take."""

import os

import click

from nbspam.errors import NbspamError
from nbspam.sources import Inputs

_OPTIONS = ("--spam", "--ham")


class LabelledCommand(click.Command):
    """--spam and --ham label all the paths that follow them, or with none standard input."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Spell the arguments out, with an option before each path."""
        end = args.index("--") if "--" in args else len(args)
        spelled, option = [], ""
        for before, word, after in zip(["", *args], args[:end], [*args[1:], "--"], strict=False):
            if _is_option(word):
                option = word if word in _OPTIONS else ""
            elif option and before != option and not _has_own_labels(word):
                spelled.append(option)
            spelled.append(word)
            if word in _OPTIONS and _is_option(after):
                spelled.append("-")
        return super().parse_args(ctx, spelled + args[end:])


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _has_own_labels(path: str) -> bool:
    """As a table may, or a folder with a subfolder for each label. A pipe cannot be tried."""
    if not (os.path.isfile(path) or os.path.isdir(path)):
        return path == "-" or os.path.exists(path)
    try:
        next(Inputs([path]).read(need_labels=True), None)
    except NbspamError:
        return False
    return True
