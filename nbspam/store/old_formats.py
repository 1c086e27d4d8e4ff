"""The fields of released model formats, and how they become today's."""

import struct
from math import log
from typing import Any

from nbspam.bayes.ledger import DIGEST_BYTES
from nbspam.labels import SPAM
from nbspam.verdict.calibration import Calibration, root_scale

_FORMAT_1: dict[str, Any] = {
    "tokenizer": int,
    "tokenizer_settings": str,
    "k": float,
    "vocabulary": bytes,
    "pruned": int,
    "prior_variance": float,
    "refined_weights": bytes,
    "refined_steps": bytes,
    "labels": [str],
    "messages": [int],
    "counts": [bytes],
    "histograms": [bytes],
    "held": [bytes],
    "trained_labels": [str],
    "trained": [bytes],
    "calibration": [float],
    "cutoffs": [float],
}
# With the value that a model of format 1 is read as having.
_ADDED_BY_FORMAT_2: dict[str, Any] = {
    "choices": "{}",
    "journal_id": "",
    "journal_entry": 0,
    "fitted_entry": 0,
    "score_version": 1,
    "caution": b"",
    "gram_weights": b"",
    "corrections": b"",
}
FIELDS = {1: _FORMAT_1, 2: _FORMAT_1 | {name: type(v) for name, v in _ADDED_BY_FORMAT_2.items()}}

# What each release gave a model that was never calibrated, by `score_version`.
_BUILT_IN = {1: [-0.5, 0, 0, 2.0, 0.01, 0.2], 2: [-0.3, 0, 0, 1.2, 0.017, 0.23]}
_NO_CAUTION = Calibration(intercept=1e9)


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """Today's fields, with coefficients that give the old verdicts. `format` stays as it was."""
    old = _ADDED_BY_FORMAT_2 | fields
    estimate = Calibration(*(old["calibration"] or _BUILT_IN[old["score_version"]]))
    estimate = estimate.raised(-0.2 * estimate.unknown)  # that share was measured from 0.2
    caution = estimate if old["score_version"] == 2 else _NO_CAUTION
    if old["caution"]:
        *coefficients, discount = struct.unpack("<13d", old["caution"])
        # Format 2 raised both maps by as much as spam had become likelier since the fit.
        now, then = (old["labels"], old["held"]), (old["trained_labels"], old["trained"])
        rise = max(_log_prior(*now) - _log_prior(*then), 0)
        estimate = estimate.raised(rise)
        caution = _with_low_start(Calibration(*coefficients).raised(rise)).raised(-discount)
    return old | {
        "calibration": estimate,
        "caution": caution,
        "calibrated": bool(old["calibration"]),
        "textbook_weights": old["score_version"] == 1,
    }


def _log_prior(labels: list[str], digests: list[bytes]) -> float:
    sizes = {label: len(each) // DIGEST_BYTES for label, each in zip(labels, digests, strict=True)}
    spam = sizes.pop(SPAM, 0)
    return log(min((spam + 1) / (sum(sizes.values()) + 1), 2))


def _with_low_start(caution: Calibration) -> Calibration:
    """Format 2 held the first two terms to a sum of 3. This agrees at 50 and at 200 tokens."""
    short, long = root_scale(50.0), root_scale(200.0)
    at_short, at_long = (min(caution.intercept + caution.shortness * x, 3) for x in (short, long))
    slope = (at_short - at_long) / (short - long)
    return caution._replace(intercept=at_long - slope * long, shortness=slope)
