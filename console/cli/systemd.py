"""The systemd units that come with neutop."""

import os
import shutil
import sys
from importlib.resources import files


def print_unit(name: str) -> int:
    """With the path by which this neutop was started."""
    started = os.environ.get("NEUTOP_BUNDLE") or shutil.which(sys.argv[0]) or sys.argv[0]
    unit = files("neutop.console").joinpath(f"{name}.service").read_text()
    print(unit.replace("/usr/local/bin/neutop", os.path.abspath(started)), end="")
    return 0
