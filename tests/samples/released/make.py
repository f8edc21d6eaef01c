"""Made the samples in this directory. It works only with the code of release c9ed215.

In a checkout of that commit: tests/sandbox.sh env PYTHONPATH=. python THIS_FILE
Never make the samples again with newer code. Their purpose is that they are old.
"""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from neutop.commands.checks import catalogue
from neutop.console.cli import main
from neutop.console.cli.demo import RECORDING
from neutop.console.tui.keys import default_keys
from neutop.node import views
from neutop.node.engine import Engine
from neutop.node.findings import RULES
from neutop.node.model import (
    Delete,
    agents,
    balancers,
    checks,
    cloud,
    copy,
    kernel,
    ovn,
    status,
    switch,
    timeline,
)
from neutop.node.recording import codec, layout, live
from neutop.node.recording.ring import RingFile
from neutop.node.recording.writer import Writer
from tests.recordings import facts_of, replayed
from tests.system import neighbours, neutop, sh

HERE = Path(__file__).parent
KILL_AT_THE_SECOND_WRITE = """
import os, sys
from neutop.commands.arp.table import NeighbourTable
from neutop.console.cli.main import main
write, calls = NeighbourTable.write, []
def write_then_die(table, batch):
    calls.append(write(table, batch))
    if len(calls) == 2:
        os.kill(os.getpid(), 9)
    return calls[-1]
NeighbourTable.write = write_then_die
main(sys.argv[1:])
"""


def save(name, data):
    """JSON with one line for each row."""

    def text(value, depth):
        if isinstance(value, dict) and depth < 3:
            pairs = (f"{json.dumps(key)}: {text(each, depth + 1)}" for key, each in value.items())
            return "{\n" + ",\n".join(pairs) + "\n}"
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n" + ",\n".join(json.dumps(row, separators=",:") for row in value) + "\n]"
        return json.dumps(value)

    (HERE / name).write_text(text(data, 0) + "\n")


def plain(value):
    if type(value) in codec.kinds().values():
        return {name: plain(getattr(value, name)) for name in codec.fields_of(type(value))}
    if isinstance(value, frozenset):
        return sorted(map(plain, value), key=repr)
    return list(map(plain, value)) if isinstance(value, tuple) else value


def ovs_facts():
    """A small part of the demo, which is a recording of a real node, and the kinds it has not."""
    with replayed(RECORDING, "end") as replay:
        found = {kind: list(each.values()) for kind, each in facts_of(replay.node).items()}
    now = found.pop(status.Clock)[0].now
    (trunk,) = found[cloud.Trunk]
    kept, dropped = trunk.subports[:2], [each.port_id[:11] for each in trunk.subports[2:]]
    found[cloud.Trunk] = [dataclasses.replace(trunk, subports=kept)]
    found[switch.Port] = [
        port._replace(subport_ids=frozenset(i for i in port.subport_ids if i[:11] not in dropped))
        for port in found[switch.Port]
    ]
    for kind, count in (agents.LogLine, 4), (agents.Loop, 3), (status.Sample, 2):
        found[kind] = found[kind][-count:]
    calls = found[agents.WireCall]
    found[agents.WireCall] = [call for call in calls[:-4] if call.subports] + calls[-4:]
    subjects = list(dict.fromkeys(mark.subject for mark in found[timeline.Mark]))[-3:]
    found[timeline.Mark] = [mark for mark in found[timeline.Mark] if mark.subject in subjects]
    facts = [
        fact
        for each in found.values()
        for fact in each
        if not any(stem in repr(fact.key) for stem in dropped)
    ]
    tap = next(port.name for port in found[switch.Port] if port.name.startswith("tap"))
    return now, [
        *facts,
        agents.ServedCall(calls[-1].message_id, now - 0.5, 0.04, calls[-1].method),
        checks.CheckResult("ovs_vxlan", "fail", "no ofport", "a", "b", "c", True, 0.2, now - 9),
        cloud.Unlisted("port", "7c0e7d4e-55f1-4a0c-9d55-2f6f3a1b9c01"),
        cloud.NeutronPort(
            *("5d1e7d4e-55f1-4a0c-9d55-2f6f3a1b9c02", "net-1", "fa:16:3e:00:00:07", "vrrp-0"),
            *("DOWN", False, "compute:nova", "vm-7", "cmp-8", "ovs"),
            (cloud.FixedIp("subnet-1", "10.9.0.7"),),
            (cloud.AddressPair("10.9.0.100", "fa:16:3e:00:00:08"),),
            *(True, True),
        ),
        status.ClockStep(now - 900, 4.5),
        switch.Traffic(tap, 1200.5, 880.25, 0.5),
    ]


