import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from ovsdbapp.backend.ovs_idl import connection, idlutils

from neutop.commands.checks.database import find_switch
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.clients.ovsdb.mirror import Mirror
from neutop.node.clients.ovsdb.operations import VSWITCH, Rejected, Unconfirmed, present
from neutop.node.clients.ovsdb.writer import Writer
from neutop.node.common.deadline import Deadline
from neutop.node.common.options import Options
from neutop.node.sources.ovsdb.switch import COLUMNS, DATABASE
from tests.driver import live
from tests.switch import Switch
from tests.system import neutop, sh, show, wait_for


def random_transaction(rng, ports):
    name, bridge = f"p{rng.randrange(8)}", rng.choice(["br-int", "br1"])
    value = rng.choice(["a", "é😀", '"{\\"}"', '""'])
    if name not in ports:
        ports.add(name)
        return rng.choice([f"add-port {bridge} {name}", f"add-bond {bridge} {name} {name} {name}b"])
    if rng.random() < 0.2:
        ports.remove(name)
        return f"del-port {name}"
    return rng.choice(
        [
            f"set Port {name} tag={rng.randrange(3)}",
            f"clear Port {name} tag",
            f"set Interface {name} external_ids:{rng.choice(['iface-id', 'k'])}={value}",
            f"remove Interface {name} external_ids iface-id",
            f"set Interface {name} type={value} ofport={rng.choice(['-1', '5', '[]'])}",
            f"del-port {name} -- add-port {bridge} {name}",
            f"--may-exist add-bond-iface {name} {name}c",
        ]
    )


def plain(value):
    """The same for the IDL's values and the mirror's: a default is None, and a reference a UUID."""
    if isinstance(value, list | set):
        return sorted(str(getattr(each, "uuid", each)) for each in value) or None
    return (
        value
        if isinstance(value, dict) and value
        else [str(value)]
        if value not in ("", {}, None)
        else None
    )


def wiring(idl):
    """Each interface's bridge, tag and bond, by following the references."""
    return {
        interface.name: (bridge.name, (port.tag or [None])[0], port.name if bond else None)
        for bridge in idl.tables["Bridge"].rows.values()
        for port in bridge.ports
        for bond in [len(port.interfaces) > 1]
        for interface in port.interfaces
    }


def shown(node):
    return {row.name: (row.bridge, row.tag, row.bond) for row in node.rows("ports")}


def test_the_mirror_equals_ovsdbapps_idl_under_random_transactions(ovsdb):
    ovsdb.vsctl("add-br br-int -- add-br br1")
    idl = connection.OvsdbIdl.from_server(ovsdb.remote, DATABASE)
    idlutils.wait_for_change(idl, 30)
    rng, ports = random.Random(7), set()
    tables = {name: COLUMNS[name] for name in ("Bridge", "Port", "Interface")}
    with closing(Connection(ovsdb.remote)) as link, live("ovsdb") as node:
        mirror = Mirror(link.call("get_schema", DATABASE), tables)
        mirror.apply(link.call("monitor_cond", DATABASE, "t", mirror.monitor_request()))

        def equal():
            idl.run()
            for message in link.receive():
                mirror.apply(message["params"][1])
            return idl.tables[DATABASE].rows and all(
                {u: [plain(row.get(c)) for c in columns] for u, row in mirror.tables[table].items()}
                == {
                    str(u): [plain(getattr(row, c)) for c in columns]
                    for u, row in idl.tables[table].rows.items()
                }
                for table, columns in tables.items()
            )

        for step in range(1, 81):
            commands = [random_transaction(rng, ports) for _ in range(rng.randint(1, 3))]
            ovsdb.vsctl(" -- ".join([*commands, f"set Bridge br1 datapath_type=s{step}"]))
            wait_for(
                lambda step=step: equal() and f"s{step}" in str(mirror.tables["Bridge"]),
                every=0.002,
            )
            node.until(lambda: shown(node) == wiring(idl))
        with live("ovsdb") as fresh:
            node.until(lambda: node.rows("bridges") == fresh.rows("bridges"))
            assert node.rows("ports") == fresh.rows("ports")
    idl.close()


@pytest.mark.parametrize("bonds", [1, 30])
def test_an_interface_is_shown_on_its_port_whatever_their_names(ovsdb, bonds):
    ovsdb.vsctl(
        "add-br br-int -- add-br br-ex"
        " -- --id=@i create Interface name=inner -- --id=@p create Port name=outer tag=3"
        " interfaces=@i -- add Bridge br-int ports @p"
        + "".join(f" -- add-bond br-ex b{n} e{n} f{n} tag=5" for n in range(bonds))
    )
    expected = {"br-int": ("br-int", None, None), "br-ex": ("br-ex", None, None)}
    expected["inner"] = "br-int", 3, None
    expected |= {f"{c}{n}": ("br-ex", 5, f"b{n}") for n in range(bonds) for c in "ef"}
    assert {r["name"]: (r["bridge"], r["tag"], r["bond"]) for r in show("ports")} == expected
    with live("ovsdb") as node:
        ovsdb.vsctl("set Port b0 tag=6 -- del-bond-iface b0 f0 -- set Port outer tag=4")
        del expected["f0"]
        expected |= {"e0": ("br-ex", 6, None), "inner": ("br-int", 4, None)}
        node.until(lambda: shown(node) == expected)


