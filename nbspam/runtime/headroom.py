"""Refuse to import numpy or scipy if a memory limit, such as Dovecot's, leaves no room for them.

Each includes a copy of OpenBLAS, which raises no error when it cannot allocate its buffer. It
either retries for ever and ignores SIGTERM, or exits with 1, which a script takes for a verdict.
"""

import sys

# The imports were measured to take up to 84 and 210 MB of address space. The rest is for training.
_MEGABYTES_NEEDED = {"numpy": 96, "scipy": 256}


def check_before_imports() -> None:
    """Make later imports of numpy and scipy raise an OSError (ENOMEM) if there is no room."""
    sys.meta_path.insert(0, _MemoryCheck())


class _MemoryCheck:
    """An import hook that tries to reserve memory. It finds no module, so the import goes on."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if megabytes := _MEGABYTES_NEEDED.get(name):
            import mmap  # Imported here to speed up a cold start.

            mmap.mmap(-1, megabytes << 20, mmap.MAP_PRIVATE).close()
