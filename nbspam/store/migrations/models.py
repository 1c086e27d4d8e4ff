"""Convert the fields of an older model file to today's.

Formats 1 to 3 are first converted to format 4, and that is then converted to format 5. The counts
stay exactly as they were. The score is converted as nearly as can be done without a refit.
"""

import json
import struct
import sys
from array import array
from binascii import b2a_base64
from math import log
from typing import Any
from zlib import crc32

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
# The fields that format 2 added, each with the value that a model of format 1 is given.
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
_FORMAT_2 = _FORMAT_1 | {name: type(value) for name, value in _ADDED_BY_FORMAT_2.items()}
_DROPPED_BY_FORMAT_3 = ("refined_steps", "score_version", "caution")
_FORMAT_3 = {name: kind for name, kind in _FORMAT_2.items() if name not in _DROPPED_BY_FORMAT_3}
_FORMAT_3 |= {"caution": [float], "calibrated": bool, "textbook_weights": bool}
_FORMAT_4: dict[str, Any] = {
    "words_only": bool,
    "k": float,
    "vocabulary": bytes,
    "pruned": int,
    "prior_variance": float,
    "refined_weights": bytes,
    "labels": [str],
    "messages": [int],
    "counts": [bytes],
    "histograms": [bytes],
    "held": [bytes],
    "trained_labels": [str],
    "trained": [bytes],
    "calibration": [float],
    "cutoffs": [float],
    "choices": str,
    "journal_id": str,
    "journal_revision": str,
    "journal_entry": int,
    "fitted_entry": int,
    "gram_weights": bytes,
    "corrections": bytes,
    "padded": [float],
    "calibrated": bool,
    "entries": str,
}
# The fields of each format, in the order of the checksum. `[float]` stands for a list of floats.
MODEL_FIELDS = {1: _FORMAT_1, 2: _FORMAT_2, 3: _FORMAT_3, 4: _FORMAT_4}

_DEFAULT_CUTOFFS = {"ham_cutoff": 0.2, "spam_cutoff": 0.995}
_DIGEST_BYTES = 16
# A calibration of format 4 has twelve coefficients. The first five are the intercept, shortness,
# the share of unknown tokens, and the sum of the weights over the root of their number and over
# their number. Then come four for the SVMs, and three for padded spam.
_NO_CALIBRATION = [0.0] * 12
_BUILT_IN_CALIBRATION = [-0.2, 0.0, 0.0, 0.12, 7.4] + [0.0] * 7
_UNKNOWN_TERM = 7  # The place of the share of unknown tokens in a calibration of format 2 or 3.
UNCHECKED, PASSED = 0, 1  # These are results of authentication.
HALF_VOTES = 0.5, 0.5  # A correction's votes on its sender and on its list.

# The prefixes of the tokens from headers other than the subject, in sorted order.
_HEADER_PREFIXES = (
    b"agree: auth: boundary: cc: date: from: has: id: list: mailer: order: received: reply-to: "
    b"sender: signer: to: zone:".split()
)


def migrate_model(fields: dict[str, Any]) -> dict[str, Any]:
    """Return today's fields for an older file's, except that `format` stays as it was.

    The result counts as never having been fitted to its journal, so a refit is due.
    """
    if fields["format"] < 4:
        fields = _to_format_4(fields)
    return fields | _cautious_calibrations(fields) | _familiarity(fields) | {"fitted_entry": 0}


def _cautious_calibrations(old: dict[str, Any]) -> dict[str, Any]:
    """Return format 5's two calibrations, given format 4's.

    Format 4 counted shortness and unknown tokens as evidence of spam. Each of those terms is fixed
    at its value for an average training message, and added to the intercept. Format 4 also set the
    prior odds to 1:2 however rare spam was, where format 5 adds at most 3 to the log odds and
    keeps the intercept at or below 5.
    """
    occurrences = seen_once = 0
    for histogram in old["histograms"]:
        for count, tokens in struct.iter_unpack("<II", histogram):
            occurrences += count * tokens
            if count == 1:
                seen_once += tokens
    usual_shortness = (occurrences / max(sum(old["messages"]), 1) + 5) ** -0.5
    usual_unknown_share = seen_once / max(occurrences, 1)  # This is the Good-Turing estimate.
    excess_shift = 0.0
    if old["calibrated"]:
        excess_shift = max(log(1 / 2) - _log_prior(old["trained_labels"], old["trained"]) - 3, 0)

    converted = {}
    for name in ("calibration", "padded"):
        intercept, shortness, unknown_share, *others = old[name]
        if any(old[name]):
            intercept += shortness * usual_shortness + unknown_share * usual_unknown_share
            intercept = min(intercept - excess_shift, 5.0)
        converted[name] = [
            intercept,
            *others,
            0.0,
        ]  # The last term, for the hammiest words, is new.
    return converted


