"""The main screens, character for character.

After a change that is meant, write them again and read the difference:
UPDATE_SNAPSHOTS=1 ./dev test tests/console/test_snapshots.py
"""

import os
import re
from pathlib import Path

import pytest

from neutop.node.model.datapath import Connections, Gauge, Peer
from neutop.node.model.status import Finding, Health
from neutop.node.model.switch import Port, Rate
from neutop.widgets import look
from tests.driver import console

HERE = Path(__file__).parent
RECORDING = HERE.parent / "samples/released/ovs.neutop"
SCREENS = {
    **{f"tab {digit}": [digit] for digit in "1234567890"},
    "the datapath": ["tab"],
    "a VM": ["tab", "enter"],
    "why": ["escape", "W"],
    "sort": ["escape", "s"],
    "find": ["escape", "colon", *"db-gw"],
    "logs": ["escape", "l"],
}


def traffic(node):
    """The recording is older than these facts."""
    quiet, flood = (node.get(Port, name) for name in ("tap4eef57a6-65", "tap65d02352-76"))
    datapath, subject = "system@ovs-system", "VM web-2"
    return [
        Health("datapath", "live", node.now),
        *(Rate(name) for name in node.all(Port)),
        Rate(quiet.name, 51e3, 2.2e6, 310.0, 1520.0, 0.0, (1700, 1500, 1900, 1830)),
        Rate(flood.name, 4.9e6, 0.0, 81250.0, 2.5, 12.0, (5, 9, 40000, 81252)),
        Connections(quiet.vm_id, 12),
        Connections(flood.vm_id, 48200, 48000, True, (Peer(True, "udp", "192.0.2.7", 53, 47000),)),
        Finding("packet-flood", "warning", subject, "sends too much", node.now, filter=flood.vm_id),
        Gauge("upcalls", datapath, 2400.0, total=913_000),
        Gauge("lost_upcalls", datapath, 35.0, total=420),
        Gauge("megaflows", datapath, 21_000.0, 200_000.0, owner=flood.vm_id, share=0.93),
        Gauge("conntrack", datapath, 48_300.0, 262_144.0),
        Gauge("revalidation", datapath, 0.084),
        Gauge("zone", "1", 48_212.0, owner=flood.vm_id, share=0.99, note="estimated"),
    ]


@pytest.fixture
def term(request, monkeypatch):
    monkeypatch.setenv("TERM", request.param)
    look.glyphs.cache_clear()
    yield request.param
    look.glyphs.cache_clear()


@pytest.mark.parametrize(
    ("term", "size"),
    [("xterm", (80, 24)), ("xterm", (160, 50)), ("linux", (80, 24))],
    indirect=["term"],
)
async def test_the_screens_are_as_they_were(term, size):
    path, updates = HERE / f"snapshots/{term}-{size[0]}.txt", "UPDATE_SNAPSHOTS" in os.environ
    kept = (
        {} if updates else dict(each.split("\n", 1) for each in path.read_text().split("### ")[1:])
    )
    async with console(size, replay=str(RECORDING), at="end") as screen:

        def text():
            return "".join(f"{line.rstrip()}\n" for line in screen.text.splitlines())

        feed = screen.app.main.feed
        feed.engine.apply(traffic(feed.node))
        for name, keys in SCREENS.items():
            await screen.press(*keys)
            if updates:
                await screen.pilot.pause(0.4)
                kept[name] = text()
            try:
                await screen.until(lambda name=name: text() == kept[name], 10)
            except AssertionError:
                assert text() == kept[name], name
            if term == "linux":
                assert re.sub("[←→↑↓]", "", text()).encode("cp437")  # Its font has the arrows.
    if updates:
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(f"### {name}\n{shown}" for name, shown in kept.items()))
