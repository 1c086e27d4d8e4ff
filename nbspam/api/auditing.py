"""`audit`, which looks for mislabelled examples, and `report`, which sums up a journal."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nbspam.errors import BadDataError, UsageError
from nbspam.labels import SPAM
from nbspam.mail.identity import id_of
from nbspam.model.calibration import probability
from nbspam.model.scoring import Scorer
from nbspam.sources import StrPath
from nbspam.sources.memory import Data, as_inputs
from nbspam.sources.scan import Scan
from nbspam.store import journal_files, reading, totals
from nbspam.store.journal import COUNTED
from nbspam.store.records import MessageRecord, NewExample, TrainingExample
from nbspam.store.totals import ReportRow, UserRow
from nbspam.tokenizer import Tokenizer
from nbspam.util.grouping import Progress
from nbspam.util.times import DAY


class AuditRow(NamedTuple):
    """A message that may have the wrong label.

    Attributes
    ----------
    id : str
        Its id, for `Classifier.learn_id` and `Classifier.forget_id`.
    source : str
        Where it was read from.
    label : str
        The label that it has now.
    score : float
        The probability that it is spam or, if no label is spam, that its label is wrong.
    sender, subject : str
        Its From and Subject fields.
    date : str or None
        Its date, in ISO 8601.
    """

    id: str
    source: str
    label: str
    score: float
    sender: str
    subject: str
    date: str | None


@dataclass
class Audit:
    """The result of `audit`.

    Attributes
    ----------
    rows : list of AuditRow
        The messages that look least like their label, the worst first.
    messages : int
        The number of messages examined.
    notes : list of str
        Remarks for the user.
    set_aside : list of AuditRow
        All the implicit feedback that is excluded from training as label noise, the worst first.

    Examples
    --------
    >>> import nbspam
    >>> nbspam.audit(nbspam.Inputs(["data/sample/labelled"])).messages
    100
    """

    rows: list[AuditRow]
    messages: int
    notes: list[str]
    set_aside: list[AuditRow]

    def table(self) -> list[dict[str, object]]:
        """Return the rows as dictionaries, for `to_frame`.

        Returns
        -------
        list of dict
            The fields of each `AuditRow`.

        Examples
        --------
        >>> import nbspam
        >>> list(nbspam.audit(nbspam.Inputs(["data/sample/labelled"])).table()[0])
        ['id', 'source', 'label', 'score', 'sender', 'subject', 'date']
        """
        return [row._asdict() for row in self.rows]


class _Scored(NamedTuple):
    """A message, with its log odds of spam from a model that has not seen it."""

    message: TrainingExample | MessageRecord
    label: str
    log_odds: float


def audit(
    inputs: Data | None = None,
    path: StrPath | None = None,
    *,
    top: int | None = 20,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    spam_label: object = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Find the messages that are most likely to have the wrong label, by cross-validation.

    Each message is scored by a model that was trained on neither it nor its copies.

    Parameters
    ----------
    inputs : Inputs, DataFrame or iterable of (message, label), optional
        The labelled mail to audit. By default it is the examples in a model's journal.
    path : str or path, optional
        That model, as for `load`.
    top : int or None, default 20
        How many messages to list. None lists them all.
    text_column, label_column, spam_label, jobs, progress : optional
        As for `train`.

    Returns
    -------
    Audit

    Raises
    ------
    NbspamError
        If the mail or the journal cannot be read, or has too few messages to cross-validate.

    Examples
    --------
    >>> import nbspam
    >>> spam = [(f"win a free prize, offer {code}", "spam") for code in "abcdefghij"]
    >>> ham = [(f"lunch at noon in room {room}", "ham") for room in "abcdefghij"]
    >>> [row] = nbspam.audit([("win a free prize", "ham"), *spam, *ham], top=1).rows
    >>> row.source, row.label
    ('row 0', 'ham')
    """
    # These import numpy, which `report` should not wait for.
    from nbspam.training import corpus
    from nbspam.training.fitting import held_out_scores

    if top is not None and top < 1:
        raise UsageError(f"--top cannot be {top}", "give 1 or more")
    scan = Scan(need_labels=True)
    messages: list[TrainingExample | MessageRecord] = []
    excluded = []
    if inputs is not None:

        def keep(examples: list[NewExample]) -> None:
            # Without their features, which would take much memory and are in the matrix.
            messages.extend(example.record._replace(packed=b"") for example in examples)

        items = as_inputs(inputs, text_column, label_column, spam_label).read(scan)
        matrix = corpus.from_mail(
            items, Tokenizer(), keep, with_ngrams=False, jobs=jobs, progress=progress
        )
    else:
        path = reading.model_path(path)
        model = reading.load(path)
        with journal_files.open_journal(path, model, private=True) as journal:
            examples = journal.examples(COUNTED)
            if not examples:
                raise BadDataError(f"{journal.path} holds no mail", "name the mail to audit")
            messages += examples
            matrix = corpus.from_journal(
                journal, examples, with_ngrams=False, jobs=jobs, progress=progress
            )
            scorer = Scorer(model)  # the saved model has not seen the excluded examples
            for example in journal.set_aside():
                log_odds = scorer.spam_log_odds(journal.features(example))
                excluded.append(_Scored(example, example.label, log_odds))

    labels = [matrix.labels[index] for index in matrix.y.tolist()]
    all_log_odds = held_out_scores(matrix, jobs).tolist()
    scored = list(map(_Scored, messages, labels, all_log_odds)) + excluded
    rows: dict[tuple[str, str], AuditRow] = {}  # a message's copies are listed once
    for row in _worst_first(scored):
        if len(rows) == top:
            break
        rows.setdefault((row.id, row.label), row)
    return Audit(list(rows.values()), len(scored), scan.notes(), list(_worst_first(excluded)))


