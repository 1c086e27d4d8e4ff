"""Load numpy and scipy only where a limit on memory, such as Dovecot's, leaves room for them.

Each has a copy of OpenBLAS, which raises no error when it cannot get a buffer. It either tries
for ever, deaf to SIGTERM, or exits with 1, which a script would take for a verdict.
"""

import sys

# Address space. They were measured to take up to 84 and 210, and a fit needs some of its own.
_MEGABYTES_NEEDED = {"numpy": 96, "scipy": 256}


def check_before_imports() -> None:
    """From now on, importing either library without room for it raises "out of memory"."""
    sys.meta_path.insert(0, _Check())


class _Check:
    """Python asks this first for each new module. It finds none, so the import goes on as usual."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if megabytes := _MEGABYTES_NEEDED.get(name):
            import mmap

            mmap.mmap(-1, megabytes << 20, mmap.MAP_PRIVATE).close()
