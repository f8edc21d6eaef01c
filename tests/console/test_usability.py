"""What an operator expects of the tables and the forms."""

from dataclasses import replace

import pytest

from neutop.commands.subports import request
from neutop.console.cli.demo import RECORDING
from neutop.console.tui.keys import default_keys
from neutop.node.common.errors import BadInput
from neutop.node.diagnosis.boots.table import boot_of
from neutop.node.model.cloud import Subport, Trunk
from neutop.node.model.jobs import Job
from neutop.node.model.kernel import Link, Namespace, Neighbour
from neutop.node.model.status import Health
from neutop.node.model.switch import Bridge, Port
from neutop.node.queries import why
from neutop.widgets.completion import complete_path
from tests.driver import console
from tests.recordings import START, recorded
from tests.switch import vm_port

TRUNK_ID, PARENT, SUBPORT = (vm_port(n)[0] for n in range(3))
BRIDGE = f"tbr-{TRUNK_ID[:10]}"
LIVE = [Health(name, "live", START) for name in ("ovsdb", "api", "jobs")]
JOB = Job("1", "subports-add", "Add 1 subport to trunk db-gw", "running", START)
HALF_WIRED = (
    Bridge(BRIDGE, ""),
    Trunk(TRUNK_ID, PARENT, "db-gw", subports=(Subport(SUBPORT, 100),)),
    Port("tap-vm", BRIDGE, iface_id=PARENT, vm_id="vm", trunk_id=TRUNK_ID),
    Port("tpt-1", BRIDGE, "patch", iface_id=PARENT),
    Port("tpi-1", "br-int", "patch", iface_id=PARENT),
    Port("spt-1", BRIDGE, "patch", tag=100, iface_id=SUBPORT),
    Port("spi-1", "br-int", "patch", iface_id=SUBPORT),
)


def recording(tmp_path, first, *later):
    with recorded(tmp_path / "a.neutop", [*LIVE, *first]) as step:
        step(1)
        step(5, *later)
        step(20)
    return {"replay": str(tmp_path / "a.neutop"), "at": "start+1"}


async def test_bridges_opens_on_br_int_with_the_vms_first(ovsdb):
    ovsdb.vsctl("add-br br-ex -- add-br br-int -- add-port br-int int-br-ex")
    ovsdb.add_vm_ports("br-int", [1])
    async with console() as screen:
        await screen.press("3")
        await screen.sees("Ports on br-int", "int-br-ex")
        await screen.press("enter")
        assert screen.row.name == vm_port(1)[1]


async def test_every_page_of_columns_has_the_name(tmp_path):
    async with console((50, 24), **recording(tmp_path, HALF_WIRED)) as screen:
        await screen.press("4", "enter")
        await screen.sees("Subports of db-gw")
        await screen.press("right")
        await screen.sees("columns 2/")
        assert SUBPORT[:8] in screen.line(" 100 ")


async def test_the_cursor_stays_on_its_job_when_another_starts(tmp_path):
    newer = replace(JOB, id="2", title="Another", started=START + 5)
    async with console(**recording(tmp_path, [JOB], newer)) as screen:
        await screen.press("9")
        await screen.sees("Add 1 subport")
        await screen.press("greater_than_sign")
        await screen.sees("Another")
        assert screen.row.id == "1"


async def test_a_jobs_work_in_progress_is_not_a_fault(tmp_path):
    failed = replace(JOB, state="failed")
    async with console((120, 24), **recording(tmp_path, [*HALF_WIRED, JOB], failed)) as screen:
        await screen.press("4")
        await screen.sees("job 1 is running: 0 of 1 ready")
        assert "✖" not in screen.line("job 1")
        await screen.press("greater_than_sign")
        await screen.sees("✖ db-gw", "1 subport with no local VLAN yet")


