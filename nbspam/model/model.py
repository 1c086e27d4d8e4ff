"""`Model`, which holds everything that is needed to classify a message."""

from array import array
from typing import NamedTuple

from nbspam.bayes.counts import Counts, Vocabulary
from nbspam.bayes.ledger import Ledger
from nbspam.bayes.naive import DEFAULT_K
from nbspam.model.calibration import BUILT_IN, Cutoffs
from nbspam.model.corrections import Corrections
from nbspam.tokenizer import Tokenizer


class SvmWeights:
    """The weights of the two linear SVMs. Learning leaves them as they are until the next fit."""

    def __init__(self, weights: "array[float]", variance: float, ngrams: "array[float]") -> None:
        self.weights = weights  # One for each row of the vocabulary.
        self.variance = variance  # Of the prior, for a token whose naive Bayes weight is 1.
        self.ngrams = ngrams  # One for each hash bucket. It is empty if the mail had no n-grams.


class Choices(NamedTuple):
    """The options that the user gave for training, which every refit uses again.

    A value of None leaves that choice to training.
    """

    k: float | None = None
    refine: bool = True  # Whether to fit the SVMs. It has no effect if no label is spam.
    ham_cutoff: float | None = None
    spam_cutoff: float | None = None
    max_ham_loss: float | None = None
    seed: int = 0
    min_count: int | None = None  # This and `max_tokens` are from the last `prune`.
    max_tokens: int | None = None

    @property
    def prunes(self) -> bool:
        """Whether a fit ends by dropping rare tokens."""
        return self.min_count is not None or self.max_tokens is not None

    def with_cutoffs(
        self, ham_cutoff: float | None, spam_cutoff: float | None, max_ham_loss: float | None
    ) -> "Choices":
        """Return these choices with the given cut-offs, less any earlier one that conflicts.

        >>> earlier = Choices(ham_cutoff=0.6)
        >>> earlier.with_cutoffs(None, 0.9, None).ham_cutoff
        0.6
        >>> print(earlier.with_cutoffs(None, 0.5, None).ham_cutoff)
        None
        """
        # `spam_cutoff` and `max_ham_loss` are two ways to make one choice.
        if spam_cutoff is None and max_ham_loss is None:
            max_ham_loss = self.max_ham_loss
            if self.spam_cutoff is not None and self.spam_cutoff >= (ham_cutoff or 0):
                spam_cutoff = self.spam_cutoff
        is_in_order = spam_cutoff is None or (self.ham_cutoff or 0) <= spam_cutoff
        if ham_cutoff is None and is_in_order:
            ham_cutoff = self.ham_cutoff
        return self._replace(
            ham_cutoff=ham_cutoff, spam_cutoff=spam_cutoff, max_ham_loss=max_ham_loss
        )


class JournalPlace(NamedTuple):
    """Which journal a model was made from, and how much of that journal the model holds."""

    id: str = ""  # It is empty for a model that has no journal.
    last_row_id: int = 0  # The id of the journal's latest change that the model holds.
    fitted_row_id: int = 0  # The same id, as it was when k and the score were last fitted.
    revision: str = ""  # The journal's revision when the model last held exactly its examples.


class Model:
    """The naive Bayes counts and smoothing, and everything that was fitted on top of them.

    With no arguments it is an empty model. `model.scoring` classifies with it, `model.updates`
    changes it, and `store.model_file` saves it.
    """

    def __init__(
        self,
        counts: Counts | None = None,
        ledger: Ledger | None = None,
        k: float = DEFAULT_K,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        self.counts = counts or Counts(Vocabulary(), {})
        self.ledger = ledger or Ledger({}, {})
        self.k = k
        self.tokenizer = tokenizer or Tokenizer()
        self.formula = BUILT_IN
        self.calibrated = False  # Whether the formula was fitted to this model's mail.
        self.cutoffs = Cutoffs()
        self.svm: SvmWeights | None = None
        self.pruned = 0  # How many tokens have been dropped so far.
        self.corrections = Corrections()
        self.choices = Choices()
        self.sender_rules: dict[str, str] = {}  # From each rule's text to "allow" or "block".
        self.journal = JournalPlace()
        self.file_format: int | None = None  # Of the file that it was read from, if any.

    @property
    def reads_ngrams(self) -> bool:
        """Whether scoring needs a message's character n-grams."""
        return bool(self.svm and self.svm.ngrams)
