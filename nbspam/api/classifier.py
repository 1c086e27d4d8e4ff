"""A model at work on mail."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Self

from nbspam import entries, labels
from nbspam.api.tokens import for_each
from nbspam.errors import MissingInputError, UsageError
from nbspam.mail.headers import Fields
from nbspam.mail.message import ParsedMessage
from nbspam.store import reading
from nbspam.tokenizers import Content, Features
from nbspam.verdict.corrections import Shift, shifts
from nbspam.verdict.likeness import Traits
from nbspam.verdict.model import Model
from nbspam.verdict.origin import Origin, origin_of
from nbspam.verdict.scoring import Result, Scorer

# Classifying one message must start fast, so what only the other jobs need is imported by them.
if TYPE_CHECKING:
    from nbspam.api.summary import Summary
    from nbspam.sources import Data, Item
    from nbspam.store.journal import Journal
    from nbspam.store.layers import Layer, LayerSummary
    from nbspam.store.lessons import Outcome
    from nbspam.store.records import Record
    from nbspam.store.replacing import Replacement
    from nbspam.verdict.explanation import Explanation

StrPath = str | os.PathLike[str]

_BATCH_MESSAGES = 100


class Classifier:
    """Get one from `load`, `edit` or `train`. `Classifier()` is empty, and ready to `learn`.

    A message is raw mail as bytes, or a body alone as a string.
    """

    def __init__(self, model: Model | None = None, path: str | None = None) -> None:
        self.model = model or Model()
        self.changed = False
        self.notes: list[str] = []  # for the user, on a journal that is not as it should be
        self.journal: Journal | None = None  # opened by `edit`, or when first needed
        self.layer: Layer | None = None  # a user's, which then takes all that is taught
        self.forgotten: list[Record] = []  # to take out of backups and layers too, on saving
        self._path = path
        self._journal_is_chosen = False
        self._cutoffs = self.model.cutoffs
        self._current_scorer: Scorer | None = None

    @classmethod
    def with_journal(cls, model: Model, journal: "Journal | None", path: str | None = None) -> Self:
        """One that writes to this journal, or to none."""
        classifier = cls(model, path)
        classifier.journal, classifier._journal_is_chosen = journal, True
        return classifier

    def with_layer(self, layer: "Layer") -> Self:
        """The same model as one user sees it."""
        classifier = type(self)(self.model, self._path)
        classifier.layer = layer
        classifier._cutoffs, classifier._current_scorer = self._cutoffs, self._scorer
        return classifier

    def override_cutoffs(self, ham: float | None = None, spam: float | None = None) -> None:
        """Use other cut-offs than the model's own. They are not saved."""
        self._cutoffs = self.model.cutoffs.overridden(ham, spam)

    @property
    def layer_path(self) -> str:
        """The file of its user's layer."""
        return self.layer_info().layer

    @property
    def spam_cutoff(self) -> float:
        """The score from which a message is spam."""
        return self._cutoffs.spam

    @property
    def refit_due(self) -> bool:
        """Whether so much has been taught since the last fit that a refit would help."""
        from nbspam.api.summary import is_due

        return not self.layer and is_due(self.model)

    def classify(self, message: Content | ParsedMessage) -> Result:
        """The verdict on one message."""
        return self.classify_group([message])[0]

    def classify_group(self, messages: Iterable[Content | ParsedMessage]) -> list[Result]:
        """`classify` each.

        Each step is done for all before the next, which keeps its code and tables in the
        processor's cache.
        """
        tokenizer, with_grams = self.model.tokenizer, self.model.reads_grams
        parsed = list(map(tokenizer.parse, messages))
        features = tokenizer.read_all(parsed, with_grams)
        correct = [partial(self._correct, self._origin(each)) for each in parsed]
        results = list(map(self._scorer.classify, features, repeat(self._cutoffs), correct))
        if kinds := self.model.entries:
            fields = [each.fields for each in parsed]
            return list(map(partial(entries.applied, kinds), fields, results))
        return results

    def judge(self, record: "Record") -> tuple[Result, bool]:
        """The verdict on a stored message, and whether a correction had a part in it."""
        features, origin = _unpacked(record)
        found: list[Shift] = []

        def correct(features: Features, log_odds: float) -> list[Shift]:
            found.extend(self._correct(origin, features, log_odds))
            return found

        return self._scorer.classify(features, self._cutoffs, correct), bool(found)

    def classify_all(self, inputs: "Data", jobs: int | None = None) -> Iterator[tuple[str, Result]]:
        """`(source, result)` for each message, in input order, as they are ready."""
        from nbspam.sources import as_inputs

        results = for_each(self.classify_group, as_inputs(inputs), False, jobs, self.expect_many)
        return ((source, result) for source, _, result in results)

    def classify_many(self, messages: "Data", jobs: int | None = None) -> list[Result]:
        """A result for each message in a list, or for each row of a DataFrame."""
        from nbspam.sources import InMemory, as_inputs

        inputs = as_inputs(messages)
        if isinstance(inputs, InMemory) and not inputs.total(False):
            return []
        return [result for _, result in self.classify_all(inputs, jobs)]

    def expect_many(self) -> None:
        """Spend time and memory now, to classify faster until the model next changes."""
        self._scorer.tabulate()
        self.model.corrections.prepare()

    def explain(self, message: "Content | ParsedMessage | Record") -> "Explanation":
        """The terms that add up to a message's log odds."""
        from nbspam.verdict.explanation import explain

        fields: Fields = {}
        if isinstance(message, Content | ParsedMessage):
            parsed = self.model.tokenizer.parse(message)
            features, origin = self.model.tokenizer.features(parsed), self._origin(parsed)
            fields = parsed.fields
        else:
            features, origin = _unpacked(message)
        found = explain(self._scorer, features, self._cutoffs, partial(self._correct, origin))
        return found._replace(result=entries.applied(self.model.entries, fields, found.result))

    def info(self) -> "Summary":
        """What the model holds, and whether it is ready."""
        from nbspam.api.summary import summarise

        return summarise(self.model)

    def layer_info(self) -> "LayerSummary":
        """What the user has taught."""
        if not self.layer:
            raise UsageError("this classifier is no user's", "get one from load_user")
        return self.layer.summary()

    def learn(self, message: Content, label: str, by: str = "api", source: str = "") -> "Outcome":
        """Count a message under `label`. Says whether it was "learned", "moved" or "known".

        The journal notes who it was taught `by`, and the `source` that it was read from.
        """
        from nbspam.sources import Item

        return next(self.learn_items([Item(source, label, _unwrapped(message))], by))

    def learn_items(self, items: Iterable["Item"], by: str = "api") -> "Iterator[Outcome]":
        """`learn` each of the items that `Inputs.read` gives, which is quicker than one by one."""
        from nbspam import parallel
        from nbspam.store import records

        for batch in parallel.map_batches(list, items, _BATCH_MESSAGES, jobs=1):
            contents = [(item.content, item.source) for item in batch]
            read = records.read_all(contents, self.model.tokenizer)
            yield from self._teach([each for _, each in read], [it.label for it in batch], by)

    def learn_id(self, message_id: str, label: str, by: str = "api") -> "Outcome":
        """`learn`, for the message in the journal that `audit` or `sort` gave this id."""
        from nbspam.store import judged

        if not (record := self._record_with_id(message_id)):
            raise MissingInputError(
                f"the model's journal has no message with {message_id}", "name its file instead"
            )
        [outcome] = self._teach([record], [label], by)
        if self.journal and judged.with_prefix(self.journal, record.identity):
            judged.ask_to_move(self.journal, record.identity)
            self.notes.append(f"The next run of sort will move {message_id}, if it is misplaced.")
        return outcome

    def forget(self, message: Content, by: str = "api") -> bool:
        """Take a message out of the counts and the journal. False if it was not in them."""
        from nbspam.store import records

        return self.forget_record(records.read(_unwrapped(message), self.model.tokenizer)[1], by)

    def forget_id(self, message_id: str, by: str = "api") -> bool:
        """`forget`, for the message in the journal that `audit` or `sort` gave this id."""
        record = self._record_with_id(message_id)
        return record is not None and self.forget_record(record, by)

    def forget_record(self, record: "Record", by: str = "api") -> bool:
        """`forget`, for a message that has been read already."""
        from nbspam.api import teaching

        if self.layer:
            found = self.layer.forget(record.identity)
        else:
            journal = self._writable_journal()
            if journal and (copies := journal.copies(record.identity)):
                record = journal.record(copies[0])  # with the tokens that were counted
            found = teaching.forget(self.model, journal, record, by)
            self.forgotten.append(record)
        self._note_change(found)
        return found

    def holds(self, message: Content) -> bool:
        """Whether the model was trained on a message, or has learned it."""
        return self.holding()(message)

    def holding(self) -> Callable[[Content], bool]:
        """`holds` as it stands now, for many messages. Worker processes may call it."""
        from nbspam.api import teaching

        return teaching.holding(self.model, self.journal, self._path)

    def prune(self, min_count: int = 2, max_tokens: int | None = None) -> int:
        """Drop tokens in fewer than `min_count` messages, and the rarest over `max_tokens`."""
        from nbspam.learning import prune

        self._writable_journal()  # first, since following it may count the dropped tokens again
        dropped = prune(self.model, min_count, max_tokens)
        before = self.model.choices
        self.model.choices = before._replace(min_count=min_count, max_tokens=max_tokens)
        self._note_change(dropped > 0 or self.model.choices != before)
        return dropped

    def save(self, path: StrPath | None = None, force: bool = False) -> None:
        """Write the model and its journal. `force` replaces even what `train` would not."""
        from nbspam.store.replacing import Replacement

        self.save_as(Replacement(reading.model_path(path), force))

    def save_as(self, replacement: "Replacement") -> list[str]:
        """`save`, to a place that was checked earlier. Returns notes on the backup."""
        from nbspam.api.editing import forget_elsewhere

        notes = replacement.save(self.model, self._writable_journal())
        return notes + forget_elsewhere(replacement.path, self.forgotten)

    def _writable_journal(self) -> "Journal | None":
        """Outside `edit` it is a private copy, so that no file changes until `save`."""
        from nbspam.api import teaching

        if self.layer:
            raise UsageError("that works on the site's model alone", "leave out the user")
        if not self._journal_is_chosen:
            self.journal = teaching.private_journal(self.model, self._path, self.notes)
            self._journal_is_chosen = True
            self._current_scorer = None
        return self.journal

    def _record_with_id(self, message_id: str) -> "Record | None":
        from nbspam.api import teaching
        from nbspam.store import pairing

        if journal := self._writable_journal():
            return teaching.record_with_id(journal, message_id)
        raise pairing.no_journal(self._path or "the model")

    def _teach(self, records: "list[Record]", names: list[str], by: str) -> "list[Outcome]":
        from nbspam.api import teaching
        from nbspam.store.lessons import Said

        names = [labels.checked(name, "learn") for name in names]
        if self.layer:
            from nbspam.store import layers

            if self._path:  # so that `forget` on the model finds this layer too
                layers.note_folder(self._path, os.path.dirname(self.layer.path))
            outcomes = list(map(partial(self.layer.teach, site=self._scorer), records, names))
            self.changed |= set(outcomes) != {"known"}
            return outcomes
        journal = self._writable_journal()
        # All are judged first, since each change to the model costs a new scorer.
        said = [Said(*self.judge(it)[0][:2]) if self._scorer.ready else Said() for it in records]
        taught = list(zip(records, names, said, strict=True))
        before = self.model.corrections
        outcomes = teaching.teach(self.model, journal, taught, by)
        self._note_change(set(outcomes) != {"known"} or self.model.corrections is not before)
        return outcomes

    def _origin(self, message: ParsedMessage) -> Origin:
        return origin_of(message.fields) if self.model.corrections or self.layer else Origin()

    def _correct(self, origin: Origin, features: Features, log_odds: float) -> list[Shift]:
        """What the model's corrections add to a message's log odds, and then the user's."""
        if not (self.model.corrections or self.layer):
            return []
        traits = Traits.of(features, origin)
        models = self.model.corrections.ruling(traits, log_odds)
        users = self.layer.ruling(traits, log_odds, self._scorer) if self.layer else None
        return shifts(models, users, log_odds, self._cutoffs)

    @property
    def _scorer(self) -> Scorer:
        self._current_scorer = self._current_scorer or Scorer(self.model)
        return self._current_scorer

    def _note_change(self, happened: bool) -> None:
        if happened:
            self.changed = True
            self._current_scorer = None


