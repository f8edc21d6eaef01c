"""Running programs and waiting on conditions, for tests, benchmarks and the demo."""

import json
import subprocess
import sys
import time
from pathlib import Path

NEUTOP = str(Path(sys.executable).with_name("neutop"))
# An ordinary user, who may read all files, only because the interpreter may be under /root.
NOBODY = [
    *("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
]


def sh(command, *arguments, stdin=None):
    """``command`` is split at spaces unless it is a Path. Arguments are passed as they are."""
    words = [command] if isinstance(command, Path) else command.split()
    done = subprocess.run(
        [*words, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, f"{command} {arguments}: {done.stderr}"
    return done.stdout


def wait_for(condition, timeout=30, every=0.05):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"not true after {timeout} s: {condition}")
        time.sleep(every)
    return value


def neutop(*arguments, expect=0, prefix=(), stdin="", **options):
    """The installed command, as a script would run it."""
    command = [*prefix, NEUTOP, *map(str, arguments)]
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=280, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    allowed = expect if isinstance(expect, tuple) else (expect,)
    assert done.returncode in allowed, (
        f"{arguments}: exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    )
    return done


def show(view, *arguments, **options):
    return json.loads(neutop("show", view, "--json", *arguments, **options).stdout)["rows"]


def neighbours(namespace, state="permanent"):
    """The neighbour entries that ``ip`` reports: {(device, ip): mac}."""
    listed = json.loads(sh(f"ip -n {namespace} -j neigh show nud {state}"))
    return {(entry["dev"], entry["dst"]): entry.get("lladdr") for entry in listed}
