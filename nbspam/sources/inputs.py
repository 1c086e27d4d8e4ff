"""Decide what each given path is, and read them all in order."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from nbspam import labels
from nbspam.errors import BadDataError, NbspamError, UsageError, unreadable
from nbspam.mail import mbox
from nbspam.sources import StrPath, compression, files, folders, foreign, index, lines, stdin
from nbspam.sources.report import without_report
from nbspam.sources.scan import DELETED, InputCount, Item, MessageBatch, Scan
from nbspam.sources.tables import detection
from nbspam.sources.tables.table import TableFile

# To count a folder's messages quickly, only this many files are checked for being mailboxes.
_FILES_CHECKED_PER_FOLDER = 5
_MAIL_START = re.compile(rb"From |(?:[\w-]+:.*\n(?:[ \t].*\n)*){2}")


class Inputs(NamedTuple):
    """The files and folders to read messages from.

    A path may be a message, an mbox, a Maildir or other folder, an index, or a table. The path
    `-` is standard input. Nothing is read until the inputs are passed to a function.

    Parameters
    ----------
    paths : sequence of paths
        Inputs that carry their own labels, where labels are needed: tables, indexes, and folders
        with a subfolder for each label.
    spam, ham : sequence of paths
        Inputs in which every message is spam, or is ham.
    labelled : sequence of (label, path) pairs
        Inputs in which every message has another label.
    mbox : bool, default False
        Standard input is an mbox, and not one message.
    text_column : str or sequence of str, optional
        The name of a table's text column, or its number from 1 as a string. Several are joined.
    label_column : str, optional
        The name or number of a table's label column.
    encoding : str, default "utf-8-sig"
        The encoding of tables and of `lines`.
    spam_label : str, optional
        The label that stands for spam in `paths`, if it is not "spam".
    lines : bool, default False
        Each line of each file is one text.

    Examples
    --------
    >>> import nbspam
    >>> inputs = nbspam.Inputs(ham=["data/sample/labelled/ham"], spam=["data/sample/labelled/spam"])
    >>> [count.label for count in nbspam.train(inputs, k=1).inputs]
    ['ham', 'spam']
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
    lines: bool = False

    def read(self, scan: Scan) -> Iterator[Item]:
        """Yield every message that is not deleted, and record in `scan` what was found.

        Unless the scan goes on after errors, a missing path is reported before anything is read.
        """
        for unit in self.read_batched(scan):
            if isinstance(unit, MessageBatch):
                yield from unit.items()
            else:
                yield unit

    def read_batched(self, scan: Scan) -> Iterator[Item | MessageBatch]:
        """Yield the same messages as `read`, but rows and lines in batches."""
        labelled_paths = self._labelled_paths()
        scan.paths += [path for _, path in labelled_paths if path != "-"]
        if not scan.on_error:
            for path in scan.paths:
                _check_exists(path)
        for label, path in labelled_paths:
            messages_before = scan.messages
            failures_before = scan.failures
            deleted_before = scan.skipped[DELETED]
            try:
                for unit in self._read_path(label, path, scan):
                    if isinstance(unit, MessageBatch):
                        scan.messages += len(unit.contents)
                    else:
                        scan.messages += 1
                        if scan.learning and isinstance(unit.data, bytes):
                            unit = unit._replace(data=without_report(unit.data))
                    yield unit
                if scan.messages == messages_before and scan.failures == failures_before:
                    _refuse_empty(path, scan, had_deleted=scan.skipped[DELETED] > deleted_before)
            except NbspamError as error:
                scan.fail(error)
            scan.counts.append(InputCount(path, label, scan.messages - messages_before))

    def total(self) -> int | None:
        """Return about how many messages there are, or None if only reading them would tell."""
        if self.lines:
            return None
        in_indexes = 0
        message_files: set[str] = set()
        with suppress(NbspamError, OSError):  # `read` will report any error.
            for _, path in self._labelled_paths():
                if (index_path := _index_at(path)) and os.path.isfile(index_path):
                    in_indexes += index.total_in(index_path)
                    continue
                for paths in folders.files_under(path) if os.path.isdir(path) else [[path]]:
                    checked = paths[:_FILES_CHECKED_PER_FOLDER]
                    if not all(files.is_one_message(file) for file in checked):
                        return None
                    message_files.update(os.path.abspath(file) for file in paths)
            return in_indexes + len(message_files)
        return None

    def may_arrive_slowly(self) -> bool:
        """Return whether messages come through a pipe, so that no batch should wait for more."""
        if not (self.mbox or self.lines):
            return False
        for path in _as_list(self.paths):
            if path == "-":
                if sys.stdin and not sys.stdin.seekable():
                    return True
            elif self.lines and not os.path.isfile(path):
                return True
        return False

    def names_mail(self) -> bool:
        """Return whether any path was given."""
        return any([self.paths, self.ham, self.spam, self.labelled])

    def _labelled_paths(self) -> list[tuple[str, str]]:
        """Return `(label, path)` for each input. The label is empty for those in `paths`."""
        pairs = [
            *(("", path) for path in _as_list(self.paths)),
            *((labels.HAM, path) for path in _as_list(self.ham)),
            *((labels.SPAM, path) for path in _as_list(self.spam)),
            *((labels.checked(name, "--label"), path) for name, path in self.labelled),
        ]
        labelled_paths = [(label, os.fspath(path)) for label, path in pairs]
        if not labelled_paths:
            raise UsageError("no mail given", "name it with --spam PATH and --ham PATH")
        if [path for _, path in labelled_paths].count("-") > 1:
            raise UsageError("standard input can be read only once", "give '-' once")
        if self.lines and (self.mbox or self.text_column or self.label_column):
            raise UsageError(
                "--lines reads plain lines, and not a mailbox or a table's columns", "choose one"
            )
        return labelled_paths

    def _read_path(self, label: str, path: str, scan: Scan) -> Iterator[Item | MessageBatch]:
        _check_exists(path)
        if self.lines:
            return self._read_lines(label, path, scan)
        if path == "-":
            return self._read_stdin(label, scan)
        if not label and (index_path := _index_at(path)):
            return index.mail_listed_in(index_path, self._meanings(scan), scan)
        if os.path.isdir(path):
            if scan.need_labels and not label:
                return folders.labelled_mail_under(path, scan, self._meanings(scan))
            # The other inputs are skipped, so that a spam folder in the ham folder is not also ham.
            to_skip = set(scan.real_paths) if label else set()
            return folders.Walk(label, scan, to_skip).mail_under(path)
        if index.is_index(path):
            raise UsageError(f"{path} carries its own labels", "give it without an option")
        if label == labels.HAM and folders.is_deleted(os.path.basename(path)):
            scan.skip(DELETED, path)
            return iter([])
        return self._read_file(label, path, scan)

    def _read_file(self, label: str, path: str, scan: Scan) -> Iterator[Item | MessageBatch]:
        with compression.opened(path) as stream:
            start = stream.read(compression.READ_BYTES)
            if self._is_table(label, path, start, scan):
                content = None if os.path.isfile(path) else start + stream.read()
                yield from self._read_table(
                    TableFile(path, path, self.encoding, content), label, scan
                )
            else:
                foreign.refuse_unsupported_format(start, path)
                _require_label(label, path, scan)
                yield from files.mail_in_stream(stream, start, path, label, scan, named=True)

    def _read_stdin(self, label: str, scan: Scan) -> Iterator[Item | MessageBatch]:
        stream = stdin.stream()
        if self.mbox:
            _require_label(label, "-", scan)
            yield from stdin.mail_in_mbox(stream, label, scan)
            return
        raw = compression.read_to_limit(stream)
        if self._is_table(label, "-", stdin.decompressed_start(raw), scan):
            content = stdin.decompressing(raw + stream.read()).read()
            yield from self._read_table(
                TableFile(stdin.NAME, "-", self.encoding, content), label, scan
            )
        else:
            _require_label(label, "-", scan)
            yield from stdin.one_message(stream, raw, label, scan)

    def _read_lines(self, label: str, path: str, scan: Scan) -> Iterator[MessageBatch]:
        _require_label(label, path, scan)
        if scan.keeps_columns:
            raise UsageError(
                "--lines reads plain lines, which have no columns to keep", "choose one"
            )
        if path == "-":
            stream = compression.decompressed(stdin.stream(), stdin.NAME)
            yield from lines.texts_in(stream, stdin.NAME, path, self.encoding, label, scan)
        else:
            with compression.opened(path) as stream:
                yield from lines.texts_in(stream, path, path, self.encoding, label, scan)

    def _read_table(self, file: TableFile, label: str, scan: Scan) -> Iterator[MessageBatch]:
        # Imported here for a faster start.
        from nbspam.sources.tables import columns, reader

        options = columns.ColumnOptions(self.text_column, self.label_column)
        return reader.read_batches(file, options, self._meanings(scan), label, scan)

    def _is_table(self, label: str, path: str, start: bytes, scan: Scan) -> bool:
        """Return whether a file, or standard input, that begins with `start` is a table."""
        if mbox.has_envelope(start):
            return False
        if detection.has_table_name(path) or (detection.has_json_name(path) and not label):
            return True
        names_columns = self.text_column or self.label_column or scan.keeps_columns
        # The column options may be meant for another input than a file under --spam or --ham.
        if names_columns and (not label or (path == "-" and not _MAIL_START.match(start))):
            return True
        if scan.need_labels and not label:  # Only a table could supply the labels.
            return not _MAIL_START.match(start)
        return not scan.expect_one_message and detection.looks_like_table(start)

    def _meanings(self, scan: Scan) -> labels.Meanings:
        return labels.Meanings(scan.known_labels, self.spam_label)


