"""Carry out the actions that change the training examples and the history of senders."""

from collections.abc import Sequence

from nbspam.model import sender_rules
from nbspam.model.sender_rules import BLOCK
from nbspam.sorting.classifier import SortingModel
from nbspam.sorting.copies import JUNKED, KEPT, Feedback, Handled, KnownFolder, source_of
from nbspam.sorting.folders import Folders
from nbspam.sorting.history import History
from nbspam.sorting.outcome import Event, Reporter
from nbspam.sorting.plan.actions import Learn, MarkHandled, NoteRescue, RecordAct, SetRole, Unlearn
from nbspam.sorting.plan.feedback import LABELS
from nbspam.sorting.senders import Act
from nbspam.sorting.state import State
from nbspam.store.records import SORT


class Learner:
    """The one place where a run learns. Its methods are called inside a transaction."""

    def __init__(
        self,
        address: str,
        folders: Folders,
        state: State,
        history: History,
        model: SortingModel,
        reporter: Reporter,
    ) -> None:
        self._address = address
        self._folders = folders
        self._state = state
        self._history = history
        self._model = model
        self._reporter = reporter

    def record_act(self, action: RecordAct) -> None:
        self._history.record_act(action.copy, action.act)
        self._state.set("judged_by", None)  # Doubtful mail is to be judged again.

    def reconsider_senders(self, acts: Sequence[RecordAct]) -> None:
        """Have a sender's other mail looked at again, since these acts may change what it says."""
        not_junked = (action.copy for action in acts if action.act != Act.JUNKED)
        for copy in self._history.one_for_each_sender(not_junked):
            self._state.reconsider(self._history.from_same_sender(copy))

    def learn(self, action: Learn) -> None:
        record, tally = action.record, self._reporter.tally
        tally.had_work = True
        is_filed = action.feedback == Feedback.FILED
        if self._model.learn(record, action.label, action.implicit, is_filed):
            tally.learned[action.label] += 1
            event = Event(
                action="learned",
                folder=self._folders.name_of(action.copy),
                summary=record.summary,
                label=action.label,
                rescued=action.feedback == Feedback.RESCUED,
                identity=record.identity,
            )
            self._reporter.tell(event)

    def unlearn(self, action: Unlearn) -> None:
        copy = action.copy
        self._state.journal.withdraw(SORT, salted=[copy.identity or b""], only_implicit=True)
        self._state.save([copy._replace(handled=copy.handled._replace(feedback=None))])

    def note_rescue(self, action: NoteRescue) -> None:
        journal, fields = self._state.journal, action.content.fields
        self._state.log("rescued")
        self._reporter.tally.rescued += 1
        self._reporter.tally.had_work = True
        rules = journal.sender_rules
        while (rule := sender_rules.find(rules, fields)) and rules[rule] == BLOCK:
            del rules[rule]
            journal.switch_off_sender_rule(rule)
            self._reporter.tell(
                f"You rescued mail that {rule} blocks, so that rule is switched off. "
                f"To switch it on again: nbspam block {rule}"
            )

    def mark_handled(self, action: MarkHandled) -> None:
        handled = action.copy.handled._replace(feedback=action.feedback, waiting_since=None)
        self._state.save([action.copy._replace(handled=handled)])

    def set_role(self, action: SetRole) -> None:
        state, known, note = self._state, action.known, action.note
        self._reporter.tally.had_work = True
        if known and not action.starts_afresh:
            copies = state.find("folder = ?", known.id)
            state.save(copy._replace(role=action.role) for copy in copies)
            state.save_folder(action.name, known._replace(role=action.role))
        else:
            if known and (withdrawn := self._forget_folder(action.name, known)):
                note += f" Messages unlearned: {withdrawn:,}."
                self._reporter.tally.withdrawn += withdrawn
            state.save_folder(action.name, KnownFolder(0, action.role))
        if note:
            self._reporter.tell(note)

    def _forget_folder(self, name: str, folder: KnownFolder) -> int:
        """Forget a folder and what was learned from it. Return how many examples that removes."""
        state = self._state
        copies = state.find("folder = ?", folder.id)
        state.remove(copies)
        state.drop_folder(folder.id)
        self._history.drop_folder(folder.id)
        if folder.role not in (*KEPT, *JUNKED):
            return 0
        messages = set()
        for copy in copies:
            others = [
                other for other in state.other_copies(copy) if other.handled.feedback in LABELS
            ]
            was_rescued = any(other.handled.feedback == Feedback.RESCUED for other in others)
            if copy.identity and not was_rescued:
                messages.add(copy.identity)
                # Its copies in other folders are learned again.
                state.save(
                    other._replace(handled=Handled(waiting_since=other.placed)) for other in others
                )
        return state.journal.withdraw(SORT, salted=messages, source=source_of(self._address, name))
