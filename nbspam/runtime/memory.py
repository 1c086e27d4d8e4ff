"""Make glibc's malloc return freed memory in long-running commands and in training.

With other C libraries these functions have no effect on malloc.
"""

import ctypes
import gc

# From malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def keep_flat() -> None:
    """Keep a server's memory from growing as it reloads its model. Call before any thread starts.

    By default malloc gives each thread its own arena, which reserves 64 MB of address space and
    keeps freed memory. Also, once a large block has been freed, malloc puts later large blocks on
    the heap, where small long-lived blocks prevent their return. Each reload frees several.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
        # This is more than the HTML reader allocates for a message, and less than a model's arrays.
        mallopt(_M_MMAP_THRESHOLD, 512 << 10)
        mallopt(_M_TRIM_THRESHOLD, 4 << 20)


def give_back() -> None:
    """Return freed memory to the system. After a refit, that halves what `sort --watch` uses."""
    gc.collect()
    trim()


def trim() -> None:
    """Return malloc's free pages to the system, so that one step's peak adds less to the next's."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
