"""Holds ``neutop trace`` to what a real packet does."""

import random
from contextlib import suppress

from tests.packets import faults_ovn, faults_ovs, paths  # noqa: F401 (they add to FAULTS)
from tests.packets.faults import FAULTS
from tests.packets.site import until


def settled(path, *results, seconds=20):
    """The trace, once it has one of these results. Agents take a moment to apply a change."""
    with suppress(TimeoutError):
        return until(lambda: (found := path.trace())["result"] in results and found, seconds)
    return path.trace()


def assert_works(path):
    until(path.works, 150)
    found = settled(path, "delivered", "leaves")
    assert found["result"] in ("delivered", "leaves"), found["verdict"]
    return found


def assert_fault_is_named(site, name):
    fault = FAULTS[name]
    path = fault.path(site)
    assert_works(path)
    with fault.present(site):
        until(lambda: not path.works())
        found = settled(path, "dropped")
        until(lambda: not path.works(), 10)
        assert (found["result"], found["cause"]) == ("dropped", fault.cause), found["verdict"]
        assert fault.names(site) in found["verdict"]
        assert found["cure"]
        print(f"\n{found['verdict']}\n    {found['cure']}")
    assert_works(path)


def _random_rule(chance, site, guests):
    six = chance.random() < 0.35
    rule = {
        "direction": chance.choice(["ingress", "egress"]),
        "ethertype": "IPv6" if six else "IPv4",
    }
    if protocol := chance.choice([None, "ipv6-icmp" if six else "icmp", "tcp", "tcp", "udp"]):
        rule["protocol"] = protocol
    if protocol in ("tcp", "udp") and chance.random() < 0.8:
        low = chance.randint(5000, 5004)
        rule.update(port_range_min=low, port_range_max=low + chance.randint(0, 4))
    other, kind = chance.choice(guests), chance.random()
    if kind < 0.25:
        rule["remote_group_id"] = site.groups[other.id].id
    elif kind < 0.5:
        address = f"{other.ip6}/128" if six else f"{other.ip}/32"
        network = (
            f"{other.ip6.rpartition('::')[0]}::/64"
            if six
            else f"{other.ip.rpartition('.')[0]}.0/24"
        )
        rule["remote_ip_prefix"] = chance.choice([address, network])
    return rule


def _replace_rules(site, guests, chance, marker):
    """Each group's last rule allows the marker's port. When that works, the others are applied."""
    for guest in guests:
        for rule in list(site.api.security_group_rules(security_group_id=site.groups[guest.id].id)):
            site.api.delete_security_group_rule(rule)
        rules = [_random_rule(chance, site, guests) for _ in range(10)]
        site.add_rules(
            guest.port, list({str(sorted(each.items())): each for each in rules}.values())
        )
    for guest in guests:
        ports = {"protocol": "udp", "port_range_min": marker, "port_range_max": marker}
        site.add_rules(guest.port, [{"direction": way, **ports} for way in ("ingress", "egress")])


def assert_random_groups_agree(site, guests, seed, count):
    """Returns how many probes were delivered."""
    chance = random.Random(seed)
    _replace_rules(site, guests, chance, 6000 + seed)
    for sender, receiver in zip(guests, [*guests[1:], guests[0]], strict=True):
        until(paths.connect(sender, receiver, receiver.ip, 6000 + seed, "udp").works)
    _wait_for_stable_flows(site.node)
    delivered = 0
    for _ in range(count):
        sender, receiver = chance.sample(guests, 2)
        ip = receiver.ip6 if chance.random() < 0.35 else receiver.ip
        protocol, port = chance.choice(["icmp", "tcp", "tcp", "udp"]), chance.randint(5000, 5008)
        path = paths.ping(sender, ip)
        if protocol != "icmp":
            path = paths.connect(sender, receiver, ip, port, protocol)
        found, real = path.trace(), path.works() or path.works()
        wanted = ("delivered", None) if real else ("dropped", "security-group")
        assert (found["result"], found["cause"]) == wanted, (seed, path.arguments, found["verdict"])
        delivered += real
    return delivered


def _wait_for_stable_flows(node):
    seen = []

    def is_stable():
        seen.append(sorted(node.sh("ovs-ofctl --no-stats dump-flows br-int").splitlines()))
        return seen[-8:] == [seen[-1]] * 8

    until(is_stable)
