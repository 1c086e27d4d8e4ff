"""The command line. A command's module is imported only when it runs."""

# Import only built-in modules here, so that `main` can catch Ctrl-C from the very start.
import gc
import os
import sys

_INTERRUPTED = 130


def main() -> None:
    """Run the `nbspam` program, and exit."""
    try:
        code = _run(sys.argv[1:])
    except KeyboardInterrupt:
        code = _INTERRUPTED
    gc.freeze()  # This skips the garbage collection at exit, which would only waste time.
    sys.exit(code)


def _run(arguments: list[str]) -> int:
    # BLAS reserves memory for a thread on every core, and nothing here gains from them.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # nbspam makes few reference cycles, and the default threshold costs a tenth of a short run.
    gc.set_threshold(100_000)
    # `filter` must pass the message through even if an option was put before the command by
    # mistake. It also has its own path, without click, because it starts once for every message.
    if "filter" in arguments and (arguments[0] == "filter" or arguments[0].startswith("-")):
        from nbspam.cli import filtering

        if not filtering.only_wants_help(arguments):
            return filtering.deliver(arguments)
    from nbspam.cli.app import run
    from nbspam.runtime import headroom

    headroom.check_before_imports()
    return run(arguments)
