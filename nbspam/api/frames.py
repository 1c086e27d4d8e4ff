"""Results as flat rows, for a DataFrame or a CSV file."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from nbspam.errors import UsageError

if TYPE_CHECKING:
    import pandas


def to_frame(results: Any) -> "pandas.DataFrame":
    """A DataFrame of a `Tuning`, `Evaluation`, `Explanation` or `Audit`, or of any run of results.

    A field with a value for each label becomes a column for each, such as `posteriors_spam`.
    """
    import pandas

    if hasattr(type(results), "table"):
        return pandas.DataFrame(map(flat, results.table()))
    is_run = isinstance(results, Iterable) and not hasattr(results, "_asdict")
    return pandas.DataFrame(map(_row, results if is_run else [results]))


def flat(fields: Mapping[str, object]) -> dict[str, object]:
    """Fields as columns: `{"counts": {"ham": 1}}` becomes `{"counts_ham": 1}`."""
    row: dict[str, object] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            row.update({f"{name}_{key}": each for key, each in value.items()})
        else:
            row[name] = value
    return row


def _row(result: Any) -> dict[str, object]:
    if hasattr(result, "_asdict"):
        return flat(result._asdict())
    match result:
        case (str() as source, found) if hasattr(found, "_asdict"):
            return {"source": source, **_row(found)}
        case (str() as source, list() as tokens):
            return {"source": source, "tokens": tokens}
    raise UsageError(
        f"to_frame cannot make a row of a {type(result).__name__}",
        "give it what tune_k, evaluate, explain, classify_all or top_tokens returned",
    )