async def test_the_form_shows_the_trunks_name_and_completes_a_file(tmp_path, monkeypatch):
    asked = []

    def addition(**answers):
        asked.append(answers)
        raise BadInput("this is far enough")

    monkeypatch.setattr(request, "addition", addition)
    monkeypatch.chdir(tmp_path)
    for name in "vlans-a.csv", "vlans-b.csv":
        (tmp_path / name).touch()
    async with console() as screen:
        screen.app.main.feed.engine.apply(HALF_WIRED)
        await screen.press("4")
        await screen.sees("db-gw")
        await screen.press("n")
        await screen.sees("Add subports")
        assert "db-gw" in screen.line("Trunk     ") and TRUNK_ID not in screen.text
        await screen.press(*["tab"] * 4, "v", "tab")
        await screen.sees("vlans-a.csv  vlans-b.csv")
        await screen.press("b", "tab", "tab")
        await screen.sees("the lowest free VLANs")
        await screen.press("enter")
        await screen.until(lambda: asked)
    assert (asked[0]["trunk"], asked[0]["file"]) == (TRUNK_ID, "vlans-b.csv")


@pytest.mark.parametrize("text", ["/no/such/", "a\0b/c", "~nobody-at-all/x"])
def test_a_path_that_cannot_be_listed_is_left_as_it_is(text):
    assert complete_path(text) == (text, [])


async def test_the_overview_has_the_whole_verdict_of_a_waiting_port_at_80x24():
    async with console(replay=str(RECORDING), at="start+30") as screen:
        await screen.press("space")
        node = screen.app.main.feed.node
        (answer,) = why.from_facts(node, "db-gw-0")
        assert answer.boot.outcome == "waiting" and len(answer.verdict.text) > 80
        await screen.until(lambda: answer.verdict.text in " ".join(screen.text.split()))
        await screen.sees("CPU pressure", "4 bridges")


async def test_a_remedy_that_does_not_fit_on_the_overview_is_marked_and_opens_whole(tmp_path):
    remedy = f"Run this: {'ovs-vsctl set Port tap tag=1 ' * 6}the-end"
    broken = Health("netlink", "stale", START, "it stopped", remedy)
    async with console(**recording(tmp_path, [broken])) as screen:
        await screen.sees("it stopped")
        await screen.press("tab", "tab", "down")
        await screen.sees("Remedy: Run this:", "[...]")
        assert "the-end" not in screen.text
        await screen.press("enter")
        await screen.sees("the-end")


async def test_the_verdict_is_whole_at_80x24_all_through_the_demo():
    async with console(replay=str(RECORDING), at="start+5") as screen:
        feed, checked = screen.app.main.feed, 0
        await screen.press("2")
        while not feed.ended:
            await screen.press("greater_than_sign")
            if screen.row:
                verdict = why.explain(feed.node, boot_of(feed.node, screen.row)).verdict
                words = " ".join(f"{verdict.text} {verdict.remedy}".split())
                await screen.until(
                    lambda w=words: w in " ".join(screen.text.replace("│", "").split())
                )
                assert "[...]" not in screen.text and "enter: evidence" in screen.text
                checked += 1
        assert checked > 3


async def test_a_setting_that_uses_the_key_0_still_works():
    async with console(keymap=default_keys() | {"help": "0"}) as screen:
        await screen.press("0")
        await screen.sees("Go to a tab")


async def test_htops_function_keys_work(tmp_path):
    async with console(**recording(tmp_path, HALF_WIRED)) as screen:
        await screen.press("3")
        for key, title in ("f1", "─ Help"), ("f3", "─ Find"), ("f6", "─ Sort by"), ("f4", "Filter"):
            await screen.press(key)
            await screen.sees(title)
            await screen.press("escape")
            await screen.stops_seeing(title)
        await screen.press("f10")
    assert screen.app.return_code == 0


async def test_a_dialog_offers_more_only_if_it_has_more(tmp_path):
    async with console(**recording(tmp_path, [JOB])) as screen:
        await screen.press("9", "d")
        await screen.sees("─ Details", "esc close")
        assert "pgdn" not in screen.text
        await screen.press("escape", "question_mark")
        await screen.sees("pgdn more")


async def test_neighbours_are_in_the_order_of_their_addresses(tmp_path):
    addresses = ["10.0.0.9", "10.0.0.10", "fd00::6", "fd00::30", "fd00::2fa"]
    facts = [Neighbour("ns", "eth0", ip, None, "STALE") for ip in sorted(addresses)]
    facts += [Health("netlink", "live", START), Namespace("ns"), Link("ns", "eth0")]
    async with console(**recording(tmp_path, facts)) as screen:
        await screen.press("5")
        await screen.sees(*addresses)
        assert sorted(addresses, key=screen.text.index) == addresses
