"""A program in a real terminal."""

import itertools
import shlex
import subprocess
from contextlib import contextmanager

from tests.system import sh, wait_for

_NUMBERS = itertools.count()


class Terminal:
    def __init__(self, socket):
        self.tmux = f"tmux -u -S {socket}"

    def text(self, *options):
        return sh(f"{self.tmux} capture-pane -p", *options)

    def press(self, *keys):
        sh(f"{self.tmux} send-keys", *keys)

    def sees(self, *texts):
        try:
            wait_for(lambda: all(text in self.text() for text in texts), 60)
        except TimeoutError:
            raise AssertionError(f"{texts} never showed:\n{self.text()}") from None

    def close(self):
        subprocess.run([*self.tmux.split(), "kill-server"], capture_output=True)


@contextmanager
def terminal(directory, *command, size=(80, 24)):
    # A socket of its own, since the last terminal's server may still be on its way out.
    it = Terminal(f"{directory}/t{next(_NUMBERS)}")
    # Ctrl-C is for the program. The shell outlives it, to print the exit status.
    line = f"trap : INT; LANG=C.UTF-8 {shlex.join(map(str, command))}; echo exit $?; exec sleep 600"
    # Given one word, tmux would run it with $SHELL, which differs between machines.
    sh(f"{it.tmux} -f /dev/null new -d -x {size[0]} -y {size[1]} -c {directory} /bin/sh -c", line)
    try:
        yield it
    finally:
        it.close()
