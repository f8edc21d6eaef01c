"""The difference between a DVR router's neighbours and Neutron's ports."""

from collections.abc import Iterable, Mapping

from neutop.commands.arp.edits import NO_ENTRY, Difference, Edit, with_extras
from neutop.node.backends.ml2_ovs import dvr
from neutop.node.clients.netlink.neighbours import EntryKey, EntryValue
from neutop.node.model.cloud import NeutronPort, Router
from neutop.node.model.kernel import PERMANENT, Neighbour


def against_neutron(
    current: Mapping[EntryKey, EntryValue],
    router: Router,
    ports: Iterable[NeutronPort],
    prune: bool,
) -> Difference:
    networks = [interface.network_id for interface in router.interfaces]
    ports_by_ip: dict[str, dict[str, list[NeutronPort]]] = {each: {} for each in networks}
    for port in ports:
        for ip in port.addresses if port.network_id in ports_by_ip else ():
            ports_by_ip[port.network_id].setdefault(ip, []).append(port)
    edits, extras, notes, right = [], [], [], 0
    for interface in router.interfaces:
        device, by_ip = interface.device, ports_by_ip[interface.network_id]
        ips = {*by_ip, *(ip for on, ip in current if on == device)}
        for ip in sorted(ips, key=lambda ip: (len(ip), ip)):
            old = current.get((device, ip), NO_ENTRY)
            claim = dvr.claim(router.id, interface, ip, by_ip.get(ip, ()))
            verdict, _ = dvr.judge(claim, Neighbour("", device, ip, *old) if old[1] else None)
            if verdict == "ok":
                right += 1
            elif verdict == "extra":
                extras.append(Edit(device, ip, *NO_ENTRY, *old))
            elif verdict and claim.mac:
                edits.append(Edit(device, ip, claim.mac, PERMANENT, *old))
            elif verdict:
                macs = ", ".join(sorted(claim.macs))
                notes.append(f"{ip} skipped: it is a virtual IP that may be at any of {macs}")
    return with_extras(edits, extras, right, notes, prune)
