"""The console on a recording, and the key that makes one."""

import os
import re

import pytest

from neutop.console.cli.demo import RECORDING
from neutop.console.tui import bars
from neutop.node.engine.state import Node
from neutop.node.model.checks import CheckResult
from neutop.node.model.status import Finding, Health
from neutop.node.model.switch import Bridge, Port, Switch
from tests.driver import console
from tests.recordings import START, recorded, replayed
from tests.system import NEUTOP, NOBODY, neutop, wait_for
from tests.terminal import terminal

BROKEN = Finding(
    "arp-missing", "critical", "router edge", "3 missing", START, cure="neutop arp repopulate"
)


@pytest.fixture
def night(tmp_path):
    """Ten minutes, with a new port in each."""
    first = Bridge("br-int", ""), Health("ovsdb", "live", START)
    with recorded(tmp_path / "night.neutop", first) as step:
        for second in range(1, 601):
            step(second, Port(f"tap{second // 60}", "br-int"), *[BROKEN] * (second >= 200))
    return str(tmp_path / "night.neutop")


async def test_seeking_and_playing(night):
    async with console(replay=night, at="start+1") as screen:
        await screen.press("3")
        await screen.sees("REPLAY  compute-7", "paused  1x", "0:01 of 10:00", "08:00:01", "tap0")
        await screen.press("greater_than_sign", "right_curly_bracket")
        await screen.sees("0:41 of")
        await screen.press("at", *"8:11", "enter")
        await screen.sees("outside the recording")
        await screen.press("backspace", "backspace", *"05", "enter")
        await screen.sees("5:00 of", "tap5")
        await screen.press("less_than_sign")
        await screen.stops_seeing("tap5")
        await screen.press(*["plus"] * 9, "minus", "space")
        await screen.sees("ended   300x", "tap10")
        await screen.press(*["minus"] * 8, "space")
        await screen.sees("playing 1x")
        assert "tap10" not in screen.text


async def test_a_finding_is_one_key_away_and_nothing_can_be_run(night):
    async with console(replay=night) as screen:
        await screen.sees("playing")
        await screen.press("right_square_bracket")
        await screen.sees("paused", "3:20 of", "✖ router edge")
        await screen.press("r")
        await screen.sees("Cannot repair: this is a replay")
        await screen.press("right_square_bracket")
        await screen.sees("No finding appears after this")
        await screen.press("8", "X")
        await screen.sees("No check had been run", "Cannot run all: this is a replay")
        assert not screen.app.main.feed.node.all(CheckResult)
        assert not os.path.exists(os.environ["NEUTOP_STATE_DIR"])


async def test_a_damaged_stretch_is_refused_and_the_rest_stays_open(tmp_path):
    with recorded(path := tmp_path / "a") as step:
        for second in range(1, 4000):
            step(second)
    data = path.read_bytes()
    path.write_bytes(data[:2000] + b"oops" + data[2004:])
    async with console(replay=str(path), at="end") as screen:
        await screen.press("at", *"start", "enter")
        await screen.sees("That part is damaged", "1:06:39 of 1:06:39")
    assert "is damaged" in neutop("replay", path, "--save", tmp_path / "b", expect=2).stderr
    assert not (tmp_path / "b").exists()


async def test_every_tab_opens_on_the_demo():
    async with console((160, 50), replay=str(RECORDING), at="end") as screen:
        shown = "1Sources", "2db-gw", "3br-int", "4Subports of", "5qrouter-", "6replied", "9done"
        for each in shown:
            await screen.press(each[0])
            await screen.sees(each[1:], "REPLAY")


async def test_one_key_saves_what_the_console_has_seen(ovsdb):
    ovsdb.vsctl("add-br br-int -- add-port br-int tap1")
    async with console((200, 24)) as screen:
        await screen.press("3")
        await screen.sees("tap1")
        then = screen.app.main.feed.node.now
        ovsdb.vsctl("del-port tap1")
        await screen.stops_seeing("tap1")
        await screen.press("w")
        path = (await screen.until(lambda: re.search(r"Saved .* to (\S+)", screen.text)))[1]
    with replayed(path) as replay:
        assert list(replay.node.all(Port)) == ["br-int"]
        replay.seek(then)
        assert "tap1" in replay.node.all(Port)


async def test_a_copied_tree_is_marked_and_runs_nothing(tmp_path):
    (tmp_path / "etc/neutron").mkdir(parents=True)
    (tmp_path / "etc/neutron/neutron.conf").write_text("[DEFAULT]\n")
    async with console(root=str(tmp_path)) as screen:
        await screen.press("8", "X")
        await screen.sees(" COPY ", "Cannot run all: this is a copy")
        await screen.press("9")
        await screen.sees("Unknown: a copy's jobs")


def test_on_ovn_the_southbound_database_has_the_brokers_light():
    node = Node()
    node.apply([Switch(None, False, ovn=True)])
    header = bars.header(node, 78, "compute-7", "", paused=False).plain
    assert "ovn-sb" in header and "amqp" not in header


def test_the_demo_plays_by_itself_for_a_user_with_nothing(tmp_path):
    with terminal(tmp_path, "env", "TERM=linux", *NOBODY, NEUTOP, "demo") as screen:
        screen.sees("REPLAY", "playing", "ovsdb +")
        screen.press("]")
        screen.sees("paused", "Remedy")
        font = {*bytes(range(256)).decode("cp437"), *"←→"}  # The codec lacks the font's arrows.
        wait_for(lambda: set(screen.text()) <= font)
        screen.press("q")
        screen.sees("exit 0")
