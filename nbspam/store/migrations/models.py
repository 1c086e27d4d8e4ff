"""Convert the fields of an older model file to today's."""

import json
import struct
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
# Each field's type, or in a list that of its items, in the order that the checksum takes them.
MODEL_FIELDS = {1: _FORMAT_1, 2: _FORMAT_2, 3: _FORMAT_3, 4: _FORMAT_4}

_DEFAULT_CUTOFFS = {"ham_cutoff": 0.2, "spam_cutoff": 0.995}
_NO_MAP = [0.0] * 12
_BUILT_IN_MAP = [-0.2, 0.0, 0.0, 0.12, 7.4] + [0.0] * 7
_UNKNOWN_TERM = 7  # of the twelve in a map of format 2 or 3
UNCHECKED, PASSED = 0, 1  # results of authentication
HALF_VOTES = 0.5, 0.5


def migrate_model(fields: dict[str, Any]) -> dict[str, Any]:
    """Today's fields, but that `format` stays as it was.

    It has no revision and no fitted entry, so its next writer counts it again and refits it.
    """
    if fields["format"] == 4:
        return fields
    old = _ADDED_BY_FORMAT_2 | fields
    if old["format"] == 1:  # it did not say what was chosen
        cutoffs = set(zip(_DEFAULT_CUTOFFS, old["cutoffs"], strict=True))
        chosen = dict(cutoffs - _DEFAULT_CUTOFFS.items(), refine=bool(old["prior_variance"]))
        old["choices"] = json.dumps(chosen)
    if old["format"] < 3:
        rows = map(_correction_of_format_2, old["corrections"].splitlines())
        old |= _score_of_format_2(old)
    else:
        rows = map(correction_of_format_3, json.loads(old["corrections"] or "[]"))
    old["corrections"] = json.dumps(list(rows)).encode()
    words_only = old["tokenizer_settings"].endswith(" words_only")
    new = {"words_only": words_only, "choices": migrated_choices(old["choices"], words_only)}
    return old | new | _formula(old) | {"journal_revision": "", "fitted_entry": 0, "entries": "{}"}


def migrated_choices(text: str, words_only: bool) -> str:
    """Today's choices. Not to refine was the default, so it is kept only for bare words."""
    chosen = json.loads(text)
    return json.dumps({**chosen, "refine": chosen.get("refine") or not words_only})


def _formula(old: dict[str, Any]) -> dict[str, Any]:
    """Today's two maps, from format 3's. There is no map for padded spam until a refit.

    The cautious map decided what was spam, and like today's it left the route out of the counts'
    terms. Terms that are gone are folded into their nearest, by their usual sizes.
    """
    if not old["calibrated"]:
        return {"calibration": _BUILT_IN_MAP, "padded": _NO_MAP}
    if old["textbook_weights"]:
        return {"calibration": _map_of_format_1(old["calibration"]), "padded": _NO_MAP}
    intercept, shortness, per_root, per_token, *rest = old["caution"]
    cubes_per_root, cubes_per_token, refined, unknown, body, sender, _, grams = rest
    usual = [intercept + 0.25, shortness, unknown]  # a little more, for the hidden text now read
    # On real mail cubes stand for 25 times as much, and the sum never passed 20.
    per_token = min(per_token + 25 * cubes_per_token, max(per_token, 20))
    usual += [per_root + 25 * cubes_per_root, per_token]
    usual += [body + 0.9 * refined, sender + 0.8 * refined, 0.0, grams, 0.0, 0.0, 0.0]
    return {"calibration": usual, "padded": _NO_MAP}


def _map_of_format_1(calibration: list[float]) -> list[float]:
    """Today's usual map from format 1's, which weighed the route too and so is only a guide.

    Part of what it gave to all the tokens goes to the headers, and it is blended with the built-in.
    """
    intercept, shortness, per_root, per_token, *rest = calibration
    cubes_per_root, cubes_per_token, refined = [*rest, 0.0][:3]
    per_root += 25 * cubes_per_root
    per_token = min(per_token + 25 * cubes_per_token, max(per_token, 20))
    headers = 0.4 * (per_token + 14 * per_root)  # 14 is the root of a usual number of tokens
    own = [intercept, shortness, 0.0, 0.8 * per_root, 0.8 * per_token]
    own += [0.9 * refined, 0.8 * refined, 0.0, 0.0, headers, 0.0, 0.0]
    return [0.7 * its + 0.3 * usual for its, usual in zip(own, _BUILT_IN_MAP, strict=True)]


def _score_of_format_2(old: dict[str, Any]) -> dict[str, Any]:
    """What `_formula` needs of format 3's fields, from those of format 1 or 2."""
    kind = {"calibrated": bool(old["calibration"]), "textbook_weights": old["score_version"] == 1}
    if kind["textbook_weights"] or not kind["calibrated"]:
        return kind
    if not old["caution"]:  # it had one map, whose share of unknown tokens was measured from 0.2
        intercept, *rest = old["calibration"]
        return kind | {"caution": [intercept - 0.2 * old["calibration"][_UNKNOWN_TERM], *rest]}
    intercept, shortness, *rest, discount = struct.unpack("<13d", old["caution"])
    # It raised its maps by as much as spam had become likelier since the fit.
    now, then = (old["labels"], old["held"]), (old["trained_labels"], old["trained"])
    intercept += max(_log_prior(*now) - _log_prior(*then), 0)
    # It held the first two terms to a sum of 3. This line agrees at 50 and at 200 tokens.
    short, long = (50 + 5) ** -0.5, (200 + 5) ** -0.5
    at_short, at_long = (min(intercept + shortness * x, 3) for x in (short, long))
    slope = (at_short - at_long) / (short - long)
    return kind | {"caution": [at_long - slope * long - discount, slope, *rest]}


def _log_prior(labels: list[str], digests: list[bytes]) -> float:
    sizes = {label: len(each) // 16 for label, each in zip(labels, digests, strict=True)}
    spam = sizes.pop("spam", 0)
    return log(min((spam + 1) / (sum(sizes.values()) + 1), 2))


def correction_of_format_3(row: list[Any]) -> list[Any]:
    """A sample that was not of the message's own words no longer speaks for other mail."""
    key, is_spam, log_odds, _is_reply, fingerprint, words, is_own, origin, sample, *votes = row
    return [key, is_spam, log_odds, fingerprint, words, origin, sample if is_own else "", *votes]


def _correction_of_format_2(line: bytes) -> list[Any]:
    """Today's row for a correction that had no sender or score, and spoke for all like text."""
    key, is_spam, size, is_own, *tokens = line.split()
    hashes = list(map(crc32, tokens)) if is_own == b"1" else []
    sample = b2a_base64(struct.pack(f"<{len(hashes)}I", *hashes), newline=False).decode()
    taught = key.decode(), is_spam == b"1", -99.0 if is_spam == b"1" else 99.0
    return [*taught, -1, int(size), ("", "", "", UNCHECKED), sample, *HALF_VOTES]
