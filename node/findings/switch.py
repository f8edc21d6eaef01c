"""Faults in the wiring of bridges and trunks."""

from collections.abc import Iterator

from neutop.node import indexes, units
from neutop.node.engine import Engine
from neutop.node.findings.rule import Symptom, rule
from neutop.node.model.switch import Bridge, Switch
from neutop.node.views import rpc
from neutop.node.views.trunks import TRUNKS


@rule("vswitchd-behind", "critical", needs="ovsdb", grace=4)
def vswitchd_behind(engine: Engine) -> Iterator[Symptom]:
    switch = engine.node.get(Switch, None)
    if switch and switch.behind:
        yield Symptom(
            "ovs-vswitchd",
            "is not applying changes, so link states and rates are stale",
            "Check that ovs-vswitchd runs, and read its log.",
            ("Open_vSwitch.cur_cfg is behind next_cfg",),
        )


# A port can precede its tap device by a moment.
@rule("port-failed", "critical", needs="ovsdb", grace=4)
def port_failed(engine: Engine) -> Iterator[Symptom]:
    for bridge in engine.node.all(Bridge):
        if ports := list(engine.node.find(indexes.FAILED_PORTS_BY_BRIDGE, bridge)):
            yield Symptom(
                f"bridge {bridge}",
                f"OVS cannot open {ports[0].name if len(ports) == 1 else f'{len(ports)} ports'}",
                "Plug the device again. Delete the port only if its VM is gone.",
                tuple(f"{port.name}: {port.error or 'ofport -1'}" for port in ports[:10]),
                "ports",
                f"bridge={bridge} !error=",
            )


@rule("trunk-half-wired", "critical", needs="ovsdb", grace=4)
def trunk_half_wired(engine: Engine) -> Iterator[Symptom]:
    for trunk in engine.table(TRUNKS).rows.values():
        if trunk.problem is None:
            continue
        summary = trunk.problem
        cure = "Restart neutron-openvswitch-agent, with a longer rpc_response_timeout if need be."
        for call in rpc.pending_calls(engine.node):
            if call.subject and call.subject == trunk.trunk_id:
                summary += f"; call pending {call.seconds:.0f} s of {call.timeout:g} s"
                cure = "Wait: the server is still at work on it."
                break
        evidence = f"{units.count(trunk.wired)} wired", f"API status: {trunk.status or 'unknown'}"
        yield Symptom(f"trunk {trunk.name}", summary, cure, evidence, "trunks", trunk.bridge)
