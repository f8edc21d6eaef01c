"""SR-IOV virtual functions: finding an idle one, trying a rate on it, and restoring it."""

import errno
import logging
from collections.abc import Iterable
from pathlib import Path

from neutop.node.clients.netlink import iproute

log = logging.getLogger(__name__)
DEVICES = Path("/sys/class/net")
TRIAL_RATE = 1
"""In Mb/s. It is a minimum, so it does not slow a VM that takes the function during the test."""
_IFF_UP = 1


def rates(device: str) -> dict[int, tuple[int, int]]:
    with iproute.request(f"read the virtual functions of {device}") as kernel:
        return kernel.vf_rates(device)


def set_minimum(device: str, number: int, minimum: int) -> None:
    with iproute.request(f"set a minimum rate on {device}") as kernel:
        kernel.set_vf_rates(device, number, minimum, rates(device)[number][1])


def idle(device: str, numbers: Iterable[int]) -> int | None:
    """One whose own device is on the host, down, and has no upper device such as a macvtap.

    A function that a VM or a container uses has no device here.
    """
    for number in sorted(numbers, reverse=True):
        for own in (DEVICES / device / f"device/virtfn{number}/net").glob("*"):
            up = int((own / "flags").read_text(), 16) & _IFF_UP
            if not up and not any(own.glob("upper_*")):
                return number
    return None


def accepts_minimum(device: str, number: int, notes: Path) -> bool:
    note = notes / f"vf:{number}:{device}"
    note.touch()
    try:
        set_minimum(device, number, TRIAL_RATE)
        return rates(device)[number][0] == TRIAL_RATE
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):
            raise
        log.debug("%s", error)
        return False
    finally:
        restore_rates(notes)


def restore_rates(notes: Path) -> None:
    for note in notes.glob("vf:*"):
        _, number, device = note.name.split(":", 2)
        present = (DEVICES / device).exists()
        if present and rates(device).get(int(number), (0, 0))[0] == TRIAL_RATE:
            set_minimum(device, int(number), 0)
        note.unlink(missing_ok=True)
