"""`evaluate`, which measures a model against labelled mail."""

from collections.abc import Sequence

from nbspam.analysis.evaluation import Evaluation as Evaluation
from nbspam.analysis.evaluation import evaluate_models
from nbspam.api.classifier import Classifier
from nbspam.errors import UsageError
from nbspam.sources.memory import Data, as_inputs
from nbspam.util.grouping import Progress


def evaluate(
    classifier: Classifier,
    inputs: Data,
    *,
    worst: int = 10,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    spam_label: object = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Measure a model against labelled messages that it was not trained on.

    Parameters
    ----------
    classifier : Classifier
        The model, with the cut-offs to measure.
    inputs : Inputs, DataFrame or iterable of (message, label) pairs
        The messages and their true labels.
    worst : int, default 10
        How many of the most confident mistakes to list.
    text_column, label_column, spam_label : optional
        How to read a table, as for `Inputs`.
    jobs : int, optional
        The number of worker processes for a large input. The default is one for each core.
    progress : callable, optional
        Called as `progress(n)` whenever `n` more messages are done.

    Returns
    -------
    Evaluation
        The confusion matrices and error rates, and the result for each message.

    Raises
    ------
    NbspamError
        If an input cannot be read, or has a label that the model does not know.

    Examples
    --------
    >>> import nbspam
    >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/texts.csv"])).classifier
    >>> test = [("claim your free prize now", "spam"), ("see you at lunch", "ham")]
    >>> false_positives = nbspam.evaluate(classifier, test).rates["ham_lost"]
    >>> false_positives.hits, false_positives.total
    (0, 1)
    """
    if not isinstance(classifier, Classifier):
        raise UsageError("evaluate takes a Classifier first", "get one from load(), or .classifier")
    inputs = as_inputs(inputs, text_column, label_column, spam_label)
    [evaluation], notes = evaluate_models([classifier], inputs, worst, jobs, progress)
    evaluation.notes = notes + evaluation.notes
    return evaluation
