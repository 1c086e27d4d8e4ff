"""How many messages of each label hold each token."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TypeVar

Spans = list[tuple[int, int]]
Number = TypeVar("Number", int, float)

_BLOCK_BYTES = 2048
# Building a dict costs about as much as this many searches, each for a body or its headers.
_SEARCHES_BEFORE_DICT = 600
_TOKENS_PER_JOIN = 50_000


def blob_of(tokens: Sequence[bytes]) -> bytes:
    """Sorted tokens as one string, each between two line feeds."""
    # In steps, as `join` takes 80 bytes of scratch for each item.
    steps = range(0, len(tokens), _TOKENS_PER_JOIN)
    return b"\n".join([b"", *(b"\n".join(tokens[at : at + _TOKENS_PER_JOIN]) for at in steps), b""])


def reordered(values: "array[Number]", runs: Spans) -> "array[Number]":
    """The values of the rows in `runs`, in that order."""
    result = values[:0]
    for start, stop in runs:
        result += values[start:stop]
    return result


class Vocabulary:
    """Tokens to row numbers: a sorted blob, and the changes since. A new token takes a new row.

    The blob is searched in place, so that a large model opens at once.
    """

    def __init__(self, blob: bytes = b"\n") -> None:
        self.blob = blob
        self._changes: dict[bytes, int | None] = {}  # None for a removed token
        self._dict: dict[bytes, int | None] | None = None
        self._searches = 0
        # Each block's first token, byte offset and row; then the end's offset and row.
        self._heads: list[bytes] = []
        self._offsets = [0]
        self._first_rows = [0]
        last = len(blob) - 1
        while (start := self._offsets[-1]) < last:
            stop = blob.find(b"\n", min(start + _BLOCK_BYTES, last))
            self._heads.append(blob[start + 1 : blob.find(b"\n", start + 1)])
            self._offsets.append(stop)
            self._first_rows.append(self._first_rows[-1] + blob.count(b"\n", start, stop))
        self._size = self._next_row = self._first_rows[-1]

    def __len__(self) -> int:
        return self._size

    def in_row_order(self) -> list[bytes]:
        """The token in each row. A removed one leaves an empty string, which is no token."""
        tokens = self.blob.split(b"\n")[1:-1]
        if self._changes:
            tokens = [b"" if token in self._changes else token for token in tokens]
            tokens += [b""] * (self._next_row - len(tokens))
            for token, row in self._changes.items():
                if row is not None:
                    tokens[row] = token
        return tokens

    def find(self, tokens: Collection[bytes]) -> list[int | None]:
        """Each token's row, or None if it is unknown."""
        self._searches += 1
        if self._searches == _SEARCHES_BEFORE_DICT:
            self._dict = dict(zip(self.in_row_order(), range(self._next_row), strict=True))
        return list(map(self._search if self._dict is None else self._dict.get, tokens))

    def _search(self, token: bytes) -> int | None:
        if token in self._changes:
            return self._changes[token]
        block = bisect_right(self._heads, token) - 1
        if block < 0:
            return None
        start = self._offsets[block]
        at = self.blob.find(b"\n%s\n" % token, start, self._offsets[block + 1] + 1)
        return None if at < 0 else self._first_rows[block] + self.blob.count(b"\n", start, at)

    def add(self, token: bytes) -> int:
        """Give an unknown token a row."""
        self._change(token, self._next_row)
        self._size += 1
        self._next_row += 1
        return self._next_row - 1

    def remove(self, token: bytes) -> None:
        self._change(token, None)
        self._size -= 1

    def _change(self, token: bytes, row: int | None) -> None:
        self._changes[token] = row
        if self._dict is not None:
            self._dict[token] = row

    def merged(self) -> tuple[bytes, Spans]:
        """The blob with the changes made, and the runs of present rows in its order."""
        blob = bytearray()
        runs: Spans = []
        done_offset = done_row = 0
        for token, row in sorted(self._changes.items()):
            offset, base_row = self._place(token)
            blob += self.blob[done_offset:offset]
            runs.append((done_row, base_row))
            done_offset, done_row = offset, base_row
            if self.blob.startswith(b"\n%s\n" % token, offset):
                done_offset, done_row = offset + 1 + len(token), base_row + 1
            if row is not None:
                blob += b"\n" + token
                runs.append((row, row + 1))
        blob += self.blob[done_offset:]
        runs.append((done_row, self._first_rows[-1]))
        return bytes(blob), runs

    def _place(self, token: bytes) -> tuple[int, int]:
        """The byte offset and row at which a token is, or would go, in the blob."""
        block = bisect_right(self._heads, token) - 1
        if block < 0:
            return 0, 0
        start = self._offsets[block]
        tokens = self.blob[start + 1 : self._offsets[block + 1]].split(b"\n")
        before = bisect_left(tokens, token)
        return start + before + sum(map(len, tokens[:before])), self._first_rows[block] + before


class LabelCounts:
    """One label's column of the table."""

    def __init__(self, messages: int, holding: "array[int]", histogram: Counter[int]) -> None:
        self.messages = messages  # N_y
        self.holding = holding  # c_iy, by the token's row
        # How many tokens have each count above 0. It makes the sum over absent tokens quick.
        self.histogram = histogram

    def shift(self, row: int, by: int) -> None:
        """Change one count. It stops at 0, as pruning may have taken what is being removed."""
        old = self.holding[row]
        new = self.holding[row] = max(old + by, 0)
        if old:
            self.histogram[old] -= 1
            if not self.histogram[old]:
                del self.histogram[old]
        if new:
            self.histogram[new] += 1


class Counts:
    """The vocabulary, and a column of counts for each label."""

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
        """The rows of the tokens that are known."""
        return [row for row in self.vocabulary.find(tokens) if row is not None]

    def in_rows(self, rows: list[int]) -> dict[str, list[int]]:
        """For each label, its counts in these rows."""
        return {y: list(map(each.holding.__getitem__, rows)) for y, each in self.columns.items()}

    def add_label(self, label: str) -> None:
        """Make an empty column, unless there is one."""
        if label not in self.columns:
            column = LabelCounts(0, array("I", [0]) * self.row_count, Counter())
            self.columns = dict(sorted({**self.columns, label: column}.items()))

    def add(self, tokens: Collection[bytes], label: str, copies: int) -> None:
        self.add_label(label)
        column = self.columns[label]
        column.messages += copies
        for token, row in zip(tokens, self.vocabulary.find(tokens), strict=True):
            if row is None:
                row = self.vocabulary.add(token)
                for each in self.columns.values():
                    each.holding.append(0)
            column.shift(row, copies)

    def remove(self, tokens: Collection[bytes], label: str, copies: int) -> None:
        """Take back a counted message. Tokens that only it had leave the vocabulary."""
        column = self.columns[label]
        column.messages -= copies
        for token, row in zip(tokens, self.vocabulary.find(tokens), strict=True):
            if row is not None:
                column.shift(row, -copies)
                if not any(each.holding[row] for each in self.columns.values()):
                    self.vocabulary.remove(token)
