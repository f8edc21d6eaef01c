"""SR-IOV virtual functions: finding an idle one, trying a rate on it, and putting it back."""

import contextlib
import errno
import socket
from collections.abc import Iterable
from pathlib import Path

DEVICES = Path("/sys/class/net")
TRIAL_RATE = 1
"""In Mb/s. It is a floor and not a cap, so it would harm no VM that took the function meanwhile."""
_IFF_UP, _RTEXT_FILTER_VF = 1, 1


def rates(device: str) -> dict[int, tuple[int, int]]:
    """The minimum and maximum transmit rate of each function."""
    from pyroute2 import IPRoute

    with IPRoute() as route:
        index = socket.if_nametoindex(device)
        (link,) = route.link("get", index=index, ext_mask=_RTEXT_FILTER_VF)
    listed = link.get_attr("IFLA_VFINFO_LIST")
    infos = listed.get_attrs("IFLA_VF_INFO") if listed else ()
    found = filter(None, (info.get_attr("IFLA_VF_RATE") for info in infos))
    return {each["vf"]: (each["min_tx_rate"], each["max_tx_rate"]) for each in found}


def set_floor(device: str, number: int, floor: int) -> None:
    from pyroute2 import IPRoute, NetlinkError

    rate = {"min_tx_rate": floor, "max_tx_rate": rates(device)[number][1]}
    with IPRoute() as route:
        try:
            route.link("set", index=socket.if_nametoindex(device), vf={"vf": number, "rate": rate})
        except NetlinkError as error:
            raise OSError(error.code, f"{device}: {error.args[-1]}") from None


def idle(device: str, numbers: Iterable[int]) -> int | None:
    """One whose own device is on the host, down, and under nothing such as a macvtap.

    A function that a VM or a container holds has no device here.
    """
    for number in sorted(numbers, reverse=True):
        for own in (DEVICES / device / f"device/virtfn{number}/net").glob("*"):
            up = int((own / "flags").read_text(), 16) & _IFF_UP
            if not up and not any(own.glob("upper_*")):
                return number
    return None


def takes_a_floor(device: str, number: int, notes: Path) -> bool:
    note = notes / f"vf:{number}:{device}"
    note.touch()
    try:
        set_floor(device, number, TRIAL_RATE)
        return rates(device)[number][0] == TRIAL_RATE
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):
            raise
        return False
    finally:
        restore_noted(notes)


def restore_noted(notes: Path) -> None:
    for note in notes.glob("vf:*"):
        _, number, device = note.name.split(":", 2)
        present = (DEVICES / device).exists()
        if present and rates(device).get(int(number), (0, 0))[0] == TRIAL_RATE:
            set_floor(device, int(number), 0)
        with contextlib.suppress(FileNotFoundError):
            note.unlink()
