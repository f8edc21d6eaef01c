"""The commands that the manual and the help show, and a way to run them as they are written."""

import re
import shlex
import signal
import subprocess
from pathlib import Path

from neutop.console.cli import main
from tests.system import NEUTOP, neutop
from tests.terminal import terminal

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OVN_PAGES = "ovn.md", "load-balancers.md", "probe.md"
_COMMAND = re.compile(r"^ *(?:\$ )?(?:sudo (?:-E )?)?neutop( .*?)??(?:  +.*| *>.*)?$", re.M)
_CHANGING = "subports", "arp", "lb"


def commands_in(text):
    """Each as its arguments, without a remark or a redirection after it."""
    return [tuple(shlex.split(found or "")) for found in _COMMAND.findall(text)]


def shown(*pages):
    """In order, and once each."""
    blocks = [b for page in pages for b in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)]
    cells = re.findall(r"\| `(neutop .*?)` \|", PAGES[0].read_text()) * (PAGES[0] in pages)
    return list(dict.fromkeys(commands_in("\n".join(blocks + cells))))


def examples(command):
    return main.command_parser(command).epilog.partition("examples:\n")[2].partition("\n\n")[0]


def run(arguments, directory):
    """It must do what it is there for. A change is planned, and what has no end is stopped."""
    first = arguments[0] if arguments and not arguments[0].startswith("-") else ""
    serves = first == "metrics" and not {"--once", "--rules"} & set(arguments)
    if first in ("", "replay", "demo") and not {"--save", "--path"} & set(arguments):
        with terminal(directory, NEUTOP, *arguments) as screen:
            screen.sees("q quit")
            screen.press("q")
            screen.sees("exit 0")
    elif serves or first == "record" or "--watch" in arguments:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen([NEUTOP, *arguments], cwd=directory, **pipes) as process:
            said = process.stdout.readline()
            process.terminate()
            said += process.stdout.read()
        assert process.returncode in (0, -signal.SIGTERM) and "bug" not in said, (arguments, said)
    else:
        flags = ["--dry-run"] * (first in _CHANGING) + ["--yes"]
        verdicts = (0, 1) if first in ("why", "check", "doctor") else (0,)
        done = neutop(*arguments, *flags, expect=verdicts, cwd=directory)
        assert "this is a bug" not in done.stderr, done.stderr
