"""The table of counts: for each token and label, the number of messages that contain the token."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TypeVar

Spans = list[tuple[int, int]]  # Ranges of rows, each as (start, stop).
Number = TypeVar("Number", int, float)

_BLOCK_BYTES = 2048
# Building a dict of the vocabulary costs about as much as this many calls of `find` without one.
_SEARCHES_BEFORE_DICT = 600
_TOKENS_PER_JOIN = 50_000


def blob_of(tokens: Sequence[bytes]) -> bytes:
    r"""Join sorted tokens into the byte string that a `Vocabulary` searches.

    >>> blob_of([b"lunch", b"prize"])
    b'\nlunch\nprize\n'
    """
    # Join in chunks, because `join` needs 80 bytes of temporary memory for each item.
    starts = range(0, len(tokens), _TOKENS_PER_JOIN)
    chunks = [b"\n".join(tokens[start : start + _TOKENS_PER_JOIN]) for start in starts]
    return b"\n".join([b"", *chunks, b""])


def reordered(values: "array[Number]", runs: Spans) -> "array[Number]":
    """Return the slices of `values` that `runs` lists, concatenated in that order."""
    result = values[:0]
    for start, stop in runs:
        result += values[start:stop]
    return result


class Vocabulary:
    """Maps each token to its row in the table of counts.

    The saved tokens are one sorted byte string, the blob, which is searched in place so that a
    large model opens at once. Tokens that are added or removed later are kept in a dict beside it.

    >>> vocabulary = Vocabulary(blob_of([b"lunch", b"prize"]))
    >>> vocabulary.add(b"noon")
    2
    >>> vocabulary.find([b"prize", b"noon", b"unknown"])
    [1, 2, None]
    """

    def __init__(self, blob: bytes = b"\n") -> None:
        self.blob = blob
        self._changes: dict[bytes, int | None] = {}  # A removed token has None.
        self._dict: dict[bytes, int | None] | None = None
        self._searches = 0
        # An index that divides the blob into blocks, with the first token, offset and row of each.
        # The last two lists have one more item, for the end of the blob.
        self._first_tokens: list[bytes] = []
        self._offsets = [0]
        self._first_rows = [0]
        last = len(blob) - 1
        while (start := self._offsets[-1]) < last:
            stop = blob.find(b"\n", min(start + _BLOCK_BYTES, last))
            self._first_tokens.append(blob[start + 1 : blob.find(b"\n", start + 1)])
            self._offsets.append(stop)
            self._first_rows.append(self._first_rows[-1] + blob.count(b"\n", start, stop))
        self._size = self._next_row = self._first_rows[-1]

    def __len__(self) -> int:
        return self._size

    def in_row_order(self) -> list[bytes]:
        """Return the token in each row, with b"" in the row of a removed token."""
        tokens = self.blob.split(b"\n")[1:-1]
        if self._changes:
            tokens = [b"" if token in self._changes else token for token in tokens]
            tokens += [b""] * (self._next_row - len(tokens))
            for token, row in self._changes.items():
                if row is not None:
                    tokens[row] = token
        return tokens

    def find(self, tokens: Collection[bytes]) -> list[int | None]:
        """Return each token's row, or None for an unknown token."""
        self._searches += 1
        if self._searches == _SEARCHES_BEFORE_DICT:
            self._dict = dict(zip(self.in_row_order(), range(self._next_row), strict=True))
        return list(map(self._search if self._dict is None else self._dict.get, tokens))

    def starting_with(self, prefix: bytes) -> dict[bytes, int]:
        """Return the row of each token that starts with a prefix."""
        rows: dict[bytes, int | None] = {}
        offset, row = self._place(prefix)
        while self.blob.startswith(b"\n" + prefix, offset):
            end = self.blob.index(b"\n", offset + 1)
            rows[self.blob[offset + 1 : end]] = row
            offset, row = end, row + 1
        rows |= {token: row for token, row in self._changes.items() if token.startswith(prefix)}
        return {token: row for token, row in rows.items() if row is not None}

    def _search(self, token: bytes) -> int | None:
        if token in self._changes:
            return self._changes[token]
        block = bisect_right(self._first_tokens, token) - 1
        if block < 0:
            return None
        start = self._offsets[block]
        position = self.blob.find(b"\n%s\n" % token, start, self._offsets[block + 1] + 1)
        return (
            None
            if position < 0
            else self._first_rows[block] + self.blob.count(b"\n", start, position)
        )

    def add(self, token: bytes) -> int:
        """Add a token that is not in the vocabulary, and return its new row."""
        self._change(token, self._next_row)
        self._size += 1
        self._next_row += 1
        return self._next_row - 1

    def remove(self, token: bytes) -> None:
        """Remove a token that is in the vocabulary. Its row is not reused."""
        self._change(token, None)
        self._size -= 1

    def _change(self, token: bytes, row: int | None) -> None:
        self._changes[token] = row
        if self._dict is not None:
            self._dict[token] = row

    def merged(self) -> tuple[bytes, Spans]:
        """Return a new blob that includes the changes, and the old rows in the new blob's order.

        Pass those rows to `reordered` to make a column match the new blob.
        """
        blob = bytearray()
        runs: Spans = []
        copied_offset = copied_row = 0
        for token, row in sorted(self._changes.items()):
            offset, base_row = self._place(token)
            blob += self.blob[copied_offset:offset]
            runs.append((copied_row, base_row))
            copied_offset, copied_row = offset, base_row
            if self.blob.startswith(b"\n%s\n" % token, offset):
                copied_offset, copied_row = offset + 1 + len(token), base_row + 1
            if row is not None:
                blob += b"\n" + token
                runs.append((row, row + 1))
        blob += self.blob[copied_offset:]
        runs.append((copied_row, self._first_rows[-1]))
        return bytes(blob), runs

    def _place(self, token: bytes) -> tuple[int, int]:
        """Return the offset and row at which a token is, or would be inserted, in the blob."""
        block = bisect_right(self._first_tokens, token) - 1
        if block < 0:
            return 0, 0
        start = self._offsets[block]
        tokens = self.blob[start + 1 : self._offsets[block + 1]].split(b"\n")
        before = bisect_left(tokens, token)
        return start + before + sum(map(len, tokens[:before])), self._first_rows[block] + before


