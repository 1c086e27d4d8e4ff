"""`top_tokens`, which lists what a model has learned."""

from nbspam.analysis.top_tokens import TokenRow as TokenRow
from nbspam.analysis.top_tokens import ranked_tokens
from nbspam.api.classifier import Classifier
from nbspam.errors import UsageError


def top_tokens(classifier: Classifier, top: int | None = 20, words: bool = False) -> list[TokenRow]:
    """Return the most informative tokens for each label.

    A token ranks high if its weight is both large and well supported by its counts.

    Parameters
    ----------
    classifier : Classifier
        The model.
    top : int or None, default 20
        How many tokens to list for each label. None lists the whole vocabulary.
    words : bool, default False
        List only the words of message bodies, with no tokens for headers, links or word pairs.

    Returns
    -------
    list of TokenRow
        The rows for one label after another, each in order of rank.

    Raises
    ------
    NbspamError
        If `top` is negative, or the model has messages of fewer than two labels.

    Examples
    --------
    >>> import nbspam
    >>> spam = [("win a prize", "spam"), ("your prize", "spam")]
    >>> ham = [("lunch", "ham"), ("a late lunch", "ham")]
    >>> classifier = nbspam.train(spam + ham, k=1).classifier
    >>> [(row.label, row.token) for row in nbspam.top_tokens(classifier, top=1, words=True)]
    [('ham', 'lunch'), ('spam', 'prize')]
    """
    if not isinstance(classifier, Classifier):
        raise UsageError("top_tokens takes a Classifier", "get one from load(), or .classifier")
    if top is not None and top < 0:
        raise UsageError(f"cannot list {top} tokens", "give a number from 0 up, or None for all")
    return list(ranked_tokens(classifier.model, top, words_only=words))
