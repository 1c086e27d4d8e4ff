"""The `Classifier` that programs use, and the ways to open one."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from nbspam.errors import UsageError
from nbspam.learning.open_model import OpenModel
from nbspam.model.scoring import Result
from nbspam.sources import StrPath
from nbspam.store import reading
from nbspam.tokenizer import Content

# Classifying one message must start fast, so what only the other jobs need is imported by them.
if TYPE_CHECKING:
    from nbspam.api.summary import Summary
    from nbspam.sources.memory import Data
    from nbspam.store.journal import Journal
    from nbspam.store.records import Outcome
    from nbspam.store.user_corrections import UserSummary


class Classifier(OpenModel):
    """A model that classifies and learns. Get one from `load`, `edit` or `train`, or start empty.

    A message is raw mail as bytes, or a body alone as a string.
    """

    @property
    def refit_due(self) -> bool:
        """Whether so much has been taught since the last fit that a refit would help."""
        from nbspam.api.summary import is_due

        return not self.layer and is_due(self.model)

    def classify_all(self, inputs: "Data", jobs: int | None = None) -> Iterator[tuple[str, Result]]:
        """`(source, result)` for each message, in input order, as they are ready."""
        from nbspam.api.bulk import for_each

        results = for_each(self.classify_group, inputs, jobs, prepare=self.expect_many)
        return ((source, result) for source, _, result in results)

    def classify_many(self, messages: "Data", jobs: int | None = None) -> list[Result]:
        """A result for each message in a list, or for each row of a DataFrame."""
        from nbspam.sources.memory import InMemory, as_inputs

        inputs = as_inputs(messages)
        if isinstance(inputs, InMemory) and not inputs.total():
            return []
        return [result for _, result in self.classify_all(inputs, jobs)]

    def info(self) -> "Summary":
        """What the model holds, and whether it is ready."""
        from nbspam.api.summary import summarise

        return summarise(self.model)

    def layer_info(self) -> "UserSummary":
        """What the user has taught."""
        if not self.layer:
            raise UsageError("this classifier is no user's", "get one from load_user")
        return self.layer.summary()

    def learn(self, message: Content, label: str, by: str = "api") -> "Outcome":
        """Count a message under `label`. Says whether it was "learned", "moved" or "known"."""
        from nbspam.learning import feedback

        return feedback.learn(self, [(feedback.record_of(self, message), label)], by)[0]

    def learn_id(self, message_id: str, label: str, by: str = "api") -> "Outcome":
        """Count the message that `audit` or `review` gave this id under `label`."""
        from nbspam.learning import feedback

        return feedback.learn_id(self, message_id, label, by)

    def forget(self, message: Content, by: str = "api") -> bool:
        """Take a message out of the counts and the journal. False if it was not in them."""
        from nbspam.learning import feedback

        return feedback.forget(self, feedback.record_of(self, message), by)

    def forget_id(self, message_id: str, by: str = "api") -> bool:
        """Take out the message that `audit` or `review` gave this id. False if there is none."""
        from nbspam.learning import feedback

        record = feedback.record_with_id(self, message_id)
        return record is not None and feedback.forget(self, record, by)

    def holds(self, message: Content) -> bool:
        """Whether the model was trained on a message, or has learned it."""
        from nbspam.learning import feedback

        return feedback.holding(self)(message)

    def prune(self, min_count: int = 2, max_tokens: int | None = None) -> int:
        """Drop tokens in fewer than `min_count` messages, and the rarest over `max_tokens`."""
        from nbspam.model.updates import prune

        self.sites_journal()  # first, since following it may count the dropped tokens again
        before = self.model.choices
        self.model.choices = before._replace(min_count=min_count, max_tokens=max_tokens)
        dropped = prune(self.model)
        self.note_change(dropped > 0 or self.model.choices != before)
        return dropped

    def save(self, path: StrPath | None = None, force: bool = False) -> None:
        """Write the model and its journal. `force` replaces even what `train` would not."""
        from nbspam.learning.editing import forget_elsewhere
        from nbspam.store.replacing import Replacement

        path = reading.model_path(path)
        Replacement(path, force).save(self.model, self.sites_journal())
        self.notes += forget_elsewhere(path, self.forgotten)


def load(
    path: StrPath | None = None, ham_cutoff: float | None = None, spam_cutoff: float | None = None
) -> Classifier:
    """Open a saved model; without a path, the default one. Cut-offs override the model's own."""
    path = reading.model_path(path)
    classifier = Classifier(reading.load(path), os.path.abspath(path))
    classifier.override_cutoffs(ham_cutoff, spam_cutoff)
    return classifier


def load_user(
    users: StrPath | None,
    user: str | None,
    path: StrPath | None = None,
    ham_cutoff: float | None = None,
    spam_cutoff: float | None = None,
) -> Classifier:
    """Open the site's model with `user`'s corrections from the folder `users`, if there are any.

    If neither is given, it is the site's model alone.
    """
    if users is None and user is None:
        return load(path, ham_cutoff, spam_cutoff)
    from nbspam.store import user_corrections

    layer = user_corrections.load(user_corrections.layer_path(users, user), user or "")
    return load(path, ham_cutoff, spam_cutoff).for_user(layer)


def edit(
    path: StrPath | None = None, create: bool = False, *, journal: "Journal | None" = None
) -> AbstractContextManager[Classifier]:
    """Change a saved model under the writers' lock. It is saved if the block ends well.

    A caller that has the model's `journal` open, and has changed it, saves time by giving it.
    """
    from nbspam.learning.editing import editing

    return editing(Classifier, reading.model_path(path), create, journal)


@contextmanager
def edit_user(
    users: StrPath | None, user: str | None, path: StrPath | None = None
) -> Iterator[Classifier]:
    """Change one user's corrections. They are saved if the block ends well."""
    from nbspam.store import user_corrections

    file, site = user_corrections.layer_path(users, user), load(path)
    with user_corrections.editing(file, user or "") as layer:
        yield site.for_user(layer)
