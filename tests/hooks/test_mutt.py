"""The mutt macros, typed by mutt's own `push` on a pseudo-terminal."""

import pty
import select

import pytest

from tests.hooks.mail import delivered, taught
from tests.hooks.programs import require, running, wait_until
from tests.hooks.recipes import PROGRAM, snippet, write
from tests.support import HAM, NBSPAM, SPAM

# The recipe has to undo the first two.
SETTINGS = "set pipe_split=no pipe_decode=yes wait_key=no sleep_time=0 sort=date\n"


def on_a_terminal(command, environment):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    with (
        open(ours, "rb", 0) as screen,
        open(theirs, "rb", 0),
        running(command, env=environment, start_new_session=True, **streams) as process,
    ):

        def has_quit():
            while select.select([screen], [], [], 0)[0]:
                print(screen.read(4096))  # shown if the test fails
            return process.poll() is not None

        wait_until(has_quit, process)
    return process.returncode


@pytest.fixture
def press(home):
    """Open a folder where HAM is older than SPAM, press keys, and leave."""
    mutt = require("mutt")
    (home / "Maildir" / "cur" / "1:2,S").write_bytes(HAM)
    (home / "Maildir" / "cur" / "2:2,S").write_bytes(SPAM)
    recipe = write(home / ".muttrc", SETTINGS + snippet("~/.muttrc", {PROGRAM: NBSPAM}))

    def run(keys):
        command = [mutt, "-n", "-F", recipe, "-R", "-f", home / "Maildir"]
        command += ["-e", f"set folder={home} tmpdir={home}"]
        command += ["-e", f"push '<first-entry>{keys}<quit>'"]
        environment = {"HOME": home, "MAIL": home / "Maildir", "TERM": "vt100"}
        assert on_a_terminal(command, environment) == 0
        assert delivered(home / "Maildir") == [("INBOX", HAM), ("INBOX", SPAM)]

    return run


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        pytest.param(",h", ["ham", None], id="ham"),
        pytest.param("<last-entry>,s", [None, "spam"], id="spam"),
        pytest.param("<display-message>,s<exit>", ["spam", None], id="pager"),
        pytest.param("<tag-pattern>~A<enter>;,s", ["spam", "spam"], id="tagged"),
    ],
)
def test_the_macros_teach_each_message_as_it_is_stored(press, home_model, keys, labels):
    press(keys)
    assert [taught(home_model, message) for message in (HAM, SPAM)] == labels
