"""Write a model to its file, and read it back. docs/formats.md describes the fields."""

import io
import json
import math
import pickle
import sys
import zlib
from array import array
from collections import Counter
from itertools import chain
from typing import Any, BinaryIO, NoReturn

from nbspam.bayes.counts import Counts, LabelCounts, Number, Vocabulary, reordered
from nbspam.bayes.ledger import Ledger
from nbspam.errors import BadModelError
from nbspam.labels import MAX_LABELS
from nbspam.model.calibration import Calibration, Cutoffs, ScoreFormula
from nbspam.model.corrections import Correction, Corrections
from nbspam.model.familiarity import Familiarity
from nbspam.model.model import Choices, JournalPlace, Model, SvmWeights
from nbspam.tokenizer import Tokenizer
from nbspam.tokenizer.ngrams import BUCKETS

VERSION = 5  # Models, journals and users' corrections share this version number.
PICKLE_MAGIC = b"\x80"
# Every format has begun with this field, so even a model that is cut short shows what it was.
OPENING = b"\x8c\x07program\x94\x8c\x06nbspam"

_PROGRAM = "nbspam"
# The fields and their types, in the order of the checksum. `[float]` stands for a list of floats.
_FIELDS: dict[str, Any] = {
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
    "usual_novelty": float,
    "knows_bare_text": bool,
}


class DamagedModelError(BadModelError):
    """Nothing can be read from the file, by this version or any other."""


def dump(model: Model, file: BinaryIO, with_joblib: bool = False) -> None:
    """Write a model to an open file.

    `joblib.dump` writes built-in values as a plain pickle. Importing joblib takes longer than a
    whole `learn`, so that command turns `with_joblib` off and writes the pickle itself.
    """
    if with_joblib:
        import joblib

        joblib.dump(_fields_of(model), file, protocol=4)
    else:
        pickle.dump(_fields_of(model), file, protocol=4)


def _fields_of(model: Model) -> dict[str, Any]:
    """Return the built-in values that a model's file holds."""
    # Tokens that were learned since loading have their rows at the end. The file has them in order.
    blob, runs = model.counts.vocabulary.merged()
    columns = model.counts.columns
    svm = model.svm or SvmWeights(array("d"), 0.0, array("f"))
    fields: dict[str, Any] = {
        "program": _PROGRAM,
        "format": VERSION,
        "words_only": bool(model.tokenizer.words_only),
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
        "calibration": list(map(float, model.formula.main)),
        "cutoffs": list(map(float, model.cutoffs)),
        "prior_variance": float(svm.variance),
        "refined_weights": _pack(reordered(svm.weights, runs)),
        "choices": json.dumps(model.choices._asdict()),
        "journal_id": model.journal.id,
        "journal_revision": model.journal.revision,
        "journal_entry": model.journal.last_row_id,
        "fitted_entry": model.journal.fitted_row_id,
        "padded": list(map(float, model.formula.padded)),
        "calibrated": model.calibrated,
        "usual_novelty": float(model.formula.familiarity.usual_novelty),
        "knows_bare_text": model.formula.familiarity.knows_bare_text,
        "gram_weights": _pack(svm.ngrams[:]),
        "corrections": model.corrections.encode(),
        "entries": json.dumps(model.sender_rules),
    }
    fields["checksum"] = _checksum(fields, _FIELDS)
    return fields


def decode(data: bytes, name: str) -> Model:
    """Return the model in a file's bytes, without running any code that the file may carry.

    Raises `BadModelError` if the file is from a newer release, and `DamagedModelError` if it cannot
    be read at all. Their messages call the file `name`.
    """
    try:
        fields = _unpickle(data)
        if fields["format"] > VERSION:
            raise BadModelError(
                f"{name} has model format {fields['format']}, newer than this nbspam's {VERSION}",
                "upgrade nbspam",
            )
        if fields["format"] == VERSION:
            return _model(_checked(fields, _FIELDS))
        # This is imported here, so that opening a current model does not wait for it.
        from nbspam.store.migrations.models import MODEL_FIELDS, migrate_model

        _checked(fields, MODEL_FIELDS[fields["format"]])
        return _model(migrate_model(fields))
    except (BadModelError, MemoryError):
        raise
    except Exception as error:  # An unpickler may raise anything at all on foreign bytes.
        cause = "it carries code" if isinstance(error, _CodeError) else "it is damaged or foreign"
        raise DamagedModelError(f"{name} is not a usable nbspam model: {cause}") from error


