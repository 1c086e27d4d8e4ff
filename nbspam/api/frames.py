"""`to_frame`, which turns any result into a pandas DataFrame."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from nbspam.analysis.rows import ResultList, flat, row_of
from nbspam.sources.scan import RowSource

if TYPE_CHECKING:
    import pandas


def to_frame(results: Any) -> "pandas.DataFrame":
    """Return results as a DataFrame, with a row for each k, message or token.

    Parameters
    ----------
    results : object
        A `Tuning`, `Evaluation`, `Explanation`, `Audit` or `Result`, or what `classify_many`,
        `classify_all`, `tokenize_all` or `top_tokens` returned.

    Returns
    -------
    pandas.DataFrame
        A field with a value for each label becomes a column for each, such as `posteriors_spam`.
        Results for the rows of a DataFrame or Series keep its index, so they line up with it.

    Raises
    ------
    NbspamError
        If `results` is something else.

    Examples
    --------
    >>> import nbspam
    >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/texts.csv"]), k=1).classifier
    >>> results = classifier.classify_many(["claim your free prize now", "see you at lunch"])
    >>> nbspam.to_frame(results).label.tolist()
    ['spam', 'ham']
    """
    import pandas  # Imported here for a faster start.

    if hasattr(type(results), "table"):
        rows = [flat(row) for row in results.table()]
    elif hasattr(results, "_asdict") or not isinstance(results, Iterable):
        rows = [row_of(results)]
    else:
        rows = [row_of(result) for result in results]

    index = results.pandas_index if isinstance(results, ResultList) else None
    sources = [source for row in rows if isinstance(source := row.get("source"), RowSource)]
    if sources and len(sources) == len(rows):
        index = pandas.Index([source.index_label for source in sources])
    return pandas.DataFrame(rows, index=index)
