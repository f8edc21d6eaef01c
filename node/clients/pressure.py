"""The kernel's pressure stall information."""

import re

from neutop.node.clients.processes.process import read
from neutop.node.model.host import RESOURCES, Pressure

_SOME = re.compile(r"some avg10=([\d.]+) avg60=([\d.]+) avg300=([\d.]+)")


def pressures() -> list[Pressure]:
    """None on a kernel that has it off, as RHEL's has without ``psi=1``."""
    matches = ((name, _SOME.match(read(f"/proc/pressure/{name}"))) for name in RESOURCES)
    return [
        Pressure(name, *(round(float(each) / 100, 2) for each in found.groups()))
        for name, found in matches
        if found
    ]
