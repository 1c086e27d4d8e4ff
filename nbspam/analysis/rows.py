"""Turn results into flat rows, for a DataFrame or a CSV file."""

from collections.abc import Iterable, Mapping
from typing import Any

from nbspam.errors import UsageError
from nbspam.model.scoring import Result


class ResultList(list[Result]):
    """A list of results that remembers the index of the DataFrame or Series they came from."""

    def __init__(self, results: Iterable[Result] = (), pandas_index: Any = None) -> None:
        super().__init__(results)
        self.pandas_index = pandas_index


def flat(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Give each entry of a nested dict a column of its own.

    >>> flat({"token": "prize", "counts": {"ham": 1, "spam": 9}})
    {'token': 'prize', 'counts_ham': 1, 'counts_spam': 9}
    """
    row: dict[str, object] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            row.update({f"{name}_{key}": inner for key, inner in value.items()})
        else:
            row[name] = value
    return row


def row_of(result: Any) -> dict[str, object]:
    """Return the flat row for a named tuple, or for a pair of a source and its result or tokens."""
    if hasattr(result, "_asdict"):
        return flat(result._asdict())
    match result:
        case (str() as source, record) if hasattr(record, "_asdict"):
            return {"source": source, **row_of(record)}
        case (str() as source, list() as tokens):
            return {"source": source, "tokens": tokens}
    raise UsageError(
        f"to_frame cannot make a row of a {type(result).__name__}",
        "give it what tune_k, evaluate, explain, classify_all or top_tokens returned",
    )
