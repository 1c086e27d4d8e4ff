"""Results as flat rows, for a DataFrame or a CSV file."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from nbspam.api.captions import Caption
from nbspam.errors import UsageError

if TYPE_CHECKING:
    import pandas

    from nbspam.api.evaluation import Evaluation
    from nbspam.api.training import Tuning
    from nbspam.verdict.explanation import Explanation

Row = dict[str, object]


def to_frame(results: object) -> "pandas.DataFrame":
    """A DataFrame of a `Tuning`, `Evaluation`, `Explanation` or `Audit`, or of any run of results.

    A field with a value for each label becomes a column for each, such as `posteriors_spam`.
    """
    import pandas

    from nbspam.api.auditing import Audit
    from nbspam.api.evaluation import Evaluation
    from nbspam.api.training import Tuning
    from nbspam.verdict.explanation import Explanation

    rows: Iterable[Row]
    if isinstance(results, Tuning):
        rows = _sweep_rows(results)
    elif isinstance(results, Evaluation):
        rows = case_rows(results)
    elif isinstance(results, Explanation):
        rows = explanation_rows(results)
    elif isinstance(results, Audit):
        rows = map(_row, results.rows)
    elif isinstance(results, Iterable) and not hasattr(results, "_asdict"):
        rows = map(_row, results)
    else:
        rows = [_row(results)]
    return pandas.DataFrame(rows)


def flat(fields: Mapping[str, object]) -> Row:
    """`{"counts": {"ham": 1}}` becomes `{"counts_ham": 1}`."""
    row: Row = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            row.update({f"{name}_{key}": each for key, each in value.items()})
        else:
            row[name] = value
    return row


def case_rows(evaluation: "Evaluation") -> Iterator[Row]:
    """A row for each message. One with neither sender nor subject is known by its `opening`."""
    for case in evaluation.cases:
        caption = evaluation.captions.get(case.source, Caption())
        yield {**evaluation.fields_of(case), "opening": caption.opening}


def explanation_rows(found: "Explanation") -> list[Row]:
    """A row for each token and each other term. `share` and `weight` each add up to their total."""
    shares = dict(found.shares)
    rows = [
        {"token": each.token, "share": shares.pop(each.token, None), **flat(each._asdict())}
        for each in found.tokens
    ]
    rows += [{"token": what, "share": share} for what, share in shares.items()]
    terms = {"(prior)": found.prior, "(absent tokens)": found.absent}
    if len(found.result.posteriors) > 2:
        terms["(other labels)"] = found.other_labels
    return rows + [{"token": what, "weight": weight} for what, weight in terms.items()]


def _sweep_rows(tuning: "Tuning") -> list[Row]:
    return [{**row._asdict(), "best": row == tuning.best} for row in tuning.rows]


def _row(result: Any) -> Row:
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
