"""A job fills the disk, or loses its terminal."""

import json
import os
from pathlib import Path

import pytest

from tests.system import NEUTOP, neighbours, neutop, sh, show, wait_for
from tests.terminal import terminal

COUNT = 5000


@pytest.fixture
def sheet(tmp_path, netns):
    rows = (f"ns,eth0,10.1.{n >> 8}.{n & 255},fa:16:3e:00:00:01\n" for n in range(COUNT))
    (tmp_path / "a.csv").write_text("".join(rows))
    netns("ns")
    return tmp_path / "a.csv"


def test_on_a_full_disk_a_job_stops_before_its_next_write(sheet):
    state = Path(os.environ["NEUTOP_STATE_DIR"])
    state.mkdir()
    repopulate = "arp", "repopulate", "--from", sheet, "--yes"
    sh("mount -t tmpfs -o size=4k,mode=700 tmpfs", state)
    try:
        assert "Nothing was changed" in neutop(*repopulate, expect=3).stderr
        assert neighbours("ns") == {}

        sh("mount -o remount,size=10m", state)
        neutop(*repopulate)
        full_size = (state / "jobs/1.jsonl").stat().st_size
        (state / "jobs/1.jsonl").unlink()
        sh("ip -n ns neigh flush dev eth0 nud all")
        sh(f"mount -o remount,size={full_size - 8000}", state)  # No space for the last few steps.
        assert "No space left" in neutop(*repopulate, expect=1).stderr
        records = map(json.loads, (state / "jobs/1.jsonl").read_text().splitlines())
        intended = sum(len(r["intent"]["edits"]) for r in records if r["type"] == "intent")
        assert 0 < len(neighbours("ns")) == intended < COUNT

        sh("mount -o remount,size=10m", state)
        neutop("jobs", "resume", "--yes")
        assert len(neighbours("ns")) == COUNT
    finally:
        sh("umount", state)


SLOW = """
import time
from neutop.commands.arp import operation
from neutop.console.cli.main import script
from neutop.node.clients.netlink.neighbours import NeighbourSocket
operation.BATCH, write = 10, NeighbourSocket.write
NeighbourSocket.write = lambda *arguments: time.sleep(0.1) or write(*arguments)
script()
"""


def test_when_the_terminal_closes_the_console_exits_and_its_job_can_be_resumed(sheet, tmp_path):
    python = Path(NEUTOP).with_name("python")
    with terminal(tmp_path, python, "-c", SLOW) as screen:
        screen.sees("Needs attention")
        screen.press("5", "R")
        screen.sees("Routers")
        screen.press("Tab", str(sheet), "Enter")
        screen.sees("5,000 changes?")
        screen.press("y")
        wait_for(lambda: neighbours("ns"))
    wait_for(lambda: "operation.BATCH" not in sh("ps -eo args -ww"))
    assert len(neighbours("ns")) < COUNT
    assert show("jobs")[0]["state"] in ("cancelled", "interrupted")
    neutop("jobs", "resume", "--yes")
    assert len(neighbours("ns")) == COUNT
