"""Copy what a server's users have taught into the site's journal, as implicit feedback.

Such a "report" is excluded from training until a refit finds another user's report that supports
it: see `training.corroboration`. The journal keeps a report only for as long as it is among that
user's corrections, under the same label. This also limits how many reports one user can store.
"""

from collections.abc import Sequence
from contextlib import suppress

from nbspam.errors import NbspamError
from nbspam.learning.editing import editing
from nbspam.learning.open_model import OpenModel
from nbspam.store import journal_files
from nbspam.store.journal import IN_FORCE, Journal
from nbspam.store.records import MessageRecord, NewExample, TrainingExample, shared_by
from nbspam.store.user_corrections import UserCorrections


def share(journal: Journal, changes: Sequence[tuple[UserCorrections, MessageRecord]]) -> None:
    """Bring some users' reports up to date.

    Each of the `changes` is a user's corrections, and a message that they have just learned or
    forgotten. The reports keep this order, on which their pairing depends.
    """
    by_user = {corrections.user: corrections for corrections, _ in changes}
    for corrections in by_user.values():
        journal.erase(_outdated(journal, corrections))
    for corrections, record in changes:
        by = shared_by(corrections.user)
        copies = journal.copies(record.identity)
        latest = journal.find(record.identity)
        was_forgotten = latest is not None and latest.label is None
        # The administrator's own label, or order to forget, takes priority over any user's.
        if was_forgotten or any(copy.reporter is None or copy.learned_by == by for copy in copies):
            continue
        for label in corrections.labels_of(record.identity):
            journal.learn(by, [NewExample(record, label, implicit=True)])


def withdraw_outdated(path: str, corrections: UserCorrections) -> None:
    """Remove from the model at `path` the reports that this user has forgotten or relabelled.

    The caller must not hold the user's lock, since `forget` takes that after the model's.
    """
    outdated = []
    # A user who only has corrections needs no access to the site's journal.
    with suppress(NbspamError), journal_files.open_journal(path, wait=1) as journal:
        outdated = _outdated(journal, corrections)
    if outdated:
        with editing(OpenModel, path) as site:
            if site.journal:
                site.journal.erase(_outdated(site.journal, corrections))


def _outdated(journal: Journal, corrections: UserCorrections) -> list[TrainingExample]:
    reports = journal.examples(f"teacher = ? AND {IN_FORCE}", [shared_by(corrections.user)])
    return [
        report for report in reports if report.label not in corrections.labels_of(report.identity)
    ]
