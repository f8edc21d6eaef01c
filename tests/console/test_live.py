"""The console follows the node with no key pressed."""

import json

from tests.driver import console
from tests.switch import vm_port
from tests.system import sh

MAC = "fa:16:3e:00:00:01"


async def test_a_new_port_appears_and_the_cursor_keeps_its_row(ovs):
    ovs.vsctl("add-port br-int m-port -- set Interface m-port type=internal")
    async with console() as screen:
        await screen.press("3")
        await screen.sees("m-port")
        await screen.press("enter", "down")
        ovs.vsctl("add-port br-int a-port tag=42 -- set Interface a-port type=internal")
        await screen.until(lambda: "42" in screen.line("a-port"))
        assert screen.row.name == "m-port"


async def test_a_new_namespace_appears_and_a_deleted_neighbour_goes(netns):
    name = netns("qrouter-1")
    sh(f"ip -n {name} neigh add 10.0.0.9 lladdr {MAC} dev eth0")
    async with console() as screen:
        await screen.press("5")
        await screen.sees("10.0.0.9", "Kernel table: IPv4")
        netns("qdhcp-new")
        await screen.sees("qdhcp-new")
        sh(f"ip -n {name} neigh del 10.0.0.9 dev eth0")
        await screen.stops_seeing("10.0.0.9")


async def test_rows_are_stale_while_ovsdb_is_down_and_right_again_after(ovsdb):
    ovsdb.vsctl("add-br br-int -- add-port br-int tap-old -- add-port br-int tap-kept")
    async with console() as screen:

        def dimmed():
            return any(
                s.style.dim for strip in screen.strips for s in strip if "tap-kept" in s.text
            )

        await screen.press("3")
        await screen.sees("tap-old")
        assert not dimmed()
        ovsdb.stop_server()
        await screen.sees("ovsdb stale for", "tap-old")
        assert dimmed()
        await screen.press("1")
        await screen.sees("? ports", "cannot reach ovsdb-server")
        await screen.press("3")
        retag = {
            "op": "update",
            "table": "Port",
            "where": [["name", "==", "tap-old"]],
            "row": {"tag": 77},
        }
        sh("ovsdb-tool transact", ovsdb.database, json.dumps(["Open_vSwitch", retag]))
        ovsdb.start().vsctl("del-port tap-kept -- add-port br-int tap-new")
        await screen.sees("tap-new", "77")
        assert "tap-kept" not in screen.text
        await screen.stops_seeing("stale")


async def test_the_side_panel_says_when_its_row_is_stale(ovsdb):
    ovsdb.add_bridge("br-int")
    async with console(size=(160, 50)) as screen:
        await screen.press("3")
        await screen.sees("datapath_type")
        assert "NOT LIVE" not in screen.text
        ovsdb.stop_server()
        await screen.sees("NOT LIVE")


async def test_with_nothing_there_it_starts_and_says_what_to_do():
    async with console() as screen:
        await screen.sees("no OpenStack credentials", "cannot reach ovsdb-server", "found no log")
        await screen.sees("Remedy:", "unknown")
        await screen.press("3")
        await screen.sees("Unknown: cannot reach", "Start Open")
        await screen.press("6")
        await screen.sees("Pending calls are unknown")


async def test_it_rests_only_while_nobody_types_and_no_port_waits(ovs, monkeypatch):
    monkeypatch.setattr("neutop.console.tui.app._UNTOUCHED", 3)
    async with console() as screen:

        def rests():
            return all(source.slack > 1 for source in screen.app.feed.sources)

        await screen.until(rests)
        await screen.press("down")
        assert not rests()
        await screen.until(rests)
        ovs.add_vm_ports("br-int", [1])
        ovs.vsctl(f"--no-wait clear Port {vm_port(1)[1]} tag")
        await screen.sees("Waiting now")
        await screen.until(lambda: not rests())