def _worst_first(scored: Iterable[_Scored]) -> Iterator[AuditRow]:
    def log_odds_of_own_label(item: _Scored) -> float:
        return item.log_odds if item.label == SPAM else -item.log_odds

    for message, label, log_odds in sorted(scored, key=log_odds_of_own_label):
        yield AuditRow(
            id=id_of(message.identity),
            source=message.source,
            label=label,
            score=probability(log_odds),
            sender=message.summary.sender,
            subject=message.summary.subject,
            date=message.summary.as_json()["date"],
        )


@dataclass
class Report:
    """The result of `report`.

    Attributes
    ----------
    days : float or None
        The period that is summed up. None is the journal's whole life.
    messages : dict of str to int
        The messages that are counted now, by label, whenever they were learned.
    taught : dict of str to int
        The messages learned in the period, by label.
    rows : list of ReportRow
        The same, for each source of feedback: `by`, `label`, `taught`, `relabelled`, `right`,
        `unsure` and `wrong`.
    forgotten : int
        The messages forgotten in the period.
    right, unsure, wrong : int
        How the model had classified the messages just before it learned them, if it was ready.
    moved, rescued, restored : int
        The messages that `nbspam sort` moved to Junk, that the user took out of Junk, and that
        `nbspam sort --undo` put back.
    set_aside : int
        The number of examples of implicit feedback that are now excluded as label noise.
    held_back : list of str
        The folders that are now excluded as a whole, because they seem to be mostly spam.
    users : list of UserRow
        For each `user` of a server, the `spam` and `ham` now among their corrections, and how many
        of those are `counted` in the site's model. `days` does not apply to these.

    Examples
    --------
    >>> import nbspam
    >>> nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier.save("model.joblib")
    >>> nbspam.report("model.joblib").messages
    {'ham': 52, 'spam': 48}
    """

    days: float | None
    messages: dict[str, int]
    taught: dict[str, int]
    rows: list[ReportRow]
    forgotten: int
    right: int
    unsure: int
    wrong: int
    moved: int
    rescued: int
    restored: int
    set_aside: int
    held_back: list[str]
    users: list[UserRow]


def report(path: StrPath | None = None, days: float | None = None) -> Report:
    """Sum up what a model has learned, from whom, and how often it had been right before.

    Parameters
    ----------
    path : str or path, optional
        The model, as for `load`.
    days : float, optional
        Sum up only this many of the latest days.

    Returns
    -------
    Report

    Raises
    ------
    NbspamError
        If `days` is negative, or the model or its journal cannot be read.

    Examples
    --------
    >>> import nbspam
    >>> with nbspam.edit("model.joblib", create=True) as classifier:
    ...     outcome = classifier.learn("lunch at noon?", "ham", by="kim")
    >>> [(row.by, row.label, row.taught) for row in nbspam.report("model.joblib", days=7).rows]
    [('kim', 'ham', 1)]
    """
    if days is not None and not 0 <= days < math.inf:
        raise UsageError(f"--days cannot be {days}", "give a number of days, 0 or more")
    since = 0.0 if days is None else time.time() - days * DAY
    path = reading.model_path(path)
    with journal_files.open_journal(path, reading.load(path)) as journal:
        rows = totals.learned(journal, since)
        taught: Counter[str] = Counter()
        for row in rows:
            taught[row.label] += row.taught
        return Report(
            days=days,
            messages=journal.messages(),
            taught=dict(sorted(taught.items())),
            rows=rows,
            forgotten=totals.forgotten(journal, since),
            right=sum(row.right for row in rows),
            unsure=sum(row.unsure for row in rows),
            wrong=sum(row.wrong for row in rows),
            moved=totals.moves(journal, "moved", since),
            rescued=totals.moves(journal, "rescued", since),
            restored=totals.moves(journal, "restored", since),
            set_aside=len(journal.set_aside()),
            held_back=journal.held_back,
            users=totals.users(journal, path),
        )
