"""Decide what each given path is, and read them all in order."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from nbspam import labels
from nbspam.errors import BadDataError, NbspamError, UsageError, unreadable
from nbspam.sources import StrPath, columns, files, folders, foreign, index, stdin
from nbspam.sources.report import without_report
from nbspam.sources.scan import DELETED, InputCount, Item, Scan

_TABLE_START = re.compile(
    rb"""(?i)(?:\xef\xbb\xbf)?(?:"?(?:ham|spam|label|[01])"?\t.*\n){2}"""
    rb"""|(?:"[\w. ]+"[ \t,;])+"[\w. ]+"\r?\n"""  # as R writes it: a header,
    rb"""|(?:"\w+" )?"(?:ham|spam)" "|"1"[ \t]["\d]"""  # or the first row
)
_FILES_LOOKED_INTO = 5  # in each folder, to tell whether a file is a message
_MAIL_START = re.compile(rb"From |(?:[\w-]+:.*\n(?:[ \t].*\n)*){2}")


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

    def read(self, scan: Scan) -> Iterator[Item]:
        """Stream every live message. A missing path is named before anything is read."""
        sources = self._sources()
        scan.paths += [path for _, path in sources if path != "-"]
        for path in [] if scan.on_error else scan.paths:
            _check_exists(path)
        for label, path in sources:
            before = scan.messages
            for item in self._mail_at(label, path, scan):
                scan.messages += 1
                if scan.learning and type(item.data) is bytes:
                    item = Item(item.source, item.label, without_report(item.data))
                yield item
            scan.counts.append(InputCount(path, label, scan.messages - before))

    def total(self) -> int | None:
        """About how many messages there are, or None if only reading them would tell."""
        listed, found = 0, set[str]()
        with suppress(NbspamError, OSError):  # which `read` will name
            for _, path in self._sources():
                if (index_path := _index_at(path)) and os.path.isfile(index_path):
                    listed += index.total_in(index_path)
                    continue
                for paths in folders.files_under(path) if os.path.isdir(path) else [[path]]:
                    if not all(map(files.is_one_message, paths[:_FILES_LOOKED_INTO])):
                        return None
                    found.update(map(os.path.abspath, paths))
            return listed + len(found)
        return None

    def reads_stdin(self) -> bool:
        """Whether `-` is among the bare paths."""
        return "-" in _each(self.paths)

    def names_mail(self) -> bool:
        return any([self.paths, self.ham, self.spam, self.labelled])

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

    def _mail_at(self, label: str, path: str, scan: Scan) -> Iterator[Item]:
        found, deleted = scan.messages + scan.failures, scan.skipped[DELETED]
        try:
            _check_exists(path)
            yield from self._under(label, path, scan) if label else self._bare(path, scan)
            if scan.messages + scan.failures > found:
                return
            if path == "-" or not (scan.allow_empty or _came_along(path, scan)):
                name = stdin.NAME if path == "-" else path
                but = " but deleted ones" * (scan.skipped[DELETED] > deleted)
                raise BadDataError(f"{name} holds no messages{but}", "check it, or leave it out")
        except NbspamError as error:
            scan.fail(error)

    def _under(self, label: str, path: str, scan: Scan) -> Iterator[Item]:
        if path == "-":
            return stdin.mail_in(label, self.mbox, scan)
        if os.path.isdir(path):
            # A spam folder inside the ham folder is not also ham.
            others = set(scan.real_paths) if label else set()
            return folders.Walk(label, scan, others).mail_under(path)
        if label and files.is_named_as_table(path):
            return self._rows(label, path, scan)
        if label and index.is_index(path):
            raise UsageError(f"{path} carries its own labels", "give it without an option")
        if label == labels.HAM and folders.is_deleted(os.path.basename(path)):
            scan.skip(DELETED, path)
            return iter([])
        return files.mail_in(path, label, scan, named=True)

    def _bare(self, path: str, scan: Scan) -> Iterator[Item]:
        if listed := _index_at(path):
            return index.mail_listed_in(listed, self._meanings(scan), scan)
        if self._is_table(path, scan.need_labels):
            return self._rows("", path, scan)
        if not scan.need_labels:
            return self._under("", path, scan)
        if os.path.isdir(path):
            return folders.labelled_mail_under(path, scan, self._meanings(scan))
        raise UsageError(f"{path} carries no labels", f"give it as --spam {path} or --ham {path}")

    def _rows(self, label: str, path: str, scan: Scan) -> Iterator[Item]:
        from nbspam.sources import table  # most commands have no use for it

        foreign.refuse_unsupported_format(files.start_of(path), path)
        need_labels = scan.need_labels and not label
        wanted = columns.Wanted(self.text_column, self.label_column, need_labels)
        return table.rows_in(path, self.encoding, wanted, self._meanings(scan), label)

    def _meanings(self, scan: Scan) -> labels.Meanings:
        return labels.Meanings(scan.known_labels, self.spam_label)

    def _is_table(self, path: str, need_labels: bool) -> bool:
        if path == "-" or not os.path.isfile(path):  # a pipe cannot be read twice
            return False
        start = files.start_of(path)
        foreign.refuse_unsupported_format(start, path)
        if files.TABLE_NAME.search(path) or self.text_column or self.label_column:
            return not files.is_mbox(path)
        return not _MAIL_START.match(start) if need_labels else bool(_TABLE_START.match(start))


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


def _came_along(path: str, scan: Scan) -> bool:
    """Whether a file that gave no message probably came along with others, as in `cur/*`."""
    name = os.path.basename(path)
    is_no_mailbox = (
        folders.is_deleted(name) or foreign.has_program_file_name(name) or ".emlx" in name
    )
    return is_no_mailbox and len(scan.real_paths) > 1 and os.path.isfile(path)


def _each(paths: Sequence[StrPath] | StrPath) -> Sequence[StrPath]:
    """The paths, of which Python makes it easy to give one alone by mistake."""
    return [paths] if isinstance(paths, str | os.PathLike) else paths
