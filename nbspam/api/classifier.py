"""The `Classifier`, and the functions that open a saved one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from nbspam.errors import UsageError
from nbspam.learning.open_model import OpenModel
from nbspam.model.scoring import Result
from nbspam.sources import StrPath
from nbspam.store import reading
from nbspam.tokenizer import Content

# Classifying one message must start fast, so the functions that need more import it themselves.
if TYPE_CHECKING:
    from nbspam.api.summary import Summary
    from nbspam.sources.memory import Data
    from nbspam.store.journal import Journal
    from nbspam.store.records import Outcome
    from nbspam.store.user_corrections import UserSummary


class Classifier(OpenModel):
    """A model that classifies messages and learns from them.

    Get one from `train`, `load` or `edit`. `Classifier()` is an empty one. Except inside `edit`,
    its changes stay in memory until `save`.

    Attributes
    ----------
    notes : list of str
        Remarks for the user, such as that the journal could not be used. Nothing is printed.
    forget_failures : list of str
        Those of the notes that name a file which may still hold a forgotten message. The list is
        complete once the changes are saved.

    Examples
    --------
    >>> import nbspam
    >>> classifier = nbspam.Classifier()
    >>> classifier.learn("win a free prize", "spam"), classifier.learn("lunch at noon", "ham")
    ('learned', 'learned')
    >>> result = classifier.classify("a prize")
    >>> result.label, result.verdict  # two messages are too few for a verdict
    ('spam', 'unsure')
    """

    @property
    def refit_due(self) -> bool:
        """Whether so much has changed since the last fit that `nbspam.refit` would help."""
        from nbspam.learning.refit_schedule import is_due

        return not self.user_corrections and is_due(self.model)

    def classify_all(
        self,
        inputs: "Data",
        jobs: int | None = None,
        *,
        text_column: str | Sequence[str] | None = None,
    ) -> Iterator[tuple[str, Result]]:
        """Classify a stream of messages, without holding them all in memory.

        Parameters
        ----------
        inputs : Inputs, DataFrame or iterable of messages
            The mail to classify.
        jobs : int, optional
            The number of worker processes for a large job. The default is one a core, up to 8.
        text_column : str or sequence of str, optional
            The text columns of a table or a DataFrame, as for `Inputs`.

        Returns
        -------
        iterator of (str, Result)
            Where each message came from, and its result, in input order.

        Raises
        ------
        NbspamError
            If an input cannot be read.

        Examples
        --------
        >>> import nbspam
        >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier
        >>> for source, result in classifier.classify_all(nbspam.Inputs(["data/sample/new"])):
        ...     if result.verdict == "ham":
        ...         print(source)
        data/sample/new/meeting.eml
        data/sample/new/receipt.eml
        """
        from nbspam.analysis.bulk import for_each
        from nbspam.sources.memory import as_inputs

        inputs = as_inputs(inputs, text_column)
        results = for_each(self.classify_group, inputs, jobs, prepare=self.expect_batches)
        return ((source, result) for source, _, result in results)

    def classify_many(
        self,
        messages: "Data",
        jobs: int | None = None,
        *,
        text_column: str | Sequence[str] | None = None,
    ) -> list[Result]:
        """Classify each message of a list, or each row of a DataFrame.

        Parameters
        ----------
        messages : iterable of messages, DataFrame or Inputs
            The mail to classify.
        jobs : int, optional
            The number of worker processes for a large job. The default is one a core, up to 8.
        text_column : str or sequence of str, optional
            The text columns of a table or a DataFrame, as for `Inputs`.

        Returns
        -------
        list of Result
            One result for each message, in input order. `to_frame` gives them the index of the
            DataFrame or Series that they came from.

        Raises
        ------
        NbspamError
            If an input cannot be read.

        Examples
        --------
        >>> import nbspam
        >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier
        >>> results = classifier.classify_many(["claim your free prize", "the meeting agenda"])
        >>> [result.label for result in results]
        ['spam', 'ham']
        """
        from nbspam.analysis.rows import ResultList
        from nbspam.sources.memory import InMemory, as_inputs

        inputs = as_inputs(messages, text_column)
        index = inputs.index if isinstance(inputs, InMemory) else None
        if isinstance(inputs, InMemory) and not inputs.total():
            return ResultList([], index)
        return ResultList((result for _, result in self.classify_all(inputs, jobs)), index)

    def info(self) -> "Summary":
        """Describe what the model holds, and whether it is ready to give verdicts.

        Returns
        -------
        Summary
            The model's fields in `nbspam info --json`.

        Examples
        --------
        >>> import nbspam
        >>> summary = nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier.info()
        >>> summary.messages, summary.ready
        ({'ham': 52, 'spam': 48}, True)
        """
        from nbspam.api.summary import summarise

        return summarise(self.model)

    def layer_info(self) -> "UserSummary":
        """Describe the corrections (the "layer") of the user for whom this classifier was opened.

        Returns
        -------
        UserSummary
            The `user`, the path of their `layer`, and the number of `user_messages` by label.

        Raises
        ------
        NbspamError
            If the classifier did not come from `load_user` or `edit_user`.

        Examples
        --------
        >>> import nbspam
        >>> nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier.save("site.joblib")
        >>> nbspam.load_user("users", "kim", "site.joblib").layer_info()
        UserSummary(user='kim', layer='users/kim.layer', user_messages={'ham': 0, 'spam': 0})
        """
        if not self.user_corrections:
            raise UsageError("this classifier was not opened for a user", "get one from load_user")
        return self.user_corrections.summary()

    def learn(self, message: Content, label: str, by: str = "api") -> "Outcome":
        """Count a message under a label. This starts no refit: see `refit_due`.

        Parameters
        ----------
        message : bytes or str
            Raw mail as bytes, or a body alone as a string.
        label : str
            Usually "spam" or "ham".
        by : str, default "api"
            Who gave the label, for `report`.

        Returns
        -------
        {"learned", "moved", "known"}
            The message was new, had another label until now, or had this label already.

        Raises
        ------
        NbspamError
            If the label is not valid, or if a model without a journal seems to hold the message
            under another label and cannot move it.

        Examples
        --------
        >>> import nbspam
        >>> classifier = nbspam.Classifier()
        >>> [classifier.learn("lunch at noon?", label) for label in ("spam", "ham", "ham")]
        ['learned', 'moved', 'known']
        """
        from nbspam.learning import feedback

        [outcome] = feedback.learn(self, [(feedback.record_of(self, message), label)], by)
        return outcome

    def learn_id(self, message_id: str, label: str, by: str = "api") -> "Outcome":
        """Count the message with an id under a label. The mail itself is not needed.

        Parameters
        ----------
        message_id : str
            An id from `audit` or `nbspam review`, such as "id:9ffb8160d999".
        label, by : str
            As for `learn`.

        Returns
        -------
        {"learned", "moved", "known"}
            As for `learn`.

        Raises
        ------
        NbspamError
            If the model has no journal, or the journal has no message with that id.

        Examples
        --------
        >>> import nbspam
        >>> mail = nbspam.Inputs(["data/sample/labelled"])
        >>> suspect = nbspam.audit(mail).rows[0]
        >>> other_label = "ham" if suspect.label == "spam" else "spam"
        >>> nbspam.train(mail).classifier.learn_id(suspect.id, other_label)
        'moved'
        """
        from nbspam.learning import feedback

        return feedback.learn_id(self, message_id, label, by)

    def forget(self, message: Content, by: str = "api") -> bool:
        """Remove a message from the model and its journal.

        Saving then removes it from the model's backups and its users' corrections too. Any file
        that may still hold it is named in `forget_failures`.

        Parameters
        ----------
        message : bytes or str
            Any delivered copy of the message.
        by : str, default "api"
            Who asked for this.

        Returns
        -------
        bool
            Whether the model or its journal held the message.

        Examples
        --------
        >>> import nbspam
        >>> classifier = nbspam.Classifier()
        >>> classifier.learn("my secret", "ham")
        'learned'
        >>> classifier.forget("my secret"), classifier.forget("my secret")
        (True, False)
        """
        from nbspam.learning import feedback

        return feedback.forget(self, feedback.record_of(self, message), by)

    def forget_id(self, message_id: str, by: str = "api") -> bool:
        """Remove the message with an id, as `forget` does.

        Parameters
        ----------
        message_id : str
            An id from `audit` or `nbspam review`, such as "id:9ffb8160d999".
        by : str, default "api"
            Who asked for this.

        Returns
        -------
        bool
            Whether the journal held a message with that id.

        Raises
        ------
        NbspamError
            If `message_id` is not an id, or the model has no journal.

        Examples
        --------
        >>> import nbspam
        >>> mail = nbspam.Inputs(["data/sample/labelled"])
        >>> nbspam.train(mail).classifier.forget_id(nbspam.audit(mail).rows[0].id)
        True
        """
        from nbspam.learning import feedback

        return feedback.forget_id(self, message_id, by)

    def holds(self, message: Content) -> bool:
        """Tell whether the model was trained on a message, or has learned it.

        Parameters
        ----------
        message : bytes or str
            Raw mail as bytes, or a body alone as a string.

        Returns
        -------
        bool
            Whether the message is counted in the model.

        Examples
        --------
        >>> import nbspam
        >>> classifier = nbspam.train([("win a prize", "spam"), ("lunch?", "ham")]).classifier
        >>> classifier.holds("lunch?"), classifier.holds("dinner?")
        (True, False)
        """
        from nbspam.learning import feedback

        return feedback.holding(self)(message)

    def prune(self, min_count: int = 2, max_tokens: int | None = None) -> int:
        """Drop rare tokens, to bound the model's size. Each later refit drops them again.

        Parameters
        ----------
        min_count : int, default 2
            Keep the tokens that occur in at least this many messages.
        max_tokens : int, optional
            Of those, keep only this many of the commonest.

        Returns
        -------
        int
            The number of tokens dropped.

        Raises
        ------
        NbspamError
            If the classifier was opened for a user.

        Examples
        --------
        >>> import nbspam
        >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier
        >>> dropped = classifier.prune(max_tokens=100)
        >>> classifier.info().tokens
        100
        """
        from nbspam.model.updates import prune_after_fitting

        self.check_is_not_a_users()
        self.open_journal()  # first, because syncing with it may count the dropped tokens again
        before = self.model.choices
        self.model.choices = before._replace(min_count=min_count, max_tokens=max_tokens)
        dropped = prune_after_fitting(self.model)
        if dropped or self.model.choices != before:
            self.note_change()
        return dropped

    def save(self, path: StrPath | None = None, force: bool = False) -> None:
        """Write the model and its journal. Any that they replace are kept as a backup.

        Parameters
        ----------
        path : str or path, optional
            Where to write the model. The default is as for `load`.
        force : bool, default False
            Replace even a file that is not a model, a model that has learned corrections, or one
            that was made from other mail.

        Raises
        ------
        NbspamError
            If the files cannot be written, or replacing them would need `force`.

        Examples
        --------
        >>> import nbspam, os
        >>> nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier.save("model.joblib")
        >>> os.path.exists("model.journal")
        True
        """
        from nbspam.learning.forgetting import forget_elsewhere
        from nbspam.store.replacing import Replacement

        self.check_is_not_a_users()
        path = reading.model_path(path)
        Replacement(path, force).save(self.model, self.open_journal())
        forget_elsewhere(self, path)


def load(
    path: StrPath | None = None, ham_cutoff: float | None = None, spam_cutoff: float | None = None
) -> Classifier:
    """Open a saved model. This takes no lock and changes no file.

    Parameters
    ----------
    path : str or path, optional
        The model's file. The default is $NBSPAM_MODEL, or else ~/.local/share/nbspam/model.joblib.
    ham_cutoff, spam_cutoff : float, optional
        Cut-offs to use in place of the model's own, as for `Classifier.override_cutoffs`.

    Returns
    -------
    Classifier

    Raises
    ------
    NbspamError
        If the file is missing, damaged, or from a newer release.

    Examples
    --------
    >>> import nbspam
    >>> nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier.save("model.joblib")
    >>> nbspam.load("model.joblib").classify("claim your free prize").label
    'spam'
    """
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
    """Open a site's model together with one user's corrections.

    Parameters
    ----------
    users : str, path or None
        The folder of the users' corrections.
    user : str or None
        The user's name. If this and `users` are both None, the result is that of `load`.
    path, ham_cutoff, spam_cutoff
        As for `load`.

    Returns
    -------
    Classifier
        It gives the site's verdicts, except on mail like that which the user has corrected.

    Raises
    ------
    NbspamError
        If only one of `users` and `user` is given, or if either file cannot be used.

    Examples
    --------
    >>> import nbspam, pathlib
    >>> nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier.save("site.joblib")
    >>> message = pathlib.Path("data/sample/new/meeting.eml").read_bytes()
    >>> nbspam.load_user("users", "kim", "site.joblib").classify(message).verdict
    'ham'
    """
    if users is None and user is None:
        return load(path, ham_cutoff, spam_cutoff)
    from nbspam.store import user_corrections

    corrections = user_corrections.load(user_corrections.layer_path(users, user), user or "")
    return load(path, ham_cutoff, spam_cutoff).for_user(corrections)


def edit(
    path: StrPath | None = None, create: bool = False, *, journal: "Journal | None" = None
) -> AbstractContextManager[Classifier]:
    """Lock a saved model for a `with` block, and save its changes unless the block raises.

    Other writers wait for the lock. Readers see the old model until the block ends.

    Parameters
    ----------
    path : str or path, optional
        As for `load`.
    create : bool, default False
        Start a model if there is none.
    journal : Journal, optional
        For nbspam's own use: the model's journal, if the caller has it open already.

    Returns
    -------
    context manager of Classifier

    Raises
    ------
    NbspamError
        If the model cannot be read or written, or another writer holds it for five minutes.

    Examples
    --------
    >>> import nbspam
    >>> with nbspam.edit("model.joblib", create=True) as classifier:
    ...     classifier.learn("lunch at noon?", "ham")
    'learned'
    >>> nbspam.load("model.joblib").info().messages
    {'ham': 1, 'spam': 0}
    """
    from nbspam.learning.editing import editing

    return editing(Classifier, reading.model_path(path), create, journal)


@contextmanager
def edit_user(
    users: StrPath | None, user: str | None, path: StrPath | None = None
) -> Iterator[Classifier]:
    """Lock one user's corrections for a `with` block, and save them unless the block raises.

    Parameters
    ----------
    users, user, path
        As for `load_user`, but `users` and `user` are both needed. The folder is made if need be.

    Yields
    ------
    Classifier
        Its `learn` and `forget` change the user's corrections, and add nothing to the site's
        model. If a server has shared a message that they relabel or forget, that is withdrawn.

    Raises
    ------
    NbspamError
        If the model cannot be read, or the user's file cannot be read or written.

    Examples
    --------
    >>> import nbspam, pathlib
    >>> nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier.save("site.joblib")
    >>> message = pathlib.Path("data/sample/new/meeting.eml").read_bytes()
    >>> with nbspam.edit_user("users", "kim", "site.joblib") as kim:
    ...     kim.learn(message, "spam")
    'learned'
    >>> for user in ("kim", "sam"):
    ...     print(nbspam.load_user("users", user, "site.joblib").classify(message).verdict)
    spam
    ham
    """
    from nbspam.learning import sharing
    from nbspam.store import user_corrections

    users_file = user_corrections.layer_path(users, user)
    site = load(path)
    with user_corrections.editing(users_file, user or "", site.path) as corrections:
        yield site.for_user(corrections)
    sharing.withdraw_outdated(reading.model_path(path), corrections)
