"""Make glibc's malloc give memory back, in a program that stays on. Elsewhere it does nothing."""

import ctypes
import gc

# From malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def keep_flat() -> None:
    """Keep a server's memory from growing as it reloads its model. Call before any thread starts.

    Left alone, malloc gives each thread an arena of its own, which reserves 64 MB of address space
    and keeps what is freed in it. And once a large block has been freed, it takes the next from
    the heap, where small ones that outlive it keep the hole from being returned. Each reload frees
    several such blocks.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
        # Above what the HTML parser takes for each message, and below a model's arrays.
        mallopt(_M_MMAP_THRESHOLD, 512 << 10)
        mallopt(_M_TRIM_THRESHOLD, 4 << 20)


def give_back() -> None:
    """Return what has been freed, which after a refit is half of a watcher's memory."""
    gc.collect()
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