def ovn_facts():
    now = 1_792_890_030.0  # 30 s after the end of summer time in central Europe.
    up, down = "11111111-aaaa-4aaa-8aaa-000000000001", "22222222-bbbb-4bbb-8bbb-000000000002"
    service = up, "10.0.0.5", 8080, "tcp"
    backends = balancers.Backend("10.0.0.5:8080", service), balancers.Backend("10.0.0.6:8080")
    red = balancers.Datapath("red", False, "ls-1")
    sources = "ovsdb", "netlink", "logs", "ovn-nb", "ovn-sb", "ovn-ctl"
    return now, [
        *(status.Health(name, "live", now - 600, "found") for name in sources),
        status.Health("api", "denied", now - 600, "HTTP 403", "Use an admin.", ("clouds.yaml",)),
        copy.Copied(),
        timeline.NamedLogs(),
        agents.LogLine(1, now - 60, "ovn-controller", "INFO", "in summer time"),
        agents.LogLine(2, now - 10, "ovn-controller", "WARNING", "in winter time"),
        switch.Switch("3.1.0", False, True, 12),
        switch.Bridge("br-int", "system", "secure"),
        *(
            switch.Port(
                f"tap{port[:11]}", "br-int", ofport=n, iface_id=port, installed=port == up
            )._replace(link_state="up", mac=f"fa:16:3e:00:00:0{n}", vm_id=f"vm-{n}")
            for n, port in enumerate((up, down), 1)
        ),
        kernel.Namespace("ovnmeta-net-1", None),
        ovn.Role("chassis-7", "cmp-7", True),
        ovn.Daemon("ovn-northd", "23.03.1", "active", None, (), 1),
        ovn.Daemon("ovn-controller", "23.03.1", "silent", now - 20, ("sb",), 2),
        ovn.EngineNode("ovn-northd", "lflow", 40, 300, 2, False, 0.5, 2.5, 0.1, True),
        ovn.EngineNode("ovn-northd", "NB_acl", 340, 0, 0, True, 3.0, 0.0, 0.0),
        ovn.Stopwatch("ovn-northd", "ovnnb_db_run", 40, 0.12, 0.1, 0.3, 0.9),
        ovn.Server("nb", None, "leader", None, 7, "self", 2, 1, 3, "timeout"),
        ovn.Server("sb", "tcp:192.0.2.2:6642", "follower", "no leader", 9, "ab12", 4, 2, 5),
        ovn.Sequence("nb", 12, now - 8),
        ovn.Sequence("sb", 12, now - 7.5),
        ovn.Sequence("hv", 11, now - 40),
        ovn.Sequence("sb-own", 12, now - 7.5),
        ovn.Chassis("row-7", "chassis-7", "cmp-7"),
        ovn.Chassis("row-8", "chassis-8", "cmp-8"),
        ovn.Progress("chassis-7", 12, now - 7),
        ovn.Progress("chassis-8", 11, now - 40),
        ovn.Binding(up, "", None, None, "row-7", True, True, None, "dp-1"),
        ovn.Binding("child-1", "", up, 101, "row-8", False, False, "cmp-8", "dp-1", False),
        ovn.Absent("sb", down),
        ovn.Move(up, now - 100, "chassis-8", "chassis-7", True),
        ovn.LogicalSwitch("dp-1", "ovnmeta-net-1", ("neutron-r1",)),
        ovn.LogicalRouter("neutron-r1", "edge-a", now - 5),
        ovn.MacBinding("neutron-r1", "lrp-1", "192.0.2.1", "fa:16:3e:00:00:09"),
        balancers.Balancer("lb-1", "web", "tcp", (balancers.Vip("192.0.2.10:80", backends),)),
        balancers.Balancer("lb-2", "dns", "udp", (), "Octavia"),
        balancers.BalancerGroup("group-1", "edge"),
        balancers.Holders("lb-1", frozenset([red]), frozenset(["group-1"])),
        balancers.Holders("group-1", frozenset([balancers.Datapath("gateway", True, "lr-1")])),
        balancers.Service(service, "offline"),
        balancers.BalancerChange(now - 50),
    ]


