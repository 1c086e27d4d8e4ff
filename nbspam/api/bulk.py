"""`tokenize` and `tokenize_all`, which show the features that a model sees."""

from collections.abc import Iterator, Sequence

from nbspam.analysis.bulk import for_each
from nbspam.errors import UsageError
from nbspam.sources.memory import Data, as_inputs
from nbspam.sources.scan import Scan
from nbspam.tokenizer import Content, Tokenizer


def tokenize(message: Content, *, words_only: bool = False) -> list[str]:
    """Return the tokens of one message, which are the binary features of naive Bayes.

    Parameters
    ----------
    message : bytes or str
        Raw mail as bytes, or a bare text as a string.
    words_only : bool, default False
        Return only the words of the body, with no tokens for headers, links or word pairs.

    Returns
    -------
    list of str
        The distinct tokens, sorted.

    Raises
    ------
    NbspamError
        If `message` is neither bytes nor a string.

    Examples
    --------
    >>> import nbspam
    >>> nbspam.tokenize("Claim your FREE prize", words_only=True)
    ['claim', 'free', 'prize', 'your']
    """
    if not isinstance(message, Content):
        raise UsageError(
            f"tokenize takes one message as bytes or str, not a {type(message).__name__}",
            "for many, use tokenize_all",
        )
    features = Tokenizer(words_only=words_only).features(message, with_ngrams=False)
    return [token.decode() for token in sorted(features.token_set())]


def tokenize_all(
    inputs: Data,
    jobs: int | None = None,
    *,
    words_only: bool = False,
    text_column: str | Sequence[str] | None = None,
    scan: Scan | None = None,
) -> Iterator[tuple[str, list[str]]]:
    """Tokenize many messages, in input order.

    Parameters
    ----------
    inputs : Inputs, DataFrame or iterable of messages
        The messages. They need no labels.
    jobs : int, optional
        The number of worker processes for a large input. The default is one for each core.
    words_only : bool, default False
        As for `tokenize`.
    text_column : str or sequence of str, optional
        A table's text columns, as for `Inputs`.
    scan : Scan, optional
        Used by the command line, to collect notes and errors.

    Yields
    ------
    source : str
        Where the message came from.
    tokens : list of str
        Its distinct tokens, sorted.

    Raises
    ------
    NbspamError
        If an input cannot be read, or holds no messages.

    Examples
    --------
    >>> import nbspam
    >>> list(nbspam.tokenize_all(["win now", "see you"], words_only=True))
    [('row 0', ['now', 'win']), ('row 1', ['see', 'you'])]
    """

    # A worker sends one string for each message, which is cheaper to pickle than a list.
    def joined_tokens(messages: Sequence[Content]) -> list[str]:
        all_features = Tokenizer(words_only=words_only).read_all(messages, with_ngrams=False)
        return [b" ".join(sorted(features.token_set())).decode() for features in all_features]

    for source, _, tokens in for_each(joined_tokens, as_inputs(inputs, text_column), jobs, scan):
        yield source, tokens.split(" ") if tokens else []
