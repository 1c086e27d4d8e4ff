"""Give each action to the code that carries it out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import assert_never

from nbspam.sorting.apply.digest import DigestWriter
from nbspam.sorting.apply.learning import Learner
from nbspam.sorting.apply.moving import Mover
from nbspam.sorting.outcome import Reporter
from nbspam.sorting.plan import actions
from nbspam.sorting.plan.actions import Action
from nbspam.sorting.state import State


class Applier:
    """Carries out lists of actions."""

    def __init__(
        self,
        state: State,
        reporter: Reporter,
        learner: Learner,
        mover: Mover,
        digests: DigestWriter,
    ) -> None:
        self._state = state
        self._reporter = reporter
        self._learner = learner
        self._mover = mover
        self._digests = digests

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Join several lists in one transaction. None of them may change the mailbox."""
        with self._reporter.holding(), self._state.transaction():
            yield

    def apply(self, plan: Sequence[Action]) -> None:
        """Record a list of actions in the journal, and then make its changes to the mailbox."""
        if not plan:  # A run with nothing to do writes nothing.
            return
        with self.transaction():
            for action in plan:
                self._record(action)
            self._learner.reconsider_senders([a for a in plan if isinstance(a, actions.RecordAct)])
        self._mover.make([action for action in plan if isinstance(action, actions.Move)])
        for action in plan:
            if isinstance(action, actions.FinishMove):
                self._mover.finish(action)
            elif isinstance(action, actions.AddDigest):
                self._digests.add(action)

    def _record(self, action: Action) -> None:
        learner, mover = self._learner, self._mover
        match action:
            case actions.RecordAct():
                learner.record_act(action)
            case actions.Learn():
                learner.learn(action)
            case actions.Unlearn():
                learner.unlearn(action)
            case actions.NoteRescue():
                learner.note_rescue(action)
            case actions.MarkHandled():
                learner.mark_handled(action)
            case actions.SetRole():
                learner.set_role(action)
            case actions.RecordJudgement():
                mover.record_judgement(action)
            case actions.AddToReview():
                mover.add_to_review(action)
            case actions.UpdateReview():
                mover.update_review(action)
            case actions.Move():
                mover.record_move(action)
            case actions.ReportMove():
                mover.report(action.original, action.record)
            case actions.MarkUndoable():
                mover.mark_undoable(action)
            case actions.ForgetOriginal():
                self._state.remove([action.original])
            case actions.KeepOriginal():
                mover.keep_original(action)
            case actions.CancelMove():
                mover.cancel(action)
            case actions.MarkListed():
                self._digests.mark_listed(action)
            case actions.FinishMove() | actions.AddDigest():
                pass  # These are recorded only once the mailbox has changed.
            case _:
                assert_never(action)