def recording(name, zone, now, facts):
    """Half of the facts are in the first snapshot, and half are later changes."""
    path, engine = HERE / f"{name}.neutop", Engine()
    path.unlink(missing_ok=True)
    removed = switch.Bridge("br-removed", "netdev")
    engine.apply([status.Clock(now - 90), removed, *facts[::2]])
    with Writer(RingFile(str(path), None), layout.Origin("cmp-7", zone, "0.1.0")) as writer:
        live.follow(engine, writer)
        engine.apply([*facts[1::2], Delete(switch.Bridge, removed.key), status.Clock(now)])
        writer.flush()
    path.chmod(0o644)
    with replayed(path) as replay:
        stored = {
            codec.name_of(kind): list(map(plain, each.values()))
            for kind, each in facts_of(replay.node).items()
        }
    shown = {}
    for view in views.NAMES:
        printed = neutop("show", view, "--replay", path, "--json", expect=(0, 3))
        table = neutop("show", view, "--replay", path, "--csv", expect=printed.returncode)
        shown[view] = {
            "exit": printed.returncode,
            "rows": json.loads(printed.stdout)["rows"],
            "csv": table.stdout,
        }
    sources = json.loads(neutop("show", "sources", "--replay", path, "--json").stdout)["sources"]
    times = re.findall(r"\d\d:\d\d:\d\d", neutop("show", "logs", "--replay", path).stdout)
    metrics = neutop("metrics", "--once", "--replay", path).stdout
    port = shown["boots"]["rows"][0]["port_id"]
    why = neutop("why", port, "--replay", path, "--json", expect=(0, 1))
    answers = {"sources": sources, "log_times": times}
    answers["why"] = {"exit": why.returncode, "rows": json.loads(why.stdout)["rows"]}
    save(f"{name}.json", {"facts": stored, "views": shown, **answers})
    return re.findall(r"(?m)^(neutop\w+)(\S*) ", metrics)


def interface(series):
    commands = {}
    shared = {flag for each in main.shared_options()._actions for flag in each.option_strings}
    for name in None, *main.COMMANDS:
        words = set()
        for action in main.command_parser(name)._actions:
            words |= {*action.option_strings, *(action.choices or ())}
        commands[name or "neutop"] = sorted(words - shared)
    return {
        "shared_flags": sorted(shared),
        "commands": commands,
        "views": {name: list(views.named(name).columns) for name in views.NAMES},
        "findings": [rule.code for rule in RULES],
        "checks": list(catalogue.load()),
        "actions": list(default_keys()),
        "metrics": {name: re.findall(r'(\w+)="', labels) for name, labels in sorted(series)},
    }


def journals():
    state = Path(os.environ["NEUTOP_STATE_DIR"])
    rows = []
    for name in "red", "green", "blue":
        sh("ip netns add", name)
        sh(f"ip -n {name} link add eth0 up type veth peer name peer0")
        sh(f"ip -n {name} neigh add 10.0.0.2 lladdr fa:16:3e:00:00:99 dev eth0")
        rows += [f"{name},eth0,10.0.0.{n},fa:16:3e:00:00:0{n}\n" for n in (1, 2)]
    Path("/run/arp.csv").write_text("".join(rows))
    arguments = "arp", "repopulate", "--from", "/run/arp.csv", "--yes"
    subprocess.run([sys.executable, "-c", KILL_AT_THE_SECOND_WRITE, *arguments])
    print({name: neighbours(name) for name in ("red", "green", "blue")})
    shutil.copyfile(state / "jobs/1.jsonl", HERE / "arp-journal.jsonl")


if __name__ == "__main__":
    journals()
    series = recording("ovs", "AEST-10AEDT,M10.1.0,M4.1.0/3", *ovs_facts())
    series += recording("ovn", "CET-1CEST,M3.5.0,M10.5.0/3", *ovn_facts())
    save("interface.json", interface(series))
