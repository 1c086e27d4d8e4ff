"""The steps of a run, in order. Each one observes some facts, plans, and applies the plan."""

from collections.abc import Sequence

from nbspam.mailboxes import CannotMoveError, Mailbox
from nbspam.mailboxes.roles import Role
from nbspam.model import sender_rules
from nbspam.model.sender_rules import ALLOW
from nbspam.sorting.apply.applier import Applier
from nbspam.sorting.apply.digest import LISTED_FIELD, DigestWriter
from nbspam.sorting.apply.learning import Learner
from nbspam.sorting.apply.moving import Mover
from nbspam.sorting.classifier import SortingModel
from nbspam.sorting.copies import Arrival, Copy
from nbspam.sorting.folders import Folders
from nbspam.sorting.history import History
from nbspam.sorting.observe.arrivals import Arrivals, Arrived
from nbspam.sorting.observe.facts import Facts
from nbspam.sorting.observe.listing import Lister
from nbspam.sorting.observe.reader import Reader
from nbspam.sorting.outcome import Reporter, Settings
from nbspam.sorting.plan import digest, draining, feedback, moves, placing, roles, sweeping
from nbspam.sorting.plan.actions import Action, Move
from nbspam.sorting.plan.feedback import Change
from nbspam.sorting.plan.policy import Policy
from nbspam.sorting.reasons import ON_REQUEST
from nbspam.sorting.review import Review
from nbspam.sorting.state import State
from nbspam.store.judged import Kept

_BATCH_MESSAGES = 500
_SWEEP_FOLDS = 5
# This ends the stored basis of the last judging, if the model was still learning and left mail new.
_HELD_BACK = " held back"