def _familiarity(old: dict[str, Any]) -> dict[str, Any]:
    """Estimate from the counts what format 5 measures on held-out spam."""
    if not old["calibrated"] or "spam" not in old["labels"]:
        return {"usual_novelty": 0.5, "knows_bare_text": True}
    spam = old["labels"].index("spam")
    counts = _header_counts(old["vocabulary"], old["counts"][spam])
    if not any(counts):
        return {"usual_novelty": 0.0, "knows_bare_text": True}
    # The mean novelty is the share of the tokens that were seen once (Good-Turing). Copies of spam
    # hide those, so a floor is needed. The 75th percentile lies about 0.08 above the mean.
    mean_novelty = max(counts.count(1) / sum(counts), 0.1)
    if old["pruned"]:  # The rarest tokens are gone, so those that are now rarest stand in.
        rarest = min(count for count in counts if count > 1) if max(counts) > 1 else 1
        mean_novelty += min(2 * rarest * counts.count(rarest) / sum(counts), 0.3)
    if (
        old.get("tokenizer") == 1
    ):  # It made only about 60% of the header tokens that mail now gives.
        mean_novelty = 1 - 0.6 * (1 - mean_novelty)
    # Nearly all real mail shares some header token, so the commonest one counts the real mail.
    knows_bare_text = max(counts) < 0.9 * old["messages"][spam]
    return {"usual_novelty": min(mean_novelty + 0.08, 0.9), "knows_bare_text": knows_bare_text}


def _header_counts(vocabulary: bytes, packed_counts: bytes) -> "array[int]":
    """Return the counts of the header tokens. Those with one prefix lie together, being sorted."""
    counts = array("I")
    offset = row = 0
    for prefix in _HEADER_PREFIXES:
        first = vocabulary.find(b"\n" + prefix, offset)
        if first < 0:
            continue
        first_row = row + vocabulary.count(b"\n", offset, first)
        offset = vocabulary.rfind(b"\n" + prefix) + 1
        row = first_row + vocabulary.count(b"\n", first, offset)
        counts.frombytes(packed_counts[4 * first_row : 4 * row])
    if sys.byteorder == "big":
        counts.byteswap()
    return counts


def _to_format_4(fields: dict[str, Any]) -> dict[str, Any]:
    """Convert a model of format 1, 2 or 3.

    It gets no journal revision, so the next command that changes it counts it again.
    """
    old = _ADDED_BY_FORMAT_2 | fields
    if old["format"] == 1:  # It did not record the user's choices, so they are read from the model.
        cutoffs = dict(zip(_DEFAULT_CUTOFFS, old["cutoffs"], strict=True))
        chosen = {name: value for name, value in cutoffs.items() if value != _DEFAULT_CUTOFFS[name]}
        old["choices"] = json.dumps(chosen | {"refine": bool(old["prior_variance"])})
    if old["format"] < 3:
        corrections = [_correction_of_format_2(line) for line in old["corrections"].splitlines()]
        old |= _score_of_format_2(old)
    else:
        corrections = [
            correction_of_format_3(row) for row in json.loads(old["corrections"] or "[]")
        ]
    words_only = old["tokenizer_settings"].endswith(" words_only")
    return old | {
        "corrections": json.dumps(corrections).encode(),
        "words_only": words_only,
        "choices": migrated_choices(old["choices"], words_only),
        "calibration": _calibration_of_format_3(old),
        "padded": _NO_CALIBRATION,  # There is none for padded spam until a refit.
        "journal_revision": "",
        "entries": "{}",
    }


def migrated_choices(text: str, words_only: bool) -> str:
    """Return today's choices, as JSON, for those of formats 1 to 3.

    Having no SVMs was then the default and not a choice, so only a words-only model keeps that.
    """
    chosen = json.loads(text)
    return json.dumps({**chosen, "refine": chosen.get("refine") or not words_only})


def _calibration_of_format_3(old: dict[str, Any]) -> list[float]:
    """Return format 4's main calibration, given format 3's fields.

    Format 3's cautious calibration, in `caution`, decided what was spam. Each of its terms that
    format 4 lacks is added to the most similar one, scaled by their usual sizes.
    """
    if not old["calibrated"]:
        return _BUILT_IN_CALIBRATION
    if old["textbook_weights"]:
        return _calibration_of_format_1(old["calibration"])
    intercept, shortness, per_root, per_token, *rest = old["caution"]
    cubes_per_root, cubes_per_token, svm, unknown, svm_body, svm_sender, _, svm_ngrams = rest
    intercept += 0.25  # This allows for hidden text, which format 3 did not read.
    per_root, per_token = _with_cubes(per_root, per_token, cubes_per_root, cubes_per_token)
    svm_terms = [svm_body + 0.9 * svm, svm_sender + 0.8 * svm, 0.0, svm_ngrams]
    return [intercept, shortness, unknown, per_root, per_token, *svm_terms, 0.0, 0.0, 0.0]


