"""SR-IOV network cards."""

from neutop.commands.checks import sriov
from neutop.commands.checks.check import Fail, Skip, check
from neutop.commands.checks.host import Host, mappings

_OPTION = "sriov_nic", "physical_device_mappings"


@check(
    why="Minimum bandwidth rules on SR-IOV ports are enforced by it.",
    fix="Upgrade the card's driver and firmware, or keep minimum bandwidth rules off its ports.",
    when=lambda config: bool(config.items(*_OPTION)),
    probes=True,
    upstream=True,
)
def check_min_tx_rate_support(host: Host) -> str:
    """Each mapped SR-IOV card can guarantee a virtual function a minimum rate."""
    devices = sorted({name for _, name in mappings(host.config.items(*_OPTION), _OPTION[1])})
    if not devices:
        raise Skip("[sriov_nic] physical_device_mappings names no card")
    faults, busy = [], []
    for device in devices:
        if not (sriov.DEVICES / device).exists():
            raise Fail(f"there is no device {device}", "Mend physical_device_mappings.")
        if not (rates := sriov.rates(device)):
            raise Fail(f"{device} has no virtual functions", "Set its sriov_numvfs.")
        if any(floor for floor, _ in rates.values()):
            continue  # It is doing so now.
        number = sriov.idle(device, rates)
        if number is None:
            busy.append(device)
        elif not sriov.takes_a_floor(device, number, host.scratch.directory()):
            faults.append(device)
    if faults:
        raise Fail(f"min_tx_rate was refused by {', '.join(faults)}")
    if busy:
        raise Skip(f"no virtual function of {', '.join(busy)} is certainly idle")
    return f"min_tx_rate works on {', '.join(devices)}"
