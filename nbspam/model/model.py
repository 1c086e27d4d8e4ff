"""Everything that a trained model holds."""

from array import array
from typing import NamedTuple

from nbspam.bayes.counts import Counts, Vocabulary
from nbspam.bayes.ledger import Ledger
from nbspam.bayes.naive import DEFAULT_K
from nbspam.model.calibration import BUILT_IN, Cutoffs
from nbspam.model.corrections import Corrections
from nbspam.tokenizer import Tokenizer

# The share of a message's tokens that a model which was never pruned does not know, on average.
USUAL_UNKNOWN_SHARE = 0.2


class SvmWeights:
    """A second set of weights, fitted together. They stay as they are until the next fit."""

    def __init__(self, weights: "array[float]", variance: float, ngrams: "array[float]") -> None:
        self.weights = weights  # by the token's row
        self.variance = variance  # of the prior, for a token whose count-based weight is 1
        self.ngrams = ngrams  # by bucket; empty if there were none to fit


class Choices(NamedTuple):
    """What the user chose, so that a refit can choose it again. None leaves it to training."""

    k: float | None = None
    refine: bool = True  # has no effect where no label is spam
    ham_cutoff: float | None = None
    spam_cutoff: float | None = None
    max_ham_loss: float | None = None
    seed: int = 0
    min_count: int | None = None  # the last `prune`
    max_tokens: int | None = None

    @property
    def prunes(self) -> bool:
        """Whether a fit ends by dropping rare tokens."""
        return self.min_count is not None or self.max_tokens is not None


class JournalPlace(NamedTuple):
    """Which journal a model is derived from, and how much of it the model holds."""

    id: str = ""  # empty for a model that has none
    last_entry: int = 0
    fitted_entry: int = 0  # the last that was there when k and the scores were fitted
    revision: str = ""  # the journal's, when the model last held exactly its lessons


class Model:
    """Counts and smoothing, and what was fitted on top. With no arguments, an empty model."""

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
        self.calibrated = False  # whether the formula was fitted to this model's mail
        self.cutoffs = Cutoffs()
        self.svm: SvmWeights | None = None
        self.pruned = 0  # tokens dropped so far
        self.corrections = Corrections()
        self.choices = Choices()
        self.sender_rules: dict[str, str] = {}  # "allow" or "block", by the text of each entry
        self.journal = JournalPlace()
        self.file_format: int | None = None  # of the file that it was read from, if any

    @property
    def reads_ngrams(self) -> bool:
        """Whether scoring needs a message's grams."""
        return bool(self.svm and self.svm.ngrams)

    def note_pruned(self, tokens: int) -> None:
        """Record that tokens were dropped. Unknown ones then no longer show unfamiliar mail."""
        self.pruned += tokens
        if tokens:
            usual = self.formula.usual
            usual = usual.raised(usual.unknown * USUAL_UNKNOWN_SHARE)._replace(unknown=0.0)
            self.formula = self.formula._replace(usual=usual)
