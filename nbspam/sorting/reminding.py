"""Decide when a digest is due, and what it lists."""

from nbspam.mail.headers import fields_of
from nbspam.mailboxes.roles import Role
from nbspam.sorting import digest
from nbspam.sorting.context import Context
from nbspam.sorting.copies import Copy
from nbspam.sorting.reasons import OUT_OF_JUNK
from nbspam.sorting.rules import DAY

_WEEK = 7 * DAY
_WAITING = "folder = ? AND gone = 0 AND NOT was_opened AND came NOT IN ('by_user', 'digest')"


def is_due(run: Context) -> bool:
    """Whether there are suspects to list. Those from Junk may be urgent, and wait for no week."""
    _read_digests(run)
    new = _waiting(run, "NOT is_listed")
    has_waited = run.now - run.state.get("last_digest") >= _WEEK
    return bool(new) and (has_waited or any(copy.why in OUT_OF_JUNK for copy in new))


def add_digest(run: Context) -> None:
    """List the suspects that no digest has, in a new message in the inbox."""
    found = sorted(_unlisted(run), key=lambda pair: pair[1].score)[: digest.MOST_LISTED]
    if not found:
        return
    folder, inbox = run.survey.folders[found[0][0].folder], run.targets[Role.INBOX]
    lines, older = [line for _, line in found], len(_waiting(run, "1")) - len(found)
    raw = digest.compose(lines, folder.name, older, run.now, run.journal.salted)
    run.mailbox.append(inbox, raw)
    with run.transaction():
        run.state.save(copy._replace(is_listed=True) for copy, _ in found)
        run.state.set("last_digest", run.now)
    run.tally.digested, run.tally.had_work = len(found), True


def _read_digests(run: Context) -> None:
    """Note what new digests list. They may be another machine's, or those of a run cut off."""
    new = run.state.ready("came = 'digest' AND NOT is_listed AND gone = 0")
    read = [(copy, digest.ids_in(fields_of(raw))) for copy, raw in run.reader.raw(new, True)]
    if not read:
        return
    ids = {each for _, listed in read for each in listed}
    listed = [copy for copy, line in _unlisted(run) if line.id in ids]
    with run.transaction():
        run.state.save(copy._replace(is_listed=True) for copy in [*listed, *dict(read)])
        newest = min(max(copy.arrived for copy, _ in read), run.now)
        run.state.set("last_digest", max(newest, run.state.get("last_digest")))


def _waiting(run: Context, where: str) -> list[Copy]:
    folders = (seen.id for seen in run.state.folders().values() if seen.role == Role.SUSPECTS)
    return [copy for each in folders for copy in run.state.ready(f"{_WAITING} AND {where}", each)]


def _unlisted(run: Context) -> list[tuple[Copy, digest.Line]]:
    from nbspam.api.teaching import id_of

    found = []
    for batch in run.reader.mail(_waiting(run, "NOT is_listed")):
        for copy, mail in batch:
            record, score = mail.content.record, copy.score
            if score is None:  # another machine moved it
                score = 0 if run.model.lacks() else run.model.judge(mail.content.to_judge).score
            line = score, id_of(record.identity), record.heading, copy.why in OUT_OF_JUNK
            found.append((copy, digest.Line(*line)))
    return found