class Steps:
    """One run over a mailbox. Start reading at `run`."""

    def __init__(
        self,
        mailbox: Mailbox,
        folders: Folders,
        state: State,
        model: SortingModel,
        settings: Settings,
        reporter: Reporter,
    ) -> None:
        self._folders = folders
        self._state = state
        self._model = model
        self._settings = settings
        self._reporter = reporter
        self._history = history = History(state.journal, state.this_run)
        self._review = review = Review(state.journal, state.mailbox)

        self._lister = Lister(mailbox, folders, state, reporter.listener, settings.move_read)
        self._reader = Reader(mailbox, folders, state, reporter)
        self._arrivals = Arrivals(self._reader, state, history, reporter, settings.newest)
        self._facts = Facts(mailbox, self._reader, state, history, review, model)

        self._mover = Mover(mailbox, folders, state, review, reporter, settings.dry_run)
        learner = Learner(mailbox.address, folders, state, history, model, reporter)
        digests = DigestWriter(mailbox, folders, state, reporter.tally, settings.drain)
        self._applier = Applier(state, reporter, learner, self._mover, digests)

    def run(self) -> None:
        """Learn from what has changed, move what is to be moved, and add a digest if one is due."""
        settings, tally = self._settings, self._reporter.tally
        self._follow_folders()
        if not self._model.is_new:
            self._catch_up()  # The model's opinion of an implicit example decides if it counts.
        self._learn()
        if not settings.learn_only:
            self._move()
            if settings.digest and not (settings.dry_run or settings.undo):
                self._add_digest()
        if tally.had_work or settings.dry_run or self._reporter.listener.is_watched:
            tally.readiness = self._model.readiness()

    def _policy(self, is_first_pass: bool = False) -> Policy:
        """Return the facts that hold for a step. This loads no model, so an idle run is quick."""
        return Policy(
            settings=self._settings,
            now=self._state.now,
            this_run=self._state.this_run,
            recent_since=self._state.recent_since,
            has_suspects_folder=self._folders.main(Role.SUSPECTS) is not None,
            is_whole=self._folders.is_whole,
            can_score=self._model.can_score(),
            is_first_pass=is_first_pass,
        )

    def _judging_policy(self, is_first_pass: bool = False) -> Policy:
        worst_place = self._model.readiness().worst_place
        return self._policy(is_first_pass)._replace(worst_place=worst_place)

    def _follow_folders(self) -> None:
        known = self._state.folders()
        self._applier.apply(roles.plan_roles(self._folders.roles, known))
        if not known:
            self._reporter.listener.found(self._folders.roles)

    def _catch_up(self) -> None:
        """Bring the saved model and the history up to date with the journal, if they may not be."""
        if self._model.is_stale():
            self._model.catch_up(self._reporter, self._settings.jobs)
            with self._state.transaction():
                self._history.follow_labels()
                self._state.set("model_stamp", self._model.own_stamp())

    # Learning

    def _learn(self) -> None:
        """Find out what has changed in the mailbox, and learn from it."""
        had_no_model = not self._model.can_score()
        self._lister.list_changed_folders()
        for batch in self._arrivals.fetch():
            with self._applier.transaction():
                arrived = self._arrivals.record(batch)
                self._applier.apply([action for one in arrived for action in self._arrival(one)])
                self._learn_from([(one.copy, one.mail.content) for one in arrived])
        self._learn_from_waiting(is_first_pass=True)
        self._catch_up()
        if had_no_model:  # Some mail in Junk has waited to be scored.
            self._learn_from_waiting(is_first_pass=False)
            self._catch_up()

    def _arrival(self, arrived: Arrived) -> list[Action]:
        copy, original = arrived.copy, arrived.original
        plan = moves.plan_whereabouts(copy) if arrived.has_other_copies else []
        if original:
            was_moved_now = original.id in self._mover.moved
            plan += moves.plan_arrival(original, copy, arrived.mail.content.record, was_moved_now)
        return plan

    def _learn_from(self, mail: Sequence[tuple[Copy, Kept]]) -> None:
        """Learn from messages that are at hand."""
        contents = {copy.id: content for copy, content in mail}
        policy = self._policy(is_first_pass=True)
        changes = self._facts.changes(self._state.current(copy for copy, _ in mail))
        self._record_acts(changes, policy)
        changes = self._facts.with_senders(changes)
        self._apply_learning([(change, contents[change.copy.id]) for change in changes], policy)

    def _learn_from_waiting(self, is_first_pass: bool) -> None:
        """Learn from the copies whose changes have waited, and fetch those that this needs."""
        policy = self._policy(is_first_pass)
        changes = self._due_changes(policy)
        if self._record_acts(changes, policy):
            changes = self._due_changes(policy)  # Their senders' other mail may now be due too.
        changes = self._facts.with_senders(changes)
        to_fetch: dict[Copy, Change] = {}
        rest: list[tuple[Change, Kept | None]] = []
        for change in changes:
            if not feedback.needs_content(change, policy):
                rest.append((change, None))
            elif change.copy.gone:
                rest.append((change, self._facts.remains_of(change)))
            else:
                to_fetch[change.copy] = change
        for batch in self._reader.contents(list(to_fetch)):
            self._apply_learning([(to_fetch[copy], content) for copy, content in batch], policy)
        self._apply_learning(rest, policy._replace(is_whole=self._folders.is_whole))

    def _due_changes(self, policy: Policy) -> list[Change]:
        due = [copy for copy in self._state.waiting() if not feedback.can_wait(copy, policy)]
        return self._facts.changes(due)

    def _record_acts(self, changes: Sequence[Change], policy: Policy) -> bool:
        """Add some changes to their senders' histories, and return whether any was news."""
        plan = [action for change in changes for action in feedback.plan_history(change, policy)]
        self._applier.apply(plan)
        return bool(plan)

    def _apply_learning(self, mail: Sequence[tuple[Change, Kept | None]], policy: Policy) -> None:
        plan: list[Action] = []
        for change, content in mail:
            plan += feedback.plan_learning(self._facts.with_content(change, content), policy)
        self._applier.apply(plan)

    # Moving

    def _move(self) -> None:
        try:
            self._resume_moves()
            if self._settings.undo:
                self._undo()
            else:
                self._obey_requests()
                self._judge()
                if self._settings.drain and self._settings.digest:
                    self._drain()
                if self._settings.sweep:
                    self._sweep()
                elif self._settings.sweep_sample:
                    self._count_old_spam()
        except CannotMoveError:
            self._learn()  # So that any copies that were made are known to be sort's.
            raise
        if self._mover.moved:
            self._learn()  # See the moves arrive.

    def _resume_moves(self) -> None:
        """Deal with the moves of a run that was cut off."""
        cut_off = self._facts.cut_off_moves()
        if not cut_off:
            return
        self._reporter.tally.had_work = True
        # This run counts as the one that it finishes, so that one --undo covers both.
        runs = [copy.move.run for copy in cut_off if copy.judgement.why not in ON_REQUEST]
        self._mover.run = max(runs, default=self._mover.run)
        for copy in cut_off:
            others = self._state.other_copies(copy)
            arrived = moves.arrived_copy(copy, others) if copy.move.is_copied else None
            if arrived and (arrived.folder not in self._folders.usable):
                continue
            record = self._facts.record_of(arrived or copy) if copy.move.target else None
            self._applier.apply(moves.plan_resumption(copy, arrived, record, self._settings))

    def _undo(self) -> None:
        since, folder_roles = self._settings.since, self._folder_roles()
        for batch in self._reader.contents(self._facts.undoable(since)):
            plan: list[Action] = []
            for copy, content in batch:
                plan += moves.plan_undo(copy, content.record, folder_roles, since is not None)
            self._applier.apply(plan)

    def _obey_requests(self) -> None:
        """Move the mail whose labels `learn id:ID` or `learn --undo` has changed."""
        journal = self._state.journal
        for row in self._review.requests():
            label, folder_roles = journal.find(row.identity), self._folder_roles()
            copies = self._state.readable("identity = ? AND gone = 0", journal.salted(row.identity))
            for batch in self._reader.contents(copies):
                for copy, content in batch:
                    self._applier.apply(
                        moves.plan_request(copy, content.record, label, folder_roles)
                    )
            self._review.close_request(row)

    def _folder_roles(self) -> dict[int, Role]:
        return {folder.id: folder.role for folder in self._state.folders().values()}

    def _rules(self) -> dict[str, str]:
        return dict.fromkeys(self._settings.trust, ALLOW) | self._state.journal.sender_rules

    def _judge(self) -> None:
        """Judge new mail. Judge doubtful mail again, if anything that decides has changed."""
        state = self._state
        rules = self._rules()
        has_new_rules = state.get("lists_stamp") != sender_rules.stamp(rules)
        new = self._facts.unjudged()
        if not has_new_rules and state.get("judged_by") == self._basis() + _HELD_BACK:
            # An earlier run held its new mail back, and nothing has been learned since.
            new = [copy for copy in new if copy.found == state.this_run]
            if not new:
                return
        if new:
            self._judge_new(new, rules, has_new_rules)

        basis = self._basis()
        if has_new_rules or state.get("judged_by") not in (basis, basis + _HELD_BACK):
            self._judge_again(rules, has_new_rules, skipping={copy.id for copy in new})
        if new and self._model.readiness().worst_place == Role.INBOX:
            basis += _HELD_BACK
        state.set("judged_by", basis)
        state.set("lists_stamp", sender_rules.stamp(rules))
        if spared := self._reporter.tally.spared_by_mark:
            self._reporter.tell(
                f"Kept {spared:,} spam out of Junk, since a mail program has marked it as not "
                "junk. If that program marks all mail so, switch its own junk filter off."
            )

    def _basis(self) -> str:
        """Return a text that changes with the model, the cut-offs or the folder for suspects."""
        has_folder = self._folders.main(Role.SUSPECTS) is not None
        cutoffs = self._settings.suspect_cutoff, self._settings.spam_cutoff
        return f"{self._model.stamp()} {has_folder} {cutoffs}"

    def _judge_new(self, new: list[Copy], rules: dict[str, str], has_new_rules: bool) -> None:
        policy = self._judging_policy()
        new = [copy for copy in new if has_new_rules or placing.is_worth_judging(copy, policy)]
        if new:
            self._reporter.tally.had_work = True
        in_junk = [copy for copy in new if copy.role == Role.JUNK]
        with self._reporter.listener.progress("Judging mail", len(new)) as progress:
            # What stays in Junk is learned first, so that all the rest is judged in its light.
            for batch in self._reader.contents(in_junk):
                self._place(batch, rules, is_first_pass=True)
                self._learn_from(batch)
            self._catch_up()
            undecided = [
                copy for copy in self._state.current(new) if copy.is_new(policy.recent_since)
            ]
            progress(len(new) - len(undecided))
            for batch in self._reader.contents(undecided):
                self._place(batch, rules)
                self._learn_from(
                    [(copy, content) for copy, content in batch if copy.role == Role.JUNK]
                )
                progress(len(batch))
            self._catch_up()

    def _judge_again(self, rules: dict[str, str], has_new_rules: bool, skipping: set[int]) -> None:
        recent_since = self._state.recent_since
        copies = [
            copy
            for copy in self._facts.movable()
            if copy.id not in skipping and copy.folder in self._folders.usable
            if placing.is_in_doubt(copy, recent_since)
            or (has_new_rules and placing.obeys_new_rules(copy))
        ]
        # Most are judged from what the journal has kept of them.
        for start in range(0, len(copies), _BATCH_MESSAGES):
            step = copies[start : start + _BATCH_MESSAGES]
            kept = [(copy, content) for copy in step if (content := self._review.content_of(copy))]
            self._place(kept, rules)
        # The others are fetched only if a rule could bring them back to the inbox.
        if ALLOW in rules.values():
            away = [c for c in copies if c.role != Role.INBOX and not self._review.row_of(c)]
            for batch in self._reader.contents(away):
                self._place(batch, rules)

    def _place(
        self, mail: Sequence[tuple[Copy, Kept]], rules: dict[str, str], is_first_pass: bool = False
    ) -> None:
        if not mail:
            return
        policy = self._judging_policy(is_first_pass)
        cases = self._facts.cases(mail, rules)
        self._applier.apply(
            [action for case in cases for action in placing.plan_placing(case, policy)]
        )

    def _drain(self) -> None:
        """Move on to Junk the near-certain spam that a digest listed long enough ago."""
        copies = [
            copy
            for copy in self._facts.suspects_listed_before(self._state.now - draining.WAIT)
            if copy.id not in self._mover.planned and copy.folder in self._folders.usable
            if draining.is_worth_judging(copy, has_news=self._reporter.tally.had_work)
        ]
        for batch in self._facts.kept_or_fetched(copies):
            policy, cases = self._judging_policy(), self._facts.cases(batch, self._rules())
            self._applier.apply(
                [action for case in cases for action in draining.plan_draining(case, policy)]
            )

    # Sweeping

    def _sweep(self) -> None:
        """Judge all the mail in the inbox, whatever its age."""
        self._reporter.tally.had_work = True
        copies = self._sweepable()
        self._reporter.tally.swept = len(copies)
        self._applier.apply(self._plan_sweep(copies))

    def _count_old_spam(self) -> None:
        copies = self._sweepable()[-self._settings.sweep_sample :]
        self._reporter.tally.old_spam = sum(
            (action.judgement.score or 0) >= placing.NEAR_CERTAIN
            for action in self._plan_sweep(copies)
            if isinstance(action, Move)
        )

    def _sweepable(self) -> list[Copy]:
        folders = self._folders
        inboxes = {
            number: folder
            for number, folder in folders.usable.items()
            if folders.roles[folder] == Role.INBOX
        }
        copies = self._facts.sweepable(inboxes)
        return [copy for copy in copies if copy.id not in self._mover.planned]

    def _plan_sweep(self, copies: Sequence[Copy]) -> list[Action]:
        """Judge mail by cross-validation, with all of each sender's mail in the same fold."""
        self._arrivals.identify(copies)
        copies = [
            copy
            for copy in self._state.current(copies)
            if copy.identity and copy.arrival != Arrival.DIGEST
        ]
        senders, rules = self._history.by_sender(copies), self._rules()
        plan: list[Action] = []
        with self._reporter.listener.progress("Judging the inbox", len(copies)) as progress:
            for number in range(_SWEEP_FOLDS):
                fold = [copy for sender in senders[number::_SWEEP_FOLDS] for copy in sender]
                if mail := [pair for batch in self._reader.contents(fold) for pair in batch]:
                    plan += self._plan_fold(mail, rules)
                progress(len(fold))
        return plan

    def _plan_fold(self, mail: Sequence[tuple[Copy, Kept]], rules: dict[str, str]) -> list[Action]:
        model = self._model.without([content.record for _, content in mail], self._settings.jobs)
        policy = self._policy()._replace(worst_place=model.readiness().worst_place)
        cases = {case.copy: case for case in self._facts.cases(mail, rules, model)}
        plan: list[Action] = []
        for sender in self._history.by_sender(cases):
            plan += sweeping.plan_sweep([cases[copy] for copy in sender], policy)
        return plan

    # The digest

    def _add_digest(self) -> None:
        if not self._is_digest_due():
            return
        self._learn()  # Another machine may just have added one.
        if self._is_digest_due():
            suspects = self._facts.unread_suspects()
            self._applier.apply(
                digest.plan_digest(self._facts.digest_lines(suspects), len(suspects))
            )

    def _is_digest_due(self) -> bool:
        facts, state = self._facts, self._state
        digests, ids = facts.new_digests(LISTED_FIELD)
        if digests:
            unlisted = facts.digest_lines(facts.unread_suspects())
            self._applier.apply(digest.plan_found_digests(digests, ids, unlisted, state.now))
        last_digest, days = state.get("last_digest"), self._settings.digest_days
        return digest.is_due(facts.unread_suspects(), last_digest, state.now, days)
