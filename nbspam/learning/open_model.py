"""A model at work on mail: the part of a `Classifier` that the other jobs are built on."""

from collections.abc import Iterable
from functools import cached_property, partial
from itertools import repeat
from typing import TYPE_CHECKING, Self

from nbspam.errors import UsageError
from nbspam.mail.message import ParsedMessage
from nbspam.model import sender_rules
from nbspam.model.corrections import Shift, Traits, shifts
from nbspam.model.model import Model
from nbspam.model.origin import Origin, origin_of
from nbspam.model.scoring import Result, Scorer
from nbspam.tokenizer import Content, Features

# Classifying one message must start fast, so what only the other jobs need is imported by them.
if TYPE_CHECKING:
    from nbspam.model.explanation import Explanation
    from nbspam.store.journal import Journal
    from nbspam.store.judged import Kept
    from nbspam.store.records import MessageRecord
    from nbspam.store.user_corrections import UserCorrections


class OpenModel:
    """A model with its cut-offs, its journal, and any user's layer."""

    def __init__(self, model: Model | None = None, path: str | None = None) -> None:
        self.model, self.path = model or Model(), path
        self.cutoffs = self.model.cutoffs
        self.layer: UserCorrections | None = None  # a user's, which then takes all that is taught
        self.changed = False
        self.notes: list[str] = []  # for the user, on a journal that is not as it should be
        self.forgotten: list[MessageRecord] = []  # to take out of backups and layers too, on saving

    @cached_property
    def scorer(self) -> Scorer:
        """Scores with the model as it is, until `note_change`."""
        return Scorer(self.model)

    @cached_property
    def journal(self) -> "Journal | None":
        """The model's journal. Outside `edit` it is a private copy, so that no file changes."""
        from nbspam.learning import syncing

        vars(self).pop("scorer", None)  # since the model follows that journal
        return syncing.private_journal(self.model, self.path, self.notes)

    def note_change(self, happened: bool = True) -> None:
        """Record that the model or the layer has changed, if that has `happened`."""
        self.changed |= happened
        if happened and not self.layer:
            vars(self).pop("scorer", None)

    def for_user(self, layer: "UserCorrections") -> Self:
        """The same model as one user sees it."""
        users = type(self)(self.model, self.path)
        users.layer, users.journal = layer, None
        users.cutoffs, users.scorer = self.cutoffs, self.scorer
        return users

    def override_cutoffs(self, ham: float | None = None, spam: float | None = None) -> None:
        """Use other cut-offs than the model's own. They are not saved."""
        self.cutoffs = self.model.cutoffs.overridden(ham, spam)

    def classify(self, message: Content | ParsedMessage) -> Result:
        return self.classify_group([message])[0]

    def classify_group(self, messages: Iterable[Content | ParsedMessage]) -> list[Result]:
        """The verdicts on a few messages, which is quicker than one message at a time."""
        parsed = list(map(self.model.tokenizer.parse, messages))
        features = self.model.tokenizer.read_all(parsed, self.model.reads_ngrams)
        correct = [partial(self._correct, self._origin(each)) for each in parsed]
        results = map(self.scorer.classify, features, repeat(self.cutoffs), correct)
        fields = [each.fields for each in parsed]
        return list(map(sender_rules.applied, repeat(self.model.sender_rules), fields, results))

    def expect_many(self) -> None:
        """Spend time and memory now, to classify faster until the model next changes."""
        self.scorer.tabulate()
        self.model.corrections.prepare()

    def judge(self, record: "MessageRecord") -> tuple[Result, bool]:
        """The verdict on a stored message, and whether a correction had a part in it."""
        features, origin = record.unpacked()
        found: list[Shift] = []

        def correct(features: Features, log_odds: float) -> list[Shift]:
            found.extend(self._correct(origin, features, log_odds))
            return found

        return self.scorer.classify(features, self.cutoffs, correct), bool(found)

    def explain(self, message: "Content | ParsedMessage | Kept") -> "Explanation":
        """The terms that add up to a message's log odds."""
        from nbspam.model.explanation import explain

        if isinstance(message, Content | ParsedMessage):
            message = self.model.tokenizer.parse(message)
            features, origin = self.model.tokenizer.features(message), self._origin(message)
        else:
            features, origin = message.to_judge.unpacked()
        found = explain(self.scorer, features, self.cutoffs, partial(self._correct, origin))
        result = sender_rules.applied(self.model.sender_rules, message.fields, found.result)
        return found._replace(result=result)

    def sites_journal(self) -> "Journal | None":
        """The journal, for a job that a user's layer cannot do."""
        if self.layer:
            raise UsageError("that works on the site's model alone", "leave out the user")
        return self.journal

    def _origin(self, message: ParsedMessage) -> Origin:
        return origin_of(message.fields) if self.model.corrections or self.layer else Origin()

    def _correct(self, origin: Origin, features: Features, log_odds: float) -> list[Shift]:
        """What the model's corrections add to a message's log odds, and then the user's."""
        if not (self.model.corrections or self.layer):
            return []
        traits = Traits.of(features, origin)
        models = self.model.corrections.ruling(traits, log_odds)
        users = self.layer.ruling(traits, log_odds, self.scorer) if self.layer else None
        return shifts(models, users, log_odds, self.cutoffs)