def _check_exists(path: str) -> None:
    try:
        if path != "-":
            os.stat(path)
    except OSError as error:
        raise unreadable(path, error) from error


def _require_label(label: str, path: str, scan: Scan) -> None:
    if scan.need_labels and not label:
        raise UsageError(f"{path} carries no labels", f"give it as --spam {path} or --ham {path}")


def _index_at(path: str) -> str | None:
    """Return `path` if it is an index, or the index inside it if it is a folder with one."""
    if os.path.isdir(path):
        path = os.path.join(path, "index")
        return path if os.path.isfile(path) and index.is_index(path) else None
    return path if index.is_index(path) else None


def _refuse_empty(path: str, scan: Scan, had_deleted: bool) -> None:
    """Raise `BadDataError` for an input that gave no messages, unless that is to be expected."""
    if path != "-" and (scan.allow_empty or _is_stray_match(path, scan)):
        return
    name = stdin.NAME if path == "-" else path
    contents = "no messages but deleted ones" if had_deleted else "no messages"
    raise BadDataError(f"{name} holds {contents}", "check it, or leave it out")


def _is_stray_match(path: str, scan: Scan) -> bool:
    """Return whether a file was probably matched beside real mail, by a pattern like `cur/*`."""
    name = os.path.basename(path)
    is_no_mailbox = (
        folders.is_deleted(name) or foreign.has_program_file_name(name) or ".emlx" in name
    )
    return is_no_mailbox and len(scan.real_paths) > 1 and os.path.isfile(path)


def _as_list(paths: Sequence[StrPath] | StrPath) -> Sequence[StrPath]:
    """Accept a single path too, which would otherwise be read as a sequence of letters."""
    return [paths] if isinstance(paths, str | os.PathLike) else paths
