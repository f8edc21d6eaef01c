"""What the user asks for, from the command line or a form, checked without the cloud."""

import ipaddress
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from neutop.commands.input.faults import Faults

VLANS = range(1, 4095)
Cidr = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True, slots=True)
class Row:
    """One subport that is wanted: an existing port, or a network to make one on, or neither."""

    where: str = ""
    """The file and line, as the start of a fault."""
    port: str = ""
    network: str = ""
    name: str = ""
    vlan: int | None = None
    mac: str = ""


@dataclass(frozen=True, slots=True)
class Pace:
    batch_size: int | None = None
    """None is ``auto``."""
    rpc_timeout: float | None = None


@dataclass(frozen=True)
class Addition:
    trunk: str
    file: str = ""
    network: str = ""
    dhcp: bool = True
    inherit_mac: bool = False
    after_boot: bool = False
    count: int = 0
    cidr: Cidr | None = None
    prefix_length: int = 0
    vlans: Sequence[int] = VLANS
    pace: Pace = Pace()


def parse_vlan(text: str) -> int:
    """Spreadsheets write 1,200 and 100.0 and 3.00E+02. 1.000 is ambiguous, so it is refused."""
    text = unicodedata.normalize("NFKC", text)
    if re.fullmatch(r"[1-9]\.[0-9]{1,6}[eE]\+0?[0-3]", text):
        text = f"{float(text):g}"
    plain = re.sub(r"^(\d)[, '’](\d{3})\b", r"\1\2", text.removeprefix("'"))
    found = re.fullmatch(r"\+?(-?[0-9]{1,9})(?:[.,]00?)?", plain)
    if not found:
        raise ValueError(f"{text[:40]!r} is not a VLAN; write an integer from 1 to 4094")
    if int(found[1]) not in VLANS:
        raise ValueError(f"VLAN {int(found[1])} is out of range; use 1 to 4094")
    return int(found[1])


def parse_vlans(text: str) -> tuple[int, ...]:
    """``100-199,300``, in the order given."""
    chosen: dict[int, None] = {}
    for part in re.split(r"[,\s]+", re.sub(r"\s*[-–:]\s*", "-", text.strip(", "))):
        first, dash, last = part.partition("-")
        if not first or (dash and not last):
            raise ValueError(f"{part[:40]!r} is not a range; write it like 100-199,300")
        low, high = parse_vlan(first), parse_vlan(last or first)
        if low > high:
            raise ValueError(f"{part} is in the wrong order; write {high}-{low}")
        chosen.update(dict.fromkeys(range(low, high + 1)))
    return tuple(chosen)


def _integer(text: str, most: int) -> int:
    if not (re.fullmatch(r"[0-9]{1,9}", text) and 1 <= int(text) <= most):
        raise ValueError(f"{text[:40]!r} is not an integer from 1 to {most}")
    return int(text)


def parse_pace(batch_size: str, rpc_timeout: str, faults: Faults) -> Pace:
    size = timeout = None
    if batch_size.lower() not in ("", "auto"):
        with faults.catching("--batch-size takes auto or a number"):
            size = _integer(batch_size, len(VLANS))
    if rpc_timeout:
        with faults.catching("--rpc-timeout takes seconds"):
            timeout = float(_integer(rpc_timeout.removesuffix("s").strip(), 86_400))
    return Pace(size, timeout)


def _parse_cidr(cidr: str, prefix_length: str) -> tuple[Cidr, int]:
    try:
        block = ipaddress.ip_network(cidr)
    except ValueError:
        raise ValueError(f"{cidr[:60]!r} is not a network; write it like 10.8.0.0/16") from None
    # A subnet needs room for a gateway, a DHCP server and the subport.
    usual, longest = (28, 29) if block.version == 4 else (64, 125)
    length = _integer(prefix_length.removeprefix("/"), longest) if prefix_length else usual
    if length < block.prefixlen:
        raise ValueError(f"{block} is smaller than one /{length}; give a larger block")
    return block, length


def addition(
    trunk: str,
    *,
    file: str = "",
    count: str = "",
    network: str = "",
    cidr: str = "",
    prefix_length: str = "",
    vlan_ranges: str = "",
    batch_size: str = "",
    rpc_timeout: str = "",
    dhcp: bool = True,
    inherit_mac: bool = False,
    after_boot: bool = False,
) -> Addition:
    faults = Faults()
    request = Addition(trunk, file, network, dhcp, inherit_mac, after_boot)
    if sum(map(bool, (file, network, cidr))) != 1 or bool(file) == bool(count):
        faults.add("give one of: a file; a count and a network; a count and a CIDR")
    if (prefix_length or not dhcp) and not cidr:
        faults.add("--prefix-length and --no-dhcp are for new subnets; give --cidr too")
    if count:
        with faults.catching("--count"):
            request = replace(request, count=_integer(count, len(VLANS)))
    if cidr:
        with faults.catching("--cidr"):
            block, length = _parse_cidr(cidr, prefix_length)
            request = replace(request, cidr=block, prefix_length=length)
    if vlan_ranges:
        with faults.catching("--vlans"):
            request = replace(request, vlans=parse_vlans(vlan_ranges))
    pace = parse_pace(batch_size, rpc_timeout, faults)
    faults.check()
    return replace(request, pace=pace)