def _unpacked(record: "Record") -> tuple[Features, Origin]:
    from nbspam.store import records

    return records.unpack(record.packed), Origin.decode(record.origin)


def _unwrapped(message: Content) -> bytes | str:
    """Spam as it was sent, if SpamAssassin has put its report around it."""
    from nbspam.sources import without_report

    return message if isinstance(message, str) else without_report(bytes(message))


def load(
    path: StrPath | None = None, ham_cutoff: float | None = None, spam_cutoff: float | None = None
) -> Classifier:
    """Open a saved model; without a path, the default one. Cut-offs override the model's own."""
    path = reading.model_path(path)
    classifier = Classifier(reading.load(path), os.path.abspath(path))
    classifier.override_cutoffs(ham_cutoff, spam_cutoff)
    return classifier


@contextmanager
def edit(
    path: StrPath | None = None, create: bool = False, *, journal: "Journal | None" = None
) -> Iterator[Classifier]:
    """Change a saved model under the writers' lock. It is saved if the block ends well.

    A caller that has the model's `journal` open, and has changed it, saves time by giving it.
    """
    from nbspam.api.editing import editing

    path = reading.model_path(path)
    with editing(path, create, journal) as under_way:
        classifier = Classifier.with_journal(under_way.model, under_way.journal, path)
        classifier.notes, classifier.forgotten = under_way.notes, under_way.forgotten
        try:
            yield classifier
        finally:  # from here on it is as one from `load`
            classifier.journal, classifier._journal_is_chosen = None, False
        under_way.must_save = classifier.changed
