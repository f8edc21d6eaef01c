"""SR-IOV network cards."""

from neutop.commands.checks import sriov
from neutop.commands.checks.builtin import upstream_probe
from neutop.commands.checks.check import Fail, Skip
from neutop.commands.checks.host import CheckedHost, mappings
from neutop.commands.checks.scratch import FILES

_OPTION = "sriov_nic", "physical_device_mappings"


@upstream_probe(
    "a minimum rate of 1 Mb/s on one idle virtual function of each SR-IOV card",
    FILES,
    why="Minimum bandwidth rules on SR-IOV ports need it.",
    fix="Upgrade the card's driver and firmware, or use no minimum bandwidth rules on it.",
    when=lambda config: bool(config.items(*_OPTION)),
)
def check_min_tx_rate_support(host: CheckedHost) -> str:
    """Each mapped SR-IOV card can guarantee a virtual function a minimum rate."""
    devices = sorted({name for _, name in mappings(host.config.items(*_OPTION), _OPTION[1])})
    if not devices:
        raise Skip("[sriov_nic] physical_device_mappings names no card")
    faults, busy = [], []
    for device in devices:
        if not (sriov.DEVICES / device).exists():
            raise Fail(f"there is no device {device}", "Fix physical_device_mappings.")
        if not (rates := sriov.rates(device)):
            raise Fail(f"{device} has no virtual functions", "Set its sriov_numvfs.")
        if any(minimum for minimum, _ in rates.values()):
            continue  # A minimum rate is in use, so it works.
        number = sriov.idle(device, rates)
        if number is None:
            busy.append(device)
        elif not sriov.accepts_minimum(device, number, host.scratch.directory()):
            faults.append(device)
    if faults:
        raise Fail(f"min_tx_rate was refused by {', '.join(faults)}")
    if busy:
        raise Skip(f"no virtual function of {', '.join(busy)} is known to be idle")
    return f"min_tx_rate works on {', '.join(devices)}"
