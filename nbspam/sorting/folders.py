"""The folders of a mailbox during one run: their roles, and which of them can be used."""

from nbspam.mailboxes import BadFolderError, Folder
from nbspam.mailboxes.roles import Role, Roles
from nbspam.sorting.copies import SORTED, Copy
from nbspam.sorting.outcome import Reporter


class Folders:
    """Knows which folders have been listed, which have failed, and where moves go.

    `suspects` is the folder that --suspects names, if any. In a dry run it need not exist.
    """

    def __init__(self, roles: Roles, suspects: Folder | None, reporter: Reporter) -> None:
        self.roles = roles
        self.sorted = [folder for role in SORTED for folder in roles if roles[folder] == role]
        self.usable: dict[int, Folder] = {}  # Those that have been listed, by their ids.
        self.bad: set[Folder] = set()
        self.is_whole = True  # False if mail that seems to have gone may only be out of sight.
        self._suspects = suspects
        self._reporter = reporter

    def main(self, role: Role) -> Folder | None:
        """Return the folder that mail is moved to for a role, if there is one."""
        if role == Role.SUSPECTS:
            return None if self._suspects in self.bad else self._suspects
        return next((folder for folder in self.sorted if self.roles[folder] == role), None)

    def target_for(self, copy: Copy, role: Role) -> Folder | None:
        """Return the folder to move a copy to: the one that it came from, if that has the role."""
        for number in (copy.move.left, copy.move.home):
            if (folder := self.usable.get(number)) and self.roles[folder] == role:
                return folder
        return self.main(role)

    def name_of(self, copy: Copy) -> str:
        """Return the name of a copy's folder, or "" if that folder cannot be used."""
        folder = self.usable.get(copy.folder)
        return folder.name if folder else ""

    def pass_over(self, error: BadFolderError) -> None:
        """Do without a folder for this run. Raise the error if it is the inbox or Junk."""
        role = self.roles.get(error.folder)
        if role in (None, Role.INBOX, Role.JUNK):
            raise error
        if error.folder not in self.bad and role != Role.LEFT_OUT:
            self._reporter.tell(f"Passed over a folder: {error}.")
        self.bad.add(error.folder)
        self.usable = {
            number: folder for number, folder in self.usable.items() if folder != error.folder
        }
        self.is_whole = False
