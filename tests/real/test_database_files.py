"""A database file answers as a real ovsdb-server does that is started on it."""

import json
import random
import shutil
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from neutop.node.clients.ovsdb import query
from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable
from tests.ovn import NEW, RELEASES, Ovn
from tests.switch import SCHEMA, accepts
from tests.system import neutop, sh, show, wait_for

SWITCH = "Open_vSwitch"


@contextmanager
def served(database, release=RELEASES[0]):
    socket = Path("/run/served.sock")
    options = f"--remote=punix:{socket}", "--unixctl=/run/served.ctl", "-vconsole:off"
    server = subprocess.Popen([*Ovn(release).program("ovsdb-server"), database, *options])
    try:
        wait_for(lambda: accepts(socket))
        yield f"unix:{socket}"
    finally:
        server.kill()
        server.wait()


def canonical(value):
    """Without what the protocol leaves open: order, and how a set of one is written."""
    if isinstance(value, dict):
        return {key: canonical(each) for key, each in value.items()}
    if isinstance(value, list) and value[:1] == ["set"] and len(value[1]) == 1:
        return canonical(value[1][0])
    if isinstance(value, list):
        return sorted(map(canonical, value), key=lambda each: json.dumps(each, sort_keys=True))
    return value


def everything(remote, name):
    with closing(Connection(remote)) as server:
        wait_for(lambda: name in server.call("list_dbs"))
        tables = server.call("get_schema", name)["tables"]
        columns = {table: list(each["columns"]) for table, each in tables.items()}
        wanted = {table: [{"columns": each}] for table, each in columns.items()}
        selects = [query.selection(t, " ".join(["_uuid", *c])) for t, c in sorted(columns.items())]
        selected = server.call("transact", name, *selects, deadline=Deadline(30))
        return canonical([server.call("monitor_cond", name, "all", wanted), selected])


def assert_same(database, tmp_path, name=SWITCH, release=RELEASES[0]):
    """On copies: a server repairs its file, and a file is read only once."""
    ours = tmp_path / f"copy-{len(list(tmp_path.iterdir()))}"
    shutil.copy(database, ours)
    with served(shutil.copy(database, f"{ours}.served"), release) as remote:
        expected = everything(remote, name)
    assert everything(f"file:{ours}", name) == expected
    return ours


def churn(remote, seed, steps=12):
    rng = random.Random(seed)
    for _ in range(steps):
        port, key, text = f"p{rng.randrange(4)}", rng.choice("abc"), rng.choice(["x", '"é, =}"'])
        vlan = rng.randrange(3)
        change = rng.choice(
            [
                f"set Interface {port} external_ids:{key}=TEXT",
                f"set Port {port} tag={vlan} -- add Port {port} trunks {vlan}",
                f"clear Port {port} tag -- remove Port {port} trunks {vlan}",
                f"remove Interface {port} external_ids {key}",
                f"set Interface {port} type={rng.choice(['patch', 'internal'])} ofport=-1",
                f"del-port {port}",
            ]
        )
        words = [word.replace("TEXT", text) for word in change.split()]
        vsctl = f"ovs-vsctl --db={remote} --no-wait --timeout=30 init -- --may-exist add-br br0"
        sh(f"{vsctl} -- --may-exist add-port br0 {port} --", *words)


def newer_schema(tmp_path):
    schema = json.loads(Path(SCHEMA).read_text())
    del schema["cksum"], schema["tables"]["Port"]["columns"]["trunks"]
    schema["tables"]["Port"]["columns"]["colour"] = {"type": "string"}
    schema["tables"]["Port"]["columns"]["tag"]["type"]["max"] = 2
    (tmp_path / "schema").write_text(json.dumps(schema))
    return tmp_path / "schema"


