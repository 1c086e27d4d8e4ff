"""Everything that a trained model holds."""

from array import array

from nbspam.bayes.calibration import Calibration, Cutoffs
from nbspam.bayes.counts import Counts
from nbspam.bayes.ledger import Ledger
from nbspam.bayes.naive import DEFAULT_K
from nbspam.bayes.vocabulary import Vocabulary


class Refinement:
    """Weights refitted by MAP estimation."""

    def __init__(self, weights: "array[float]", variance: float, steps: dict[bytes, float]) -> None:
        self.weights = weights  # by the token's row
        self.variance = variance  # of the prior, for a token whose naive Bayes weight is 1
        self.steps = steps  # how far `learn` moved them for each message, so as to move back


class Model:
    """Counts and smoothing, and what was fitted on top. With no arguments, an empty model."""

    def __init__(
        self,
        counts: Counts | None = None,
        ledger: Ledger | None = None,
        k: float = DEFAULT_K,
        calibration: Calibration | None = None,
        cutoffs: Cutoffs | None = None,
        refinement: Refinement | None = None,
        pruned: int = 0,
    ) -> None:
        self.counts = counts or Counts(Vocabulary(), {})
        self.ledger = ledger or Ledger({}, {})
        self.k = k
        self.calibration = calibration
        self.cutoffs = cutoffs or Cutoffs()
        self.refinement = refinement
        self.pruned = pruned  # tokens dropped so far
