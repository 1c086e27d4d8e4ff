"""Decide what each given path is, and read them all in order."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from nbspam import labels
from nbspam.errors import BadDataError, NbspamError, UsageError, unreadable
from nbspam.sources import columns, files, folders, foreign, index, stdin
from nbspam.sources.item import Item
from nbspam.sources.log import DELETED, InputCount, ReadLog
from nbspam.sources.report import without_report

StrPath = str | os.PathLike[str]

_TABLE_START = re.compile(
    rb"""(?i)(?:\xef\xbb\xbf)?(?:"?(?:ham|spam|label|[01])"?\t.*\n){2}"""
    rb"""|(?:"[\w. ]+"[ \t,;])+"[\w. ]+"\r?\n"""  # as R writes it: a header,
    rb"""|(?:"\w+" )?"(?:ham|spam)" "|"1"[ \t]["\d]"""  # or the first row
)
_MAIL_START = re.compile(rb"From |(?:[\w-]+:.*\n(?:[ \t].*\n)*){2}")


class _Reading(NamedTuple):
    """What holds for all the inputs of one read."""

    need_labels: bool
    learning: bool
    meanings: labels.Meanings
    log: ReadLog
    real_paths: set[str]


class Inputs(NamedTuple):
    """Mail to read.

    `paths` carry their own labels, where labels are needed: folders with a subfolder for each,
    indexes and tables. `spam`, `ham` and the `(label, path)` pairs in `labelled` are mail under
    one label. `-` is standard input, which `mbox` marks as a mailbox. `spam_label` is the name
    that spam has in `paths`. The rest is for tables, and `text_column` may be several.
    """

    paths: Sequence[StrPath] = ()
    spam: Sequence[StrPath] = ()
    ham: Sequence[StrPath] = ()
    labelled: Sequence[tuple[str, StrPath]] = ()
    mbox: bool = False
    text_column: str | Sequence[str] | None = None
    label_column: str | None = None
    encoding: str = "utf-8-sig"
    spam_label: str | None = None

    def read(
        self,
        need_labels: bool,
        allow_empty: bool = False,
        *,
        known_labels: Collection[str] = (),
        log: ReadLog | None = None,
        keep_going: bool = False,
        learning: bool = False,
    ) -> Iterator[Item]:
        """Stream every live message, and record in `log` what was read and skipped.

        `known_labels` are those of the model at hand. `learning`, which `need_labels` implies,
        takes spam out of SpamAssassin's report and lets nothing but mail and text through.
        What cannot be read raises an error, and a missing path does so before anything is read.
        With `keep_going` it comes instead as an item whose `content` raises that error.
        """
        sources = self._sources()
        paths = [path for _, path in sources if path != "-"]
        if not keep_going:
            for path in paths:
                _check_exists(path)
        log = log or ReadLog()
        log.paths += paths
        real_paths = set(map(os.path.realpath, paths))
        meanings = labels.Meanings(known_labels, self.spam_label)
        reading = _Reading(need_labels, learning or need_labels, meanings, log, real_paths)
        for label, path in sources:
            before = log.messages
            for item in self._mail_or_failures(label, path, reading, allow_empty):
                if isinstance(item.data, NbspamError):
                    if not keep_going:
                        raise item.data
                else:
                    log.messages += 1
                    if reading.learning and type(item.data) is bytes:
                        item = Item(item.source, item.label, without_report(item.data))
                yield item
            log.counts.append(InputCount(path, label, log.messages - before))

    def total(self, need_labels: bool) -> int | None:
        """About how many messages `read` will give, or None if only reading them would tell."""
        try:
            sources = self._sources()
            real_paths = {os.path.realpath(path) for _, path in sources}
            return _sum(self._total(*source, need_labels, real_paths) for source in sources)
        except (NbspamError, OSError):
            return None  # `read` will name it

    def reads_stdin(self) -> bool:
        """Whether `-` is among the bare paths."""
        return "-" in _each(self.paths)

    def _sources(self) -> list[tuple[str, str]]:
        pairs = [
            *(("", path) for path in _each(self.paths)),
            *((labels.HAM, path) for path in _each(self.ham)),
            *((labels.SPAM, path) for path in _each(self.spam)),
            *((labels.checked(name, "--label"), path) for name, path in self.labelled),
        ]
        sources = [(label, os.fspath(path)) for label, path in pairs]
        if not sources:
            raise UsageError("no mail given", "name it with --spam PATH and --ham PATH")
        if [path for _, path in sources].count("-") > 1:
            raise UsageError("standard input can be read only once", "give '-' once")
        return sources

    def _mail_or_failures(
        self, label: str, path: str, reading: _Reading, allow_empty: bool
    ) -> Iterator[Item]:
        deleted_before = reading.log.deleted
        try:
            _check_exists(path)
            items = self._under(label, path, reading) if label else self._bare(path, reading)
            if first := next(items, None):
                yield first
                yield from items
            elif path == "-" or not (allow_empty or _came_along(path, reading)):
                name = stdin.NAME if path == "-" else path
                but = " but deleted ones" if reading.log.deleted > deleted_before else ""
                raise BadDataError(f"{name} holds no messages{but}", "check it, or leave it out")
        except UsageError:
            raise
        except NbspamError as error:
            yield Item(path, label, error)

    def _under(self, label: str, path: str, reading: _Reading) -> Iterator[Item]:
        if path == "-":
            return stdin.mail_in(label, self.mbox, reading.log, reading.learning)
        if os.path.isdir(path):
            # A spam folder inside the ham folder is not also ham.
            others = set(reading.real_paths) if label else set()
            return folders.Walk(label, reading.log, reading.learning, others).mail_under(path)
        if label and files.is_named_as_table(path):
            return self._rows(label, path, reading)
        if label and index.is_index(path):
            raise UsageError(f"{path} carries its own labels", "give it without an option")
        if label == labels.HAM and folders.is_deleted(os.path.basename(path)):
            reading.log.skip(DELETED, path)
            return iter([])
        return files.mail_in(path, label, reading.log, reading.learning, named=True)

    def _bare(self, path: str, reading: _Reading) -> Iterator[Item]:
        if listed := _index_at(path):
            return index.mail_listed_in(listed, reading.meanings, reading.learning)
        if self._is_table(path, reading.need_labels):
            return self._rows("", path, reading)
        if not reading.need_labels:
            return self._under("", path, reading)
        if os.path.isdir(path):
            return folders.labelled_mail_under(path, reading.log, reading.meanings)
        raise UsageError(f"{path} carries no labels", f"give it as --spam {path} or --ham {path}")

    def _rows(self, label: str, path: str, reading: _Reading) -> Iterator[Item]:
        from nbspam.sources import table  # most commands have no use for it

        foreign.refuse_unread_format(files.start_of(path), path)
        need_labels = reading.need_labels and not label
        wanted = columns.Wanted(self.text_column, self.label_column, need_labels)
        return table.rows_in(path, self.encoding, wanted, reading.meanings, label)

    def _total(self, label: str, path: str, need_labels: bool, real_paths: set[str]) -> int | None:
        if path == "-":
            return None
        if not label and (listed := _index_at(path)):
            return index.total_in(listed) if os.path.isfile(listed) else None
        if os.path.isdir(path):
            others = set(real_paths) if label else set()
            return _sum(folders.counts_under(path, others, has_labels=need_labels and not label))
        if not os.path.isfile(path) or self._is_table(path, need_labels and not label):
            return None
        return None if files.may_hold_several(path) else 1

    def _is_table(self, path: str, need_labels: bool) -> bool:
        if path == "-" or not os.path.isfile(path):  # a pipe cannot be read twice
            return False
        start = files.start_of(path)
        foreign.refuse_unread_format(start, path)
        if files.TABLE_NAME.search(path) or self.text_column or self.label_column:
            return not files.is_mbox(path)
        return not _MAIL_START.match(start) if need_labels else bool(_TABLE_START.match(start))


def _sum(counts: Iterable[int | None]) -> int | None:
    known = list(counts)
    return None if None in known else sum(filter(None, known))


def _check_exists(path: str) -> None:
    try:
        if path != "-":
            os.stat(path)
    except OSError as error:
        raise unreadable(path, error) from error


def _index_at(path: str) -> str | None:
    """The index that `path` is, or that it holds as a folder."""
    if os.path.isdir(path):
        path = os.path.join(path, "index")
        return path if os.path.isfile(path) and index.is_index(path) else None
    return path if index.is_index(path) else None


def _came_along(path: str, reading: _Reading) -> bool:
    """Whether a file that gave no message probably came along with others, as in `cur/*`."""
    name = os.path.basename(path)
    is_no_mailbox = folders.is_deleted(name) or foreign.has_state_name(name) or ".emlx" in name
    return is_no_mailbox and len(reading.real_paths) > 1 and os.path.isfile(path)


def _each(paths: Sequence[StrPath] | StrPath) -> Sequence[StrPath]:
    """A lone path, which is an easy slip in Python, is not a sequence of letters."""
    return [paths] if isinstance(paths, str | os.PathLike) else paths
