"""What to do when a folder is new, or has changed its role."""

from collections.abc import Mapping

from nbspam.mailboxes.roles import Role, Roles
from nbspam.sorting.copies import JUNKED, KnownFolder
from nbspam.sorting.plan.actions import Action, SetRole

_USES = {
    Role.INBOX: "is the inbox",
    Role.JUNK: "is where spam goes",
    Role.SUSPECTS: "is where doubtful mail goes",
    Role.SPAM: "is learned as spam",
    Role.FILED: "is learned as ham",
    Role.ALL: "is learned as ham, where it has been read",
    Role.SENT: "tells whom you have written to",
}


def plan_roles(roles: Roles, known: Mapping[str, KnownFolder]) -> list[Action]:
    """Plan to record each role that differs from the `known` folder's."""
    actions: list[Action] = []
    for folder, role in roles.items():
        before = known.get(folder.name)
        if not before:
            # The first run shows all the roles together, so it needs no notes.
            note = f"New folder: {folder.name} {_use(role)}." if known else ""
            actions.append(SetRole(folder.name, role, None, starts_afresh=True, note=note))
        elif before.role != role:
            stays_spam = before.role in JUNKED and role in JUNKED
            is_news = not stays_spam and _use(role) != _use(before.role)
            note = f"{folder.name} {_use(role)} now." if is_news else ""
            actions.append(SetRole(folder.name, role, before, not stays_spam, note))
    return actions


def _use(role: Role) -> str:
    return _USES.get(role, "is left out")
