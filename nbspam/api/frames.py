"""`to_frame`, which turns any result into a pandas DataFrame."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from nbspam.analysis.rows import flat as flat
from nbspam.analysis.rows import row_of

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
        return pandas.DataFrame([flat(row) for row in results.table()])
    is_one_result = hasattr(results, "_asdict") or not isinstance(results, Iterable)
    if is_one_result:
        results = [results]
    return pandas.DataFrame([row_of(result) for result in results])