def test_ports_show_their_peers_errors_and_vms(ovs):
    ovs.add_bridge("br-tun")
    ovs.vsctl(
        "add-port br-int a -- set Interface a type=patch options:peer=b"
        " -- add-port br-tun b -- set Interface b type=patch options:peer=a"
        " -- add-port br-tun vx -- set Interface vx type=vxlan options:remote_ip=192.0.2.9"
        " -- add-port br-int gone tag=7"
        " -- set Interface gone external_ids:iface-id=p external_ids:vm-uuid=v"
    )
    rows = {row["name"]: row for row in show("ports")}
    assert (rows["a"]["peer"], rows["vx"]["peer"], rows["vx"]["type"]) == (
        "b",
        "192.0.2.9",
        "vxlan",
    )
    assert [rows["gone"][key] for key in ("tag", "ofport", "iface_id", "vm_id")] == [
        7,
        -1,
        "p",
        "v",
    ]
    assert "No such device" in rows["gone"]["error"]
    assert [(row["ports"], row["errors"]) for row in show("bridges")] == [(3, 1), (3, 0)]


def test_without_ovs_vswitchds_sockets_the_ports_on_screen_have_rates(ovs, netns):
    guest = netns()
    sh(f"ip link add tap1 up type veth peer name eth1 netns {guest}")
    sh(f"ip -n {guest} link set eth1 up")
    sh(f"ip -n {guest} addr add 10.0.0.1/24 dev eth1")
    sh(f"ip -n {guest} neigh add 10.0.0.2 lladdr fa:16:3e:00:00:02 dev eth1")
    ovs.vsctl("add-port br-int tap1")
    ping = subprocess.Popen(f"ip netns exec {guest} ping -q -w 60 -i 0.1 -s 958 10.0.0.2".split())
    try:
        with live("ovsdb") as node:
            node.feed.show(["tap1"])
            # Ten frames of 1,000 bytes a second.
            node.until(lambda: 7000 < (node.rows("ports", "tap1")[0].rx_rate or 0) < 12_000, 60)
            assert node.rows("ports", "name=br-int")[0].rx_rate is None
    finally:
        ping.kill()
        ping.wait()


@pytest.fixture
def listening(tmp_path):
    for name in "ours", "theirs":
        sh(
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
            f" -subj /CN={name}"
            f" -keyout {tmp_path}/{name}.key -out {tmp_path}/{name}.pem"
        )

    def files(name):
        pem = tmp_path / f"{name}.pem"
        return [f"--private-key={tmp_path}/{name}.key", f"--certificate={pem}", f"--ca-cert={pem}"]

    switch = Switch().start(
        "--remote=ptcp:6640:127.0.0.1", "--remote=pssl:6641:127.0.0.1", *files("ours")
    )
    switch.vsctl("init -- add-br br-int")
    switch.add_vm_ports("br-int", range(500))  # Far more than one read's worth.
    yield files
    switch.close()


def test_views_and_checks_find_the_switch_in_the_same_order(ovsdb, tmp_path):
    config, configured = tmp_path / "agent.ini", "tcp:127.0.0.1:6645"
    config.write_text(f"[ovs]\novsdb_connection = {configured}\n")

    def found(**options):
        discovery = Discovery(Options(config_files=(str(config),), **options))
        with live("ovsdb", config_files=(str(config),), **options) as node:
            assert find_switch(discovery, Deadline(30)).remote == node.health("ovsdb").reason
            return node.health("ovsdb").reason

    def listen(verb, port):
        sh(f"ovs-appctl -t ovsdb-server ovsdb-server/{verb}-remote ptcp:{port}:127.0.0.1")
        wait_for(lambda: (f":{port} " in sh("ss -ltn")) == (verb == "add"))

    listen("add", 6640)
    listen("add", 6645)
    assert found(ovsdb="tcp:127.0.0.1:6640") == "tcp:127.0.0.1:6640"
    assert found() == ovsdb.remote
    ovsdb.socket.unlink()
    assert found() == configured
    listen("remove", 6645)
    assert found() == "tcp:127.0.0.1:6640"


def test_a_write_ends_when_its_server_is_killed_and_does_not_wait_for_the_deadline(ovsdb):
    writer = Writer(VSWITCH, ovsdb.remote, (), Deadline(30))
    with closing(writer), ThreadPoolExecutor() as pool:
        with pytest.raises(Rejected):
            writer.commit([present("Bridge")], Deadline(30))
        pending = pool.submit(writer.commit, [present("Bridge", seconds=300)], Deadline(300))
        wait_for(lambda: "triggers:1" in sh("ovs-appctl -t ovsdb-server memory/show"))
        ovsdb.stop_server()
        failure = pending.exception(60)
    assert type(failure) is Unconfirmed and "during a transaction" in failure.reason


def test_the_debug_log_has_each_connection_and_request_but_no_row(ovsdb, tmp_path):
    ovsdb.vsctl("add-br br-private")
    neutop("show", "bridges", "--debug-log", tmp_path / "log")
    logged = (tmp_path / "log").read_text()
    assert f"connect to {ovsdb.remote}: done in" in logged
    assert f"{ovsdb.remote} answered get_schema in" in logged
    assert "br-private" not in logged


def test_tcp_and_ssl(listening):
    assert len(show("ports")) == 501  # With no socket, the usual TCP port is tried.
    assert len(show("ports", "--ovsdb", "ssl:127.0.0.1:6641", *listening("ours"))) == 501
    wrong = neutop("show", "ports", "--ovsdb", "ssl:127.0.0.1:6641", *listening("theirs"), expect=3)
    assert "SSL handshake failed" in wrong.stderr
    assert (
        "--private-key" in neutop("show", "ports", "--ovsdb", "ssl:127.0.0.1:6641", expect=3).stderr
    )