class LabelCounts:
    """One label's column in the table of counts."""

    def __init__(self, messages: int, holding: "array[int]", histogram: Counter[int]) -> None:
        self.messages = messages  # N_y, the number of messages with this label.
        self.holding = holding  # c_iy, the number of them that contain the token in row i.
        # The number of tokens that have each count above 0. It speeds up the sum over all tokens.
        self.histogram = histogram

    def shift(self, row: int, change: int) -> None:
        """Add `change` to one count. The count stops at 0, as pruning may already have reset it."""
        old = self.holding[row]
        new = self.holding[row] = max(old + change, 0)
        if old:
            self.histogram[old] -= 1
            if not self.histogram[old]:
                del self.histogram[old]
        if new:
            self.histogram[new] += 1


class Counts:
    """The vocabulary, and a column of counts for each label.

    >>> counts = Counts(Vocabulary(), {})
    >>> counts.add({b"win", b"now"}, "spam", copies=2)
    >>> counts.add({b"lunch", b"now"}, "ham", copies=1)
    >>> counts.in_rows(counts.rows([b"win", b"now"]))
    {'ham': [0, 1], 'spam': [2, 2]}
    """

    def __init__(self, vocabulary: Vocabulary, columns: dict[str, LabelCounts]) -> None:
        self.vocabulary = vocabulary
        self.columns = columns

    @property
    def messages(self) -> dict[str, int]:
        """The number of messages of each label."""
        return {label: column.messages for label, column in self.columns.items()}

    @property
    def row_count(self) -> int:
        """The length of the columns, which keep the rows of removed tokens until saved."""
        return max((len(column.holding) for column in self.columns.values()), default=0)

    def rows(self, tokens: Collection[bytes]) -> list[int]:
        """Return the rows of those tokens that are in the vocabulary."""
        return [row for row in self.vocabulary.find(tokens) if row is not None]

    def in_rows(self, rows: list[int]) -> dict[str, list[int]]:
        """Return each label's counts in these rows."""
        return {
            label: list(map(column.holding.__getitem__, rows))
            for label, column in self.columns.items()
        }

    def add_label(self, label: str) -> None:
        """Add an empty column for a label, unless it has one."""
        if label not in self.columns:
            column = LabelCounts(0, array("I", [0]) * self.row_count, Counter())
            self.columns = dict(sorted({**self.columns, label: column}.items()))

    def add(self, tokens: Collection[bytes], label: str, copies: int) -> None:
        """Count `copies` messages that have these distinct tokens under a label."""
        self.add_label(label)
        column = self.columns[label]
        column.messages += copies
        for token, row in zip(tokens, self.vocabulary.find(tokens), strict=True):
            if row is None:
                row = self.vocabulary.add(token)
                for any_column in self.columns.values():
                    any_column.holding.append(0)
            column.shift(row, copies)

    def remove(self, tokens: Collection[bytes], label: str, copies: int) -> None:
        """Undo `add`. A token that no message contains any longer leaves the vocabulary."""
        column = self.columns[label]
        column.messages -= copies
        for token, row in zip(tokens, self.vocabulary.find(tokens), strict=True):
            if row is not None:
                column.shift(row, -copies)
                if not any(other.holding[row] for other in self.columns.values()):
                    self.vocabulary.remove(token)