def test_a_log_of_diffs_cut_compacted_and_converted(ovsdb, tmp_path):
    churn(ovsdb.remote, 1, steps=40)
    data = ovsdb.database.read_bytes()
    assert b"_is_diff" in data
    assert_same(ovsdb.database, tmp_path)
    middle = data.index(b"\n{", len(data) * 4 // 5) + 5
    for damaged, why in (
        (data[:-9], "cut off"),
        (data[:middle] + b"#" + data[middle + 1 :], "damaged"),
    ):
        (tmp_path / "damaged").write_bytes(damaged)
        with closing(Connection(f"file:{assert_same(tmp_path / 'damaged', tmp_path)}")) as file:
            assert why in file.remote.partition("; ")[2]
    sh("ovs-appctl -t ovsdb-server ovsdb-server/compact")
    churn(ovsdb.remote, 2)
    assert_same(ovsdb.database, tmp_path)
    sh("ovsdb-client convert", ovsdb.remote, newer_schema(tmp_path))
    assert_same(ovsdb.database, tmp_path)


@pytest.mark.parametrize("release", RELEASES)
def test_a_clusters_snapshot_entries_and_conversion(release, tmp_path):
    database = tmp_path / "cluster.db"
    Ovn(release).run("ovsdb-tool", "create-cluster", database, SCHEMA, "unix:/run/raft.sock")
    stages = []
    with served(database, release) as remote:
        churn(remote, 3)
        sh("ovs-appctl -t /run/served.ctl ovsdb-server/compact")
        churn(remote, 4)
        stages.append(shutil.copy(database, tmp_path / "before"))
        sh("ovsdb-client convert", remote, newer_schema(tmp_path))
        sh(f"ovs-vsctl --db={remote} --no-wait add-port br0 later tag=7")
        stages.append(shutil.copy(database, tmp_path / "after"))
        live = everything(remote, SWITCH)
    assert everything(f"file:{stages[1]}", SWITCH) == live
    sh("ovsdb-tool cluster-to-standalone", tmp_path / "standalone", stages[0])
    with served(tmp_path / "standalone", release) as remote:
        assert everything(f"file:{stages[0]}", SWITCH) == everything(remote, SWITCH)


@pytest.mark.parametrize("ovn", [NEW], indirect=True)
def test_ovns_databases_and_conditions_on_them(ovn, tmp_path):
    ports = " ".join(f"-- lsp-add net p{n} -- lsp-set-options p{n} k={n % 2}" for n in range(5))
    ovn.nbctl(f"--wait=sb ls-add net {ports} -- lb-add lb 10.0.0.9:80 10.0.0.1:80")
    ovn.stop("ovn-northd")
    assert_same("/run/ovn/ovnnb_db.db", tmp_path, "OVN_Northbound", NEW)
    file = assert_same("/run/ovn/ovnsb_db.db", tmp_path, "OVN_Southbound", NEW)
    odd = query.includes("options", "k", "1")
    conditions = [
        [False],
        [["logical_port", "==", "p1"], ["logical_port", "==", "p2"]],
        [odd, ["tunnel_key", ">", 3]],
        [["options", "excludes", odd[2]], ["logical_port", "!=", "p0"]],
        [["chassis", "==", ["set", []]], ["tunnel_key", "<=", 2]],
        [True],
        [],
    ]

    def conversation(remote):
        heard, columns = [], "logical_port options chassis datapath"
        with closing(Connection(remote)) as server:
            wanted = {"Port_Binding": [{"columns": columns.split(), "where": [False]}]}
            server.send("monitor_cond", "OVN_Southbound", 0, wanted)
            for n, where in enumerate(conditions):
                change = {"Port_Binding": [{"where": where}]}
                server.send("monitor_cond_change", n, n + 1, change)
                select = query.selection("Port_Binding", columns, *where)
                last = server.send("transact", "OVN_Southbound", select)
                wait_for(
                    lambda last=last: (
                        heard.extend(server.receive()) or any(each["id"] == last for each in heard)
                    ),
                    every=0.005,
                )
        return [canonical(each) for each in heard]

    assert conversation(f"file:{file}") == conversation(ovn.sb)


def test_a_file_takes_no_write_and_has_no_server_database(ovsdb):
    before = ovsdb.database.read_bytes()
    with closing(Connection(f"file:{ovsdb.database}")) as file:
        write = {"op": "delete", "table": SWITCH, "where": []}
        assert file.call("transact", SWITCH, write)[0]["error"] == "not allowed"
        assert len(query.rows(file, SWITCH, query.selection(SWITCH, "_uuid"), Deadline(30))) == 1
        with pytest.raises(Unavailable, match="unknown database"):
            file.call("get_schema", "_Server")
    assert ovsdb.database.read_bytes() == before


def test_show_takes_a_database_or_a_dump_and_says_that_it_is_a_file(ovsdb, tmp_path):
    ovsdb.add_bridge("br-int")
    ovsdb.add_vm_ports("br-int", range(300))
    ovsdb.vsctl("add-bond br-int bond0 12 true -- set Interface 12", 'error="a \\"b\\", [c]=\\né"')
    churn(ovsdb.remote, 5)
    dump = tmp_path / "my dump"
    dump.write_text(sh("ovsdb-client -f list dump"))
    live = show("ports")
    assert show("ports", "--ovsdb", dump) == live
    answer = json.loads(neutop("show", "ports", "--json", "--ovsdb", ovsdb.database).stdout)
    assert answer["rows"] == [row | {"link_state": None} for row in live]
    assert answer["sources"][0]["reason"].startswith(f"file:{ovsdb.database}, last changed 20")

    dump.write_text(dump.read_text()[:-30_000])
    assert "cut off" in neutop("show", "ports", "--ovsdb", dump, expect=3).stderr
    assert "not an OVSDB database" in neutop("show", "ports", "--ovsdb", SCHEMA, expect=2).stderr


def test_a_dump_of_a_switch_with_no_bridges_is_empty_and_not_broken(ovsdb, tmp_path):
    dump = tmp_path / "dump"
    dump.write_text(sh("ovsdb-client -f list dump"))
    assert "has no bridges" in neutop("show", "bridges", "--ovsdb", dump).stdout
