"""A model to the bytes of its file, and back. docs/model-file.md describes the fields."""

import io
import json
import math
import pickle
import sys
import zlib
from array import array
from collections import Counter
from itertools import chain
from typing import Any, NoReturn

from nbspam.bayes.counts import Counts, LabelCounts
from nbspam.bayes.ledger import Ledger
from nbspam.bayes.vocabulary import Number, Vocabulary, reordered
from nbspam.errors import BadModelError
from nbspam.labels import MAX_LABELS
from nbspam.store import old_formats
from nbspam.tokenizers import NEWEST, VERSIONS, Tokenizer
from nbspam.verdict.calibration import Calibration, Cutoffs, Formula
from nbspam.verdict.corrections import Corrections
from nbspam.verdict.model import Choices, JournalPlace, Model, Refinement

FORMAT = 3
PICKLE_MAGIC = b"\x80"

_PROGRAM = "nbspam"
_GRAMS = 1 << 16
# Each field's type, or in a list that of its items, in the order that the checksum takes them.
_FIELDS: dict[str, Any] = {
    "tokenizer": int,
    "tokenizer_settings": str,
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
    "journal_entry": int,
    "fitted_entry": int,
    "gram_weights": bytes,
    "corrections": bytes,
    "caution": [float],
    "calibrated": bool,
    "textbook_weights": bool,
}
_FIELDS_BY_FORMAT = {**old_formats.FIELDS, FORMAT: _FIELDS}


class DamagedModelError(BadModelError):
    """Nothing can be read from the file, by this version or any other."""


def encode(model: Model) -> bytes:
    """The plain pickle that `joblib.dump` would write, without its slow import."""
    return pickle.dumps(fields_of(model), protocol=4)


def fields_of(model: Model) -> dict[str, Any]:
    """The built-in values that a model's file holds."""
    blob, runs = model.counts.vocabulary.merged()
    columns = model.counts.columns
    refinement = model.refinement or Refinement(array("d"), 0.0, array("f"))
    fields: dict[str, Any] = {
        "program": _PROGRAM,
        "format": FORMAT,
        "tokenizer": model.tokenizer.version,
        "tokenizer_settings": model.tokenizer.settings,
        "k": float(model.k),
        "labels": list(columns),
        "messages": [column.messages for column in columns.values()],
        "vocabulary": blob,
        "counts": [_pack(reordered(column.holding, runs)) for column in columns.values()],
        "histograms": [
            _pack(array("I", chain.from_iterable(sorted(column.histogram.items()))))
            for column in columns.values()
        ],
        "held": [model.ledger.current.get(label, b"") for label in columns],
        "trained_labels": list(model.ledger.trained),
        "trained": list(model.ledger.trained.values()),
        "pruned": model.pruned,
        "calibration": list(map(float, model.formula.estimate)),
        "cutoffs": list(map(float, model.cutoffs)),
        "prior_variance": float(refinement.variance),
        "refined_weights": _pack(reordered(refinement.weights, runs)),
        "choices": json.dumps(model.choices._asdict()),
        "journal_id": model.journal.id,
        "journal_entry": model.journal.last_entry,
        "fitted_entry": model.journal.fitted_entry,
        "caution": list(map(float, model.formula.caution)),
        "calibrated": model.calibrated,
        "textbook_weights": model.formula.textbook_weights,
        "gram_weights": _pack(refinement.grams[:]),
        "corrections": model.corrections.encode(),
    }
    fields["checksum"] = checksum(fields)
    return fields


def decode(data: bytes, name: str) -> Model:
    """Read a model file's bytes, running nothing that is in them."""
    try:
        fields = _unpickle(data)
        _check_format(fields, name)
        tokenizer = _tokenizer(fields, name)
        if fields["checksum"] != checksum(fields):
            raise ValueError("its checksum is wrong")
        if fields["format"] < FORMAT:
            fields = old_formats.upgraded(fields)
        return _model(fields, tokenizer)
    except (BadModelError, MemoryError):
        raise
    except Exception as error:  # an unpickler may raise anything at all on foreign bytes
        cause = "it carries code" if isinstance(error, _CodeError) else "it is damaged or foreign"
        raise DamagedModelError(f"{name} is not a usable nbspam model: {cause}") from error


