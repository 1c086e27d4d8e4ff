"""The command line. A command's module is imported only when it runs."""

# Only modules that are built in or already loaded, so that `main` hears Ctrl-C from the start.
import gc
import os
import sys

_INTERRUPTED = 130


def main() -> None:
    """The `nbspam` program. It never returns."""
    try:
        code = _run(sys.argv[1:])
    except KeyboardInterrupt:
        code = _INTERRUPTED
    gc.freeze()  # spares a last search for cycles, through everything that is about to go
    sys.exit(code)


def _run(arguments: list[str]) -> int:
    # BLAS reserves memory for a thread on every core, and nothing here gains from them.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # Few cycles are made, and searching for them as often as usual costs a tenth of a short run.
    gc.set_threshold(100_000)
    # Mail is at stake also when an option is misplaced before the command.
    if "filter" in arguments and (arguments[0] == "filter" or arguments[0].startswith("-")):
        from nbspam.cli import filtering

        if not filtering.only_wants_help(arguments):
            return filtering.deliver(arguments)
    from nbspam.cli.app import run
    from nbspam.runtime import headroom

    headroom.check_before_imports()
    return run(arguments)
