"""What is set up once: the settings file, providers' hosts, a service, and records of runs."""

import os


def xdg_folder(variable: str, default: str) -> str:
    """One of the user's base folders. A relative one does not count, says the XDG standard."""
    folder = os.environ.get(variable, "")
    return folder if os.path.isabs(folder) else os.path.expanduser(default)