def _checked(fields: dict[str, Any], kinds: dict[str, Any]) -> dict[str, Any]:
    if fields.keys() != {"program", "format", "checksum", *kinds}:
        raise ValueError("not this format")
    if fields["checksum"] != _checksum(fields, kinds):
        raise ValueError("its checksum is wrong")
    return fields


def _checksum(fields: dict[str, Any], kinds: dict[str, Any]) -> int:
    """Check each field's type, and return a CRC-32 of the values.

    It is not taken over the pickle, so a user may load the file with joblib and save it again.
    """
    crc = 0
    for name, kind in kinds.items():
        if type(kind) is list:
            values, item_kind = fields[name], kind[0]
        else:
            values, item_kind = [fields[name]], kind
        if len(values) > MAX_LABELS + 1:
            raise ValueError(f"{name} is too long")
        for value in values:
            if type(value) is not item_kind or (item_kind is float and not math.isfinite(value)):
                raise TypeError("a field has the wrong type")
            crc = zlib.crc32(value if item_kind is bytes else f"{value}\n".encode(), crc)
    return crc


class _CodeError(pickle.UnpicklingError):
    """The pickle names a class or a function."""


class _ValuesOnly(pickle._Unpickler):
    """An unpickler that makes only built-in values.

    It extends the Python unpickler, because a few crafted bytes make the C one claim gigabytes.
    """

    # A bytearray is refused too, since it is allocated at its stated length before it is read.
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


def _model(fields: dict[str, Any]) -> Model:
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
    tokenizer = Tokenizer(words_only=fields["words_only"])
    model = Model(Counts(vocabulary, columns), ledger, fields["k"], tokenizer)
    model.formula = ScoreFormula(
        main=Calibration(*fields["calibration"]),
        padded=Calibration(*fields["padded"]),
        familiarity=Familiarity(fields["usual_novelty"], fields["knows_bare_text"]),
    )
    model.calibrated = fields["calibrated"]
    model.cutoffs = Cutoffs(*fields["cutoffs"])
    model.pruned = fields["pruned"]
    if fields["prior_variance"]:
        model.svm = SvmWeights(
            _unpack(array("d"), fields["refined_weights"], len(vocabulary)),
            fields["prior_variance"],
            _unpack(array("f"), fields["gram_weights"], BUCKETS if fields["gram_weights"] else 0),
        )
    model.choices = Choices(**json.loads(fields["choices"]))
    model.journal = JournalPlace(
        id=fields["journal_id"],
        last_row_id=fields["journal_entry"],
        fitted_row_id=fields["fitted_entry"],
        revision=fields["journal_revision"],
    )
    model.corrections = Corrections(
        map(Correction.from_row, json.loads(fields["corrections"] or "[]"))
    )
    model.sender_rules = json.loads(fields["entries"])
    model.file_format = fields["format"]
    return model


def _pack(values: "array[Number]") -> bytes:
    """Return an array as little-endian bytes. The array itself may be changed."""
    if sys.byteorder == "big":
        values.byteswap()
    return values.tobytes()


def _unpack(values: "array[Number]", data: bytes, length: int | None = None) -> "array[Number]":
    """Fill the empty array `values` from little-endian bytes, and check any expected `length`."""
    values.frombytes(data)
    if length is not None and len(values) != length:
        raise ValueError("an array does not match the vocabulary")
    if sys.byteorder == "big":
        values.byteswap()
    return values