def checksum(fields: dict[str, Any]) -> int:
    """CRC-32 of the values and not of the pickle, so that saving them again does no harm."""
    crc = 0
    for name, kind in _FIELDS_BY_FORMAT[fields["format"]].items():
        values, item_kind = (
            (fields[name], kind[0]) if type(kind) is list else ([fields[name]], kind)
        )
        if len(values) > MAX_LABELS + 1:
            raise ValueError(f"{name} is too long")
        for value in values:
            if type(value) is not item_kind or (item_kind is float and not math.isfinite(value)):
                raise TypeError("a field has the wrong type")
            crc = zlib.crc32(value if item_kind is bytes else f"{value}\n".encode(), crc)
    return crc


class _CodeError(pickle.UnpicklingError):
    pass


# The Python unpickler and not the C one, in which a few crafted bytes can claim gigabytes.
class _ValuesOnly(pickle._Unpickler):
    # Nor may it make a bytearray, which is allocated at its stated length before it is read.
    dispatch = pickle._Unpickler.dispatch.copy()
    del dispatch[ord(pickle.BYTEARRAY8)]

    def find_class(self, module: str, name: str) -> NoReturn:
        raise _CodeError


def _unpickle(data: bytes) -> dict[str, Any]:
    stream = io.BytesIO(data)
    fields: dict[str, Any] = _ValuesOnly(stream).load()
    if fields["program"] != _PROGRAM or stream.read(1):
        raise ValueError("not a model")
    return fields


def _check_format(fields: dict[str, Any], name: str) -> None:
    if fields["format"] > FORMAT:
        raise BadModelError(
            f"{name} has model format {fields['format']}, newer than this nbspam's {FORMAT}; "
            "upgrade nbspam"
        )
    if fields.keys() != {"program", "format", "checksum", *_FIELDS_BY_FORMAT[fields["format"]]}:
        raise ValueError("not this format")


def _tokenizer(fields: dict[str, Any], name: str) -> Tokenizer:
    version = fields["tokenizer"]
    for tokenizer in (Tokenizer(version), Tokenizer(version, words_only=True)):
        if version in VERSIONS and tokenizer.settings == fields["tokenizer_settings"]:
            return tokenizer
    raise BadModelError(
        f"{name} needs tokenizer version {int(version)} with its own settings, "
        f"and this nbspam has versions up to {NEWEST}; upgrade nbspam, or train again"
    )


def _model(fields: dict[str, Any], tokenizer: Tokenizer) -> Model:
    blob = fields["vocabulary"]
    if not (blob.startswith(b"\n") and blob.endswith(b"\n")) or fields["k"] < 0:
        raise ValueError("impossible values")
    vocabulary = Vocabulary(blob)
    columns = {}
    per_label = [fields[name] for name in ("labels", "messages", "counts", "histograms")]
    for label, messages, counts, histogram in zip(*per_label, strict=True):
        pairs = _unpack(array("I"), histogram)
        columns[label] = LabelCounts(
            messages,
            _unpack(array("I"), counts, len(vocabulary)),
            Counter(dict(zip(pairs[::2], pairs[1::2], strict=True))),
        )
    ledger = Ledger(
        dict(zip(fields["trained_labels"], fields["trained"], strict=True)),
        dict(zip(fields["labels"], fields["held"], strict=True)),
    )
    model = Model(Counts(vocabulary, columns), ledger, fields["k"], tokenizer)
    maps = Calibration._make(fields["calibration"]), Calibration._make(fields["caution"])
    model.formula = Formula(*maps, fields["textbook_weights"])
    model.calibrated = fields["calibrated"]
    model.cutoffs = Cutoffs(*fields["cutoffs"])
    model.pruned = fields["pruned"]
    if fields["prior_variance"]:
        model.refinement = Refinement(
            _unpack(array("d"), fields["refined_weights"], len(vocabulary)),
            fields["prior_variance"],
            _unpack(array("f"), fields["gram_weights"], _GRAMS if fields["gram_weights"] else 0),
        )
    model.choices = Choices(**{"refine": bool(model.refinement), **json.loads(fields["choices"])})
    model.journal = JournalPlace(
        fields["journal_id"], fields["journal_entry"], fields["fitted_entry"]
    )
    model.corrections = Corrections.decode(fields["corrections"], fields["format"])
    model.file_format = fields["format"]
    return model


def _pack(values: "array[Number]") -> bytes:
    if sys.byteorder == "big":
        values.byteswap()
    return values.tobytes()


def _unpack(values: "array[Number]", data: bytes, length: int | None = None) -> "array[Number]":
    values.frombytes(data)
    if length is not None and len(values) != length:
        raise ValueError("an array does not match the vocabulary")
    if sys.byteorder == "big":
        values.byteswap()
    return values