def _calibration_of_format_1(calibration: list[float]) -> list[float]:
    """Return format 4's main calibration, given format 1's.

    Format 1 weighed the trace headers together with all other tokens, so it is only a guide. Part
    of its weight goes to the headers, and the result is blended with the built-in calibration.
    """
    intercept, shortness, per_root, per_token, *rest = calibration
    cubes_per_root, cubes_per_token, svm = [*rest, 0.0][:3]
    per_root, per_token = _with_cubes(per_root, per_token, cubes_per_root, cubes_per_token)
    headers = 0.4 * (per_token + 14 * per_root)  # 14 is the root of a usual number of tokens.
    own = [intercept, shortness, 0.0, 0.8 * per_root, 0.8 * per_token]
    own += [0.9 * svm, 0.8 * svm, 0.0, 0.0, headers, 0.0, 0.0]
    pairs = zip(own, _BUILT_IN_CALIBRATION, strict=True)
    return [0.7 * coefficient + 0.3 * built_in for coefficient, built_in in pairs]


def _with_cubes(
    per_root: float, per_token: float, cubes_per_root: float, cubes_per_token: float
) -> tuple[float, float]:
    """Add the coefficients of the cubed weights to those of the plain weights.

    On real mail a sum of cubes is about 25 times the plain sum, and `per_token` never passed 20.
    """
    combined_per_token = min(per_token + 25 * cubes_per_token, max(per_token, 20))
    return per_root + 25 * cubes_per_root, combined_per_token


def _score_of_format_2(old: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of format 3 that describe the score, given those of format 1 or 2."""
    kind = {"calibrated": bool(old["calibration"]), "textbook_weights": old["score_version"] == 1}
    if kind["textbook_weights"] or not kind["calibrated"]:
        return kind
    if not old["caution"]:  # It had one calibration, which measured the unknown share from 0.2.
        intercept, *rest = old["calibration"]
        return kind | {"caution": [intercept - 0.2 * old["calibration"][_UNKNOWN_TERM], *rest]}
    intercept, shortness, *rest, discount = struct.unpack("<13d", old["caution"])
    # Format 2 raised its log odds by as much as spam had become likelier since the fit.
    prior_now = _log_prior(old["labels"], old["held"])
    prior_at_fit = _log_prior(old["trained_labels"], old["trained"])
    intercept += max(prior_now - prior_at_fit, 0)
    # It held its first two terms to a sum of 3. A straight line matches that at 50 and 200 tokens.
    short, long = (50 + 5) ** -0.5, (200 + 5) ** -0.5
    at_short, at_long = min(intercept + shortness * short, 3), min(intercept + shortness * long, 3)
    slope = (at_short - at_long) / (short - long)
    return kind | {"caution": [at_long - slope * long - discount, slope, *rest]}


def _log_prior(labels: list[str], digests: list[bytes]) -> float:
    """Return the log odds of spam, at most log 2, among the messages that have these digests."""
    pairs = zip(labels, digests, strict=True)
    sizes = {label: len(packed) // _DIGEST_BYTES for label, packed in pairs}
    spam = sizes.pop("spam", 0)
    return log(min((spam + 1) / (sum(sizes.values()) + 1), 2))


def correction_of_format_3(row: list[Any]) -> list[Any]:
    """Return today's row for a correction of format 3.

    Its sample of rare words is dropped if they were not the message's own, such as quoted text.
    """
    key, is_spam, log_odds, _is_reply, fingerprint, words, is_own, origin, sample, *votes = row
    return [key, is_spam, log_odds, fingerprint, words, origin, sample if is_own else "", *votes]


def _correction_of_format_2(line: bytes) -> list[Any]:
    """Return today's row for a correction of format 2.

    It had no sender and no score, and applied to all similar text. Extreme log odds keep that so.
    """
    key, spam_flag, size, own_flag, *tokens = line.split()
    is_spam = spam_flag == b"1"
    hashes = [crc32(token) for token in tokens] if own_flag == b"1" else []
    sample = b2a_base64(struct.pack(f"<{len(hashes)}I", *hashes), newline=False).decode()
    log_odds, fingerprint, origin = -99.0 if is_spam else 99.0, -1, ("", "", "", UNCHECKED)
    return [key.decode(), is_spam, log_odds, fingerprint, int(size), origin, sample, *HALF_VOTES]
