"""Helpers for the tests of `nbspam serve`."""

import subprocess

from tests.hooks.programs import require


def spamc(message, *options):
    """What the real client prints, and its exit code. It gives up after ten seconds."""
    command = [require("spamc"), "-x", "-t", "10", "-U", "socket", *options]
    done = subprocess.run(command, input=message, capture_output=True, timeout=60)
    return done.stdout.decode().strip(), done.returncode


def remove(model):
    model.unlink()
    model.with_suffix(".journal").unlink()
