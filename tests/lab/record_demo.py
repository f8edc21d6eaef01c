"""Records what ``neutop demo`` replays. It needs a new lab, and leaves it changed.

./dev lab exec python -m tests.lab.record_demo
"""

import os
import tempfile
import time
from pathlib import Path

from neutop.console.cli.demo import RECORDING
from neutop.node.clients.discovery import Discovery
from neutop.node.common.options import Options
from neutop.node.model import Delete
from neutop.node.model.status import Clock, Finding
from neutop.node.queries import trace
from neutop.node.recording import codec
from neutop.node.recording.reader import Recording
from neutop.node.recording.ring import RingFile
from neutop.node.recording.writer import Writer
from tests.driver import live
from tests.lab import demo
from tests.lab.cloud import Cloud, frozen, lab_file, tap_of
from tests.lab.test_subports_timeout import BINDING, restart_agent
from tests.recordings import recording, replayed
from tests.system import neighbours, neutop, sh, wait_for

TIMEOUT, SUBPORTS = 20, 12
TO_READ = 12
"""How long each state is left on screen."""


def as_packaged(value):
    """With the paths that a packaged node has, in place of this checkout's."""
    if isinstance(value, str):
        paths = {
            lab_file("etc"): "/etc/neutron",
            lab_file("log"): "/var/log/neutron",
            os.environ["NEUTOP_STATE_DIR"]: "/var/lib/neutop",
            lab_file("data"): "/var/lib",
            os.environ["LAB_VENV"]: "/opt/neutron",
        }
        for ours, usual in paths.items():
            value = value.replace(str(ours), usual)
        return value
    if isinstance(value, Delete):
        return Delete(value.kind, as_packaged(value.key))
    if type(value) in (list, tuple, frozenset):
        return type(value)(map(as_packaged, value))
    fields = codec.fields_of(type(value))
    return type(value)(*(as_packaged(getattr(value, name)) for name in fields)) if fields else value


def set_the_stage(cloud):
    assert not cloud.api.find_router("edge-a"), "this needs a new lab: ./dev lab down; ./dev lab up"
    demo.say("shortening the agent's RPC timeout, and making a router with VMs")
    config = lab_file("etc/ovs-agent.conf").read_text()
    restart_agent(f"{config}\n[DEFAULT]\nrpc_response_timeout = {TIMEOUT}\n")
    web, db = cloud.network("web", "10.0.1.0/24"), cloud.network("db", "10.0.2.0/24")
    vlans = cloud.network("db-vlans", "10.0.3.0/24")
    router = cloud.router("edge-a", web, db)
    ports = [*cloud.ports("web", web, 5), *cloud.ports("db", db, 3)]
    cloud.wait_active(*(cloud.plug(port, guest=True, wait=False) for port in ports))
    wait_for(lambda: len(neighbours(f"qrouter-{router.id}")) >= len(ports) + 2, 120, every=1)
    parent = cloud.port("db-gw-0", db)
    cloud.trunk("db-gw", parent, cloud.ports("db-vlan", vlans, SUBPORTS))
    return demo.Scene(router, web, None), parent


def time_out(cloud, parent):
    """The server stalls in the binding call, so that it times out on a machine of any speed."""
    with live("amqp", "logs") as node:
        cloud.plug(parent, guest=True, wait=False)
        node.until_rows("rpc", f"method={BINDING} outcome=pending", 200)
        with frozen("rpc"):
            node.until_rows("rpc", f"method={BINDING} outcome=timeout", 200)


def act(cloud, scene, parent, path):
    def critical():
        with replayed(path) as replay:
            found = replay.node.all(Finding).values()
            return " ".join(f"{it.code} {it.summary}" for it in found if it.severity == "critical")

    def until(condition):
        wait_for(condition, 200, every=1)
        time.sleep(TO_READ)

    demo.say("a healthy boot, and then a trunk's that times out")
    cloud.plug(cloud.port("web-5", scene.web), guest=True)
    time_out(cloud, parent)
    until(lambda: "the agent gave up" in critical())
    demo.say("recovering the trunk")
    neutop("subports", "recover", "db-gw", "--yes")
    wait_for(lambda: "subports" not in critical(), 200, every=1)
    demo.say("losing ARP entries, and repairing them")
    demo.lose_arp_entries(scene)
    until(lambda: "ARP entries missing" in critical())
    neutop("arp", "repopulate", "edge-a", "--yes")
    until(lambda: "ARP entries" not in critical())
    demo.say("moving a port to a wrong VLAN, tracing to it, and restoring its tag")
    tap = tap_of(cloud.api.find_port("db-0"))
    sh("ovs-vsctl set Port", tap, "tag=7")
    made = trace.ask(Discovery(Options()), trace.Request("web-0", "db-0", "tcp", 5432))
    assert made.cause == "tag-wrong", made
    until(lambda: "tag-wrong" in critical())
    neutop("restore", "tag", tap, "--yes")
    until(lambda: "tag-wrong" not in critical())
    return made


def with_trace(steps, made):
    """As if it had been made in the console that recorded."""
    for changes in steps:
        if made and any(isinstance(each, Clock) and each.now >= made.time for each in changes):
            changes, made = [*changes, made], None
        yield changes


def main(directory):
    os.environ["NEUTOP_STATE_DIR"] = str(directory / "state")
    cloud, path = Cloud(), directory / "raw.neutop"
    scene, parent = set_the_stage(cloud)
    with recording(path):
        time.sleep(TO_READ)  # The first load is left out, so that the demo opens on a full screen.
        began = time.time()
        made = act(cloud, scene, parent, path)
    raw = Recording(str(path))
    with Writer(RingFile(str(RECORDING), replace=True), raw.origin, as_packaged) as writer:
        writer.write(with_trace(raw.steps(began - 3), made))
    RECORDING.chmod(0o644)
    demo.say(f"wrote {RECORDING}: {raw.end - began:.0f} s in {RECORDING.stat().st_size:,} bytes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
