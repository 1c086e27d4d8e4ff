"""A model and a message's features to a verdict. `Scorer.classify` is the one way there."""

from collections.abc import Callable
from typing import NamedTuple

from nbspam.bayes import naive
from nbspam.labels import SPAM, UNSURE
from nbspam.tokenizers import Features
from nbspam.verdict import calibration, readiness
from nbspam.verdict.calibration import Cutoffs, finite
from nbspam.verdict.corrections import Shift
from nbspam.verdict.evidence import Evidence, Weigher
from nbspam.verdict.model import Model

# Given a message and its log odds, what corrections add to them.
Correct = Callable[[Features, float], list[Shift]]


class Result(NamedTuple):
    """What a model says of one message. None stands for what is undefined or infinite."""

    verdict: str  # "spam", "unsure" or the best other label
    score: float | None  # the calibrated probability of spam
    label: str | None  # the naive Bayes argmax
    log_odds: float | None  # the naive Bayes natural-log odds of spam
    posteriors: dict[str, float | None]
    entry: str | None = None  # the entry that gave the verdict, such as "block @x.example"


class Scorer:
    """Scores with a model as it is now; make another after changing it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.weigher = Weigher(model)
        self.ready = readiness.can_judge(model.counts.messages)

    def tabulate(self) -> None:
        """Spend time and memory now, to classify faster."""
        self.weigher.tabulate()

    def classify(
        self, features: Features, cutoffs: Cutoffs, correct: Correct | None = None
    ) -> Result:
        """The textbook values of the message, and the verdict built on top."""
        evidence = self.weigher.evidence(features)
        joints = dict(evidence.log_joints)
        label = naive.likeliest(joints)
        posteriors = {y: finite(p) for y, p in naive.posteriors(joints).items()}
        if SPAM not in joints:
            return Result(label or UNSURE, None, label, None, posteriors)

        log_odds = finite(joints.pop(SPAM) - naive.log_sum_exp(list(joints.values())))
        uncorrected = self.log_odds(evidence)
        shifts = correct(features, uncorrected) if correct else []
        shift = sum(each.log_odds for each in shifts)
        score = calibration.probability(uncorrected + shift)
        verdict = UNSURE
        if self.ready and (evidence.says_something or shift):
            if score >= cutoffs.spam:
                verdict = SPAM
            elif score < cutoffs.ham:
                verdict = naive.likeliest(joints) or UNSURE
        return Result(verdict, score, label, log_odds, posteriors)

    def spam_log_odds(self, features: Features) -> float:
        """The log odds behind a message's score, before any correction."""
        return self.log_odds(self.weigher.evidence(features))

    def log_odds(self, evidence: Evidence) -> float:
        """The log odds that the model's formula gives to this evidence."""
        if not evidence.says_something:
            return 0.0
        return self.model.formula.apply(evidence.sections, evidence.grams)[0]
