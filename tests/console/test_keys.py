import os
import threading
from pathlib import Path

import pytest

from neutop.console.tui.keys import default_keys
from neutop.node.clients.netlink.neighbours import NeighbourSocket
from tests.driver import console
from tests.system import neighbours


@pytest.fixture
def patched(ovsdb):
    ovsdb.vsctl(
        "add-br br-int -- add-br br-tun"
        " -- add-port br-int tap1 tag=9 -- add-port br-int tap2 tag=10"
        ' -- set Interface tap2 external_ids:attached-mac="fa:16:3e:00:00:02"'
        " -- add-port br-int patch-tun"
        " -- set Interface patch-tun type=patch options:peer=patch-int"
        " -- add-port br-tun patch-int"
        " -- set Interface patch-int type=patch options:peer=patch-tun"
    )
    return ovsdb


async def test_the_filter_looks_in_every_bridge_and_escape_keeps_the_row(patched):
    async with console() as screen:
        await screen.press("3")
        await screen.sees("tap1")
        await screen.press("slash", *"name=patch-int", "enter")
        await screen.stops_seeing("tap1")
        await screen.press("escape")
        await screen.sees("Ports on br-tun")
        assert screen.row.name == "patch-int"


async def test_sort_and_reverse(patched):
    async with console() as screen:
        await screen.press("3")
        await screen.sees("tap1")
        await screen.press("enter", "s", "down", "down", "down", "enter")
        await screen.sees("by VLAN")
        assert screen.row.name == "tap2"
        await screen.press("s", "down", "down", "down", "enter")
        await screen.until(lambda: screen.row.name == "tap1")


async def test_find_follow_and_go_back(patched):
    async with console() as screen:
        await screen.find("3e:00:00:02", "tap2")
        await screen.until(lambda: getattr(screen.row, "name", "") == "tap2")
        await screen.press("up", "up", "enter")
        await screen.sees("Details", "Port patch-int")
        await screen.press("enter")
        await screen.sees("Ports on br-tun")
        await screen.press("escape")
        assert screen.row.name == "patch-tun"
        await screen.press("escape")
        await screen.sees("Needs attention")


async def test_copy_pause_and_help(patched):
    async with console(keymap=default_keys() | {"pause": "p"}) as screen:
        await screen.press("3")
        await screen.sees("tap1")
        await screen.press("y", "down", "enter")
        await screen.sees("Copied")
        assert screen.app.clipboard == "br-int"
        assert Path(os.environ["NEUTOP_STATE_DIR"], "copied.txt").read_text() == "br-int\n"
        await screen.press("p")
        patched.vsctl("add-port br-int tap3")
        await screen.until(lambda: "tap3" in str(screen.app.main.feed.inbox.held))
        assert "tap3" not in screen.text
        await screen.press("p")
        await screen.sees("tap3")
        await screen.press("question_mark")
        await screen.until(lambda: " p " in screen.line("Pause the screen"))


@pytest.mark.parametrize("size", [(160, 50), (20, 5)])
async def test_hostile_names_and_every_key_on_every_tab(ovsdb, netns, size):
    ovsdb.vsctl("add-br", "[b]\x1b[2J")
    ovsdb.vsctl("add-port", "[b]\x1b[2J", "vm[/x]")
    netns("qrouter-[red]")
    async with console(size) as screen:
        await screen.press("3")
        await screen.sees(*["vm[/x]", r"Ports on [b]\x1b[2J"] * (size[0] > 80))
        for tab in "12345689" if size[0] > 80 else "35":
            await screen.press(tab, "tab", "down", "right")
            for key in "enter", "d", "s", "y", "a", "colon", "l":
                await screen.press(key)
                assert "\x1b" not in screen.text
                await screen.press("escape")
        assert screen.app.is_running


@pytest.fixture
def sheet(netns, tmp_path):
    netns("ns")
    rows = [f"ns,eth0,10.1.{n >> 8}.{n & 255},fa:16:3e:00:00:01\n" for n in range(2500)]
    (tmp_path / "a").write_text("".join(rows))
    os.symlink(tmp_path / "a", "/run/a")
    yield "/run/a"
    os.unlink("/run/a")


async def test_a_job_shows_progress_and_can_be_cancelled_resumed_and_undone(sheet, monkeypatch):
    write, gate = NeighbourSocket.write, threading.Semaphore(1)
    monkeypatch.setattr(NeighbourSocket, "write", lambda *given: gate.acquire() and write(*given))
    async with console() as screen:
        await screen.press("5", "R", "down", *sheet, "x", "enter")
        await screen.sees("cannot read /run/ax", "Nothing was changed")
        await screen.press("escape")
        await screen.sees("Or a file", "/run/ax")
        await screen.press("down", "end", "backspace", "enter")
        await screen.sees("Make 2,500 changes?", "+ eth0 10.1.0.0")
        assert neighbours("ns") == {}
        await screen.press("y")
        await screen.sees("40%", "1,000 of 2,500")
        await screen.press("escape")
        await screen.sees("JOB RUNNING (tab 9)")
        await screen.press("9")
        await screen.sees("running", "c cancel")
        await screen.press("c")
        gate.release(100)
        await screen.sees("stopped with 2,000 of 2,500 changes made")
        await screen.until(lambda: screen.row.state == "cancelled")
        await screen.press("e")
        await screen.sees("Make 500 changes?")
        await screen.press("y")
        await screen.sees("Job 1 done")
        assert len(neighbours("ns")) == 2500
        await screen.press("enter")
        await screen.until(lambda: screen.row.state == "done")
        await screen.press("u")
        await screen.sees("Make 2,500 changes?")
        await screen.press("y")
        await screen.sees("Job 1 undone")
        assert neighbours("ns") == {}


async def test_read_only_shows_the_plan_and_will_not_run_it(sheet):
    async with console(read_only=True) as screen:
        await screen.press("5", "R", "down", *sheet, "enter")
        await screen.sees("--read-only is on", "+ eth0 10.1.0.0")
        await screen.press("y")
        assert not screen.app.screen.operation.started


async def test_a_repair_refuses_routers_together_with_a_file(netns, tmp_path):
    netns("ns")
    (tmp_path / "a.csv").write_text("ns,eth0,10.0.0.1,fa:16:3e:00:00:01\n")
    async with console() as screen:
        await screen.press("5", "R")
        await screen.sees("Routers")
        await screen.press(*"edge", "tab", *str(tmp_path / "a.csv"), "enter")
        await screen.sees("not both", "Nothing was changed")
