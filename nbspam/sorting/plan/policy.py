"""The facts that are the same for every message in one step of a run."""

from typing import NamedTuple

from nbspam.mailboxes.roles import Role
from nbspam.sorting.outcome import Settings


class Policy(NamedTuple):
    """The user's settings, the time, and the condition of the model and the mailbox."""

    settings: Settings
    now: float
    this_run: float
    recent_since: float  # Mail that arrived earlier is too old to be judged.
    has_suspects_folder: bool = True
    is_whole: bool = True  # False if mail that seems to have gone may only be out of sight.
    can_score: bool = True  # False until the model has enough mail of both labels.
    worst_place: Role = Role.JUNK  # The furthest from the inbox that a score may send mail.
    # True while more is about to be learned, which a doubtful decision should wait for.
    is_first_pass: bool = False
