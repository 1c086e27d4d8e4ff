"""A model in memory, with the state that using and changing it needs. `Classifier` builds on it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from nbspam.errors import UsageError
from nbspam.mail.message import ParsedMessage
from nbspam.model.model import Model
from nbspam.model.scoring import Result, Scorer
from nbspam.model.verdict import Decisions, Tokenized, decide
from nbspam.tokenizer import Content

# Classifying one message must start fast, so the methods that need more import it themselves.
if TYPE_CHECKING:
    from nbspam.model.explanation import Explanation
    from nbspam.store.journal import Journal
    from nbspam.store.judged import Kept
    from nbspam.store.records import MessageRecord
    from nbspam.store.user_corrections import UserCorrections


class OpenModel:
    """A model that was read from `path`, with its cut-offs, journal and any user's corrections."""

    def __init__(self, model: Model | None = None, path: str | None = None) -> None:
        self.model = model or Model()
        self.path = path
        self.cutoffs = self.model.cutoffs
        # If these are set, learning changes them and leaves the model alone.
        self.user_corrections: UserCorrections | None = None
        # None if there is none, or if nothing has opened it yet: see `open_journal`.
        self.journal: Journal | None = None
        self._has_looked_for_journal = False
        self._scorer: Scorer | None = None
        self.changed = False  # whether there is anything to save
        self.notes: list[str] = []  # remarks for the user

        # The identities of forgotten messages, or the starts of them that ids give. Saving removes
        # these messages from the backups and the users' corrections too, and fills in the rest.
        self.forgotten: list[bytes] = []
        self.found_elsewhere: set[bytes] = set()  # the identities that those files held
        self.forget_failures: list[str] = []  # a sentence for each file that may still hold one

    @property
    def scorer(self) -> Scorer:
        """The scorer of the model as it now is. It is cached until the model changes."""
        if self._scorer is None:
            self._scorer = Scorer(self.model)
        return self._scorer

    def note_change(self) -> None:
        """Record that the model, or the user's corrections, have changed."""
        self.changed = True
        if not self.user_corrections:
            self._scorer = None

    def note_forget_failure(self, sentence: str) -> None:
        """Record that a file may still hold a forgotten message."""
        if sentence not in self.forget_failures:
            self.forget_failures.append(sentence)
            self.notes.append(sentence)

    def use_journal(self, journal: "Journal | None") -> None:
        """Make all changes in this journal, or with None in the model alone."""
        self.journal = journal
        self._has_looked_for_journal = True

    def release_journal(self) -> None:
        """Stop using a journal that is about to close. `open_journal` will then open a copy."""
        self.journal = None
        self._has_looked_for_journal = False

    def open_journal(self) -> "Journal | None":
        """Return the journal in use, or None if the model has none. Open one if need be.

        What this opens is a private copy of the saved journal, so that no file changes. If the
        model does not match that journal, it is counted again from it.
        """
        if not self._has_looked_for_journal:
            from nbspam.learning import syncing

            self.use_journal(syncing.private_journal(self.model, self.path, self.notes))
            self._scorer = None
        return self.journal

    def check_is_not_a_users(self) -> None:
        """Raise UsageError if this is one user's view of the model."""
        if self.user_corrections:
            raise UsageError("that works on the site's model alone", "leave out the user")

    def for_user(self, corrections: "UserCorrections") -> Self:
        """Return the same model as one user sees it, with that user's corrections."""
        view = type(self)(self.model, self.path)
        view.user_corrections = corrections
        view.use_journal(None)
        view.cutoffs = self.cutoffs
        view._scorer = self.scorer
        return view

    def override_cutoffs(self, ham: float | None = None, spam: float | None = None) -> None:
        """Use other cut-offs than the model's own, without saving them. `refit` saves cut-offs.

        Parameters
        ----------
        ham : float, optional
            Scores below this get the verdict ham. The default is the model's own.
        spam : float, optional
            Scores from this up get the verdict spam. The default is the model's own.

        Raises
        ------
        NbspamError
            If a cut-off is not a probability, or `ham` is above `spam`.

        Examples
        --------
        >>> import nbspam
        >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier
        >>> classifier.override_cutoffs(spam=0.9)
        >>> classifier.cutoffs.spam
        0.9
        """
        self.cutoffs = self.model.cutoffs.overridden(ham, spam)

    def classify(self, message: Content | ParsedMessage) -> Result:
        """Classify one message.

        Parameters
        ----------
        message : bytes or str
            Raw mail as bytes, or a body alone as a string. Any bytes get a verdict.

        Returns
        -------
        Result
            The verdict, the calibrated score, and the values of naive Bayes.

        Examples
        --------
        >>> import nbspam, pathlib
        >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier
        >>> classifier.classify(pathlib.Path("data/sample/new/meeting.eml").read_bytes()).verdict
        'ham'
        """
        return self.classify_group([message])[0]

    def classify_group(self, messages: Iterable[Content | ParsedMessage]) -> list[Result]:
        """Classify a few messages in this process, which is faster than one at a time."""
        return self._decide(self._tokenize(messages)).results

    def expect_many(self) -> None:
        """Build look-up tables now, so that `classify` is faster until the model next changes.

        The tables take time and memory in proportion to the model's size. `classify_many` and
        `classify_all` do not need this.

        Examples
        --------
        >>> import nbspam
        >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier
        >>> classifier.expect_many()
        >>> classifier.classify("Claim your free prize now").label
        'spam'
        """
        self.scorer.tabulate()
        self.model.corrections.prepare()

    def expect_batches(self) -> None:
        """Make `classify_group` score with numpy until the model next changes."""
        self.model.corrections.prepare()
        # Under a memory limit that leaves no room for numpy, messages are scored one at a time.
        with suppress(MemoryError, OSError):
            from nbspam.training.batch_scoring import BatchScorer

            if self.model.counts.vocabulary and not isinstance(self._scorer, BatchScorer):
                self._scorer = BatchScorer(self.model)

    def judge(self, record: "MessageRecord") -> tuple[Result, bool]:
        """Return the result for a stored message, and whether a correction shifted its score.

        A record has no header fields, so no allow or block rule applies.
        """
        features, origin = record.unpacked()
        [result], [shifts] = self._decide(Tokenized([features], [None], [origin]))
        return result, bool(shifts)

    def explain(self, message: "Content | ParsedMessage | Kept") -> "Explanation":
        """Show what each token contributes to a message's score and to its naive Bayes log odds.

        Parameters
        ----------
        message : bytes or str
            Raw mail as bytes, or a body alone as a string.

        Returns
        -------
        Explanation
            `result` is what `classify` returns. `shares` add up to the log odds of the score, and
            `tokens` has the naive Bayes weights. Both list the strongest first.

        Raises
        ------
        NbspamError
            If the model has fewer than two labels.

        Examples
        --------
        >>> import nbspam
        >>> classifier = nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier
        >>> [(row.token, row.weight > 0) for row in classifier.explain("prize").tokens]
        [('prize', True)]
        """
        from nbspam.model.explanation import explain

        if isinstance(message, Content | ParsedMessage):
            parsed = self.model.tokenizer.parse(message)
            tokenized = Tokenized([self.model.tokenizer.features(parsed)], [parsed.fields])
        else:  # a message that `sort` has stored
            features, origin = message.to_judge.unpacked()
            tokenized = Tokenized([features], [message.fields], [origin])
        [result], [shifts] = self._decide(tokenized)
        return explain(self.scorer, tokenized.features[0], result, list(shifts))

    def _tokenize(self, messages: Iterable[Content | ParsedMessage]) -> Tokenized:
        parsed = self.model.tokenizer.parse_all(messages)
        return Tokenized(
            features=self.model.tokenizer.read_all(parsed, self.model.reads_ngrams),
            fields=[None if isinstance(message, str) else message.fields for message in parsed],
        )

    def _decide(self, messages: Tokenized) -> Decisions:
        return decide(self.scorer, messages, self.cutoffs, self.user_corrections)
