"""A chassis with a real ovn-controller and ovs-vswitchd, and no Neutron."""

import json
import re
import time
import uuid

import pytest

from neutop.node import sources
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.servers import locate
from neutop.node.common.clock import WallClock
from neutop.node.common.options import Options
from neutop.node.diagnosis.boots.boot import boots_of
from neutop.node.feed.live import LiveFeed
from neutop.node.model.ovn import Binding
from neutop.node.model.ovn_health import Chassis, Progress
from tests.driver import Live, console, live
from tests.ovn import RUN, frozen, plug
from tests.real.test_ovn_central import findings, on_one_release
from tests.system import neutop, show, wait_for

VM, SUB, OTHER = (str(uuid.uuid5(uuid.NAMESPACE_OID, name)) for name in ("vm", "sub", "other"))


@pytest.fixture
def chassis(ovs, ovn):
    ovn.start_controller(ovs).nbctl("ls-add net")
    return ovs


def counters(ovn, daemon):
    words = ovn.appctl(daemon, "inc-engine/show-stats").split()
    return {
        words[at + 1]: (int(words[at + 4]), int(words[at + 7]), int(words[at + 10]))
        for at in range(0, len(words), 11)
    }


async def test_the_tabs_counters_equal_ovn_appctls(chassis, ovn):
    ovn.nbctl(f"lsp-add net {VM} -- lb-add web 172.16.0.1:80 10.0.0.2:80 -- ls-lb-add net web")
    plug(chassis, VM)
    ovn.nbctl(f"wait-until Logical_Switch_Port {VM} up=true")
    ovn.nbctl("--wait=hv sync")

    def agree():
        """A leaf counts every run of the engine, those that these questions cause included."""
        rows = screen.app.main.feed.engine.table(screen.app.main.pane.view).rows.values()
        for daemon in "ovn-northd", "ovn-controller":
            theirs, own = counters(ovn, daemon), [row for row in rows if row.daemon == daemon]
            if {row.node for row in own} != theirs.keys():
                return False
            for row in own:
                recomputes, *rest = theirs[row.node]
                same = row.recomputes <= recomputes if row.leaf else row.recomputes == recomputes
                if not (same and [row.computes, row.cancels] == rest):
                    return False
        return True

    async with console(size=(140, 40)) as screen:
        await screen.press("7")
        await screen.sees(f"ovn-northd {ovn.release}", f"ovn-controller {ovn.release}")
        await screen.until(agree)
        shown = [f"{number:,}" for number in counters(ovn, "ovn-northd")["lflow"]]
        await screen.until(lambda: screen.line(" lflow ").split()[-5:-2] == shown)
        assert "ovn-northd-loop" in screen.text
        await screen.press("tab", "tab")
        await screen.sees("[Propagation]", "node-1", "standalone")
        await screen.press("tab", "tab", "tab")
        await screen.sees("[Load balancers]", "172.16.0.1:80", "10.0.0.2:80")
    assert ovn.nbctl("get NB_Global . nb_cfg") == "2\n"  # The fixture's, and this test's.


def test_a_boot_has_ovns_stages_and_says_which_one_it_waits_in(chassis, ovn):
    def waits(text):
        node.until(lambda: any(text in (row.note or "") for row in node.rows("boots")))

    with live() as node:
        plug(chassis, VM)
        waits("northbound has no such logical port")
        with ovn.frozen("ovn-controller"):
            with ovn.frozen("ovn-northd"):
                ovn.nbctl(f"lsp-add net {VM} -- lsp-set-options {VM} requested-chassis=node-9")
                waits("northd has not")
            waits("its requested chassis is node-9")
            ovn.nbctl(f"lsp-set-options {VM} requested-chassis=node-1")
            waits("ovn-controller has not")
        node.until_rows("boots", "outcome=up")
        node.until(lambda: (binding := node.node.get(Binding, VM)) and binding.up)
        (boot,) = boots_of(node.node, VM[:11])
    seen = [stage.name for stage in boot.stages if stage.ended]
    assert seen == ["added", "ofport", "logical", "bound", "claimed", "installed", "ovn-up"]
    ready = neutop("wait", "port", VM[:8])
    assert "Ready" in ready.stdout
    assert "the port may be disabled" in ready.stderr


@on_one_release
def test_a_trunk_comes_from_parent_name_and_tag_and_routers_have_their_mac_bindings(chassis, ovn):
    ovn.nbctl(f"lsp-add net {VM} -- ls-add vlan -- lsp-add vlan {SUB} {VM} 100")
    ovn.nbctl("ls-add far")
    for router, switch, n in ("near", "vlan", 1), ("away", "far", 2):
        ovn.nbctl(
            f"--wait=sb lr-add {router}"
            f" -- lrp-add {router} lrp-{n} 02:00:00:00:00:0{n} 10.0.{n}.1/24"
            f" -- lsp-add {switch} to-{n} -- lsp-set-type to-{n} router"
            f" -- lsp-set-options to-{n} router-port=lrp-{n}"
        )
        datapath = ovn.sbctl(f"get Port_Binding lrp-{n} datapath").strip()
        ovn.sbctl(
            f'create MAC_Binding logical_port=lrp-{n} ip=10.0.{n}.9 mac="02:00:00:00:09:0{n}"'
            f" datapath={datapath}"
        )
    plug(chassis, VM)
    neutop("wait", "trunk", VM)
    (trunk,) = show("trunks")
    assert (trunk["parent_id"], trunk["subports"], trunk["wired"]) == (VM, 1, 1)
    learned = [
        (r["namespace"], r["device"], r["ip"], r["mac"]) for r in show("arp", "--filter", "lrp")
    ]
    assert learned == [("near", "lrp-1", "10.0.1.9", "02:00:00:00:09:01")]
    with live("ovsdb", "ovn-sb") as node:
        with ovn.frozen("ovn-controller"):
            ovn.nbctl(f"lsp-add vlan {OTHER} {VM} 101")
            (row,) = node.until_rows("subports", "vlan=101")
            assert (row.port_id, row.wired, row.problem) == (OTHER, False, "not claimed")
        node.until_rows("trunks", "wired=2 problem=")
        chassis.vsctl(f"del-port tap{VM[:11]}")
        node.until(lambda: not node.rows("trunks") and not node.rows("subports"))


def hide_central_daemons(monkeypatch):
    """As on a node that is only a chassis."""
    monkeypatch.setenv("OVN_RUNDIR", "/run/nothing")
    find, central = Discovery.daemon, ("ovn-northd", "ovsdb-server-nb", "ovsdb-server-sb")
    monkeypatch.setattr(
        Discovery, "daemon", lambda self, name: None if name in central else find(self, name)
    )


@on_one_release
def test_two_chassis_fight_and_each_reads_only_its_own_rows(chassis, ovn, netns, monkeypatch):
    ovn.nbctl(f"lsp-add net {VM} -- lsp-add net {OTHER}")
    with ovn.second_chassis(netns()) as rival:
        plug(rival, OTHER)
        plug(chassis, VM)
        ovn.sbctl(f"wait-until Port_Binding {OTHER} up=true")
        assert len(show("ovn-propagation", "--filter", "hop=chassis")) == 2
        hide_central_daemons(monkeypatch)
        ovn.appctl(
            RUN / "ovnsb_db.ctl",
            "vlog/set",
            "jsonrpc:file:dbg",
        )
        ovn.appctl(RUN / "ovnsb_db.ctl", "vlog/disable-rate-limit", "jsonrpc")
        with live() as node:
            assert [*node.node.all(Binding), *node.node.all(Progress)] == [VM, "node-1"]
            assert [each.name for each in node.node.all(Chassis).values()] == ["node-1"]
            assert "knows of no northbound" in node.health("ovn-nb").reason
            assert not node.rows("findings", "subject=ovn-nb|amqp|openvswitch-agent")
            asked = re.findall(r'received request.*"neutop".*', (RUN / "sb.log").read_text())
            assert "Port_Binding" in "".join(asked)
            assert not re.search("Logical_Flow|MAC_Binding", "".join(asked))
            plug(rival, VM)
            (fight,) = node.until(lambda: findings(node, "ovn-port-fight"))
            assert fight.summary == "node-1 and node-2 take it from each other"
        # The log has only this chassis's claims, so it shows the fight later than the database.
        from_log = "--log", RUN / "ovn-controller.log", "--filter", "code=ovn-port-fight"
        wait_for(
            lambda: [row for row in show("findings", *from_log) if row["severity"] == "critical"],
            60,
        )
    assert len(show("findings", *from_log)) == 1


@on_one_release
def test_a_stuck_switch_leaves_a_port_claimed_and_the_chassis_lagging(chassis, ovn):
    ovn.nbctl(f"--wait=hv lsp-add net {VM}")
    tap = plug(chassis, OTHER)
    made = (sources.create(name, Discovery(Options())) for name in ("ovsdb", "ovn-nb", "ovn-sb"))
    began = time.time()
    # The clock runs fast, so that the findings' ten seconds of grace need not be sat out.
    with LiveFeed(
        made, WallClock(lambda: began + 10 * (time.time() - began)), diagnose=True
    ) as feed:
        node = Live(feed)
        feed.settle(30)
        with frozen(chassis.vswitchd):
            chassis.vsctl(f"--no-wait set Interface {tap} external_ids:iface-id={VM}")
            ovn.nbctl("--wait=sb sync")
            node.until_rows("ovn-propagation", "name=node-1 behind=1")
            node.until_rows("boots", "claimed")
            (lag,) = node.until(lambda: findings(node, "ovn-chassis-lag"))
            (claimed,) = node.until(lambda: findings(node, "ovn-not-installed"))
            assert (lag.subject, claimed.subject) == ("chassis node-1", f"port {tap}")
        node.until(lambda: not node.rows("findings", "code=ovn-chassis-lag|ovn-not-installed"))


@on_one_release
def test_a_controller_that_was_stopped_before_neutop_started_is_missed(chassis, ovn):
    ovn.appctl("ovn-controller", "exit", "--restart")
    ovn.processes.pop("ovn-controller").wait()
    with live() as node:
        assert node.until_rows("findings", "code=ovn-daemon-down")[0].subject == "ovn-controller"


@on_one_release
def test_why_says_that_changes_do_not_reach_a_port_that_is_up(chassis, ovn):
    def said():
        return json.loads(neutop("why", VM, "--json", expect=(0, 1)).stdout)["rows"][0]["verdict"]

    ovn.nbctl(f"lsp-add net {VM}")
    plug(chassis, VM)
    ovn.nbctl(f"wait-until Logical_Switch_Port {VM} up=true")
    wait_for(lambda: "no effect" not in said())
    chassis.vsctl("set Open_vSwitch . external_ids:ovn-remote=tcp:127.0.0.1:16699")
    wait_for(lambda: "is not connected to southbound, so changes" in said(), 30, 1)


@on_one_release
def test_a_port_that_gets_another_mac_or_is_deleted_under_its_vm(chassis, ovn):
    def not_ready():
        done = neutop("wait", "port", VM, "--timeout", 1, expect=(0, 1))
        return done.stdout + done.stderr if done.returncode else ""

    ovn.nbctl(f"lsp-add net {VM} -- lsp-set-addresses {VM} fa:16:3e:00:00:0a")
    tap = plug(chassis, VM)
    chassis.vsctl(f'set Interface {tap} external_ids:attached-mac="FA:16:3E:00:00:0A"')
    wait_for(lambda: not not_ready())
    with live() as node:
        ovn.nbctl(f"--wait=hv lsp-set-addresses {VM} fa:16:3e:00:00:0b")
        wait_for(lambda: "OVN has its MAC as fa:16:3e:00:00:0b" in not_ready())
        node.until_rows("findings", "code=ovn-mac-differs")
    ovn.nbctl(f"--wait=hv lsp-del {VM}")
    wait_for(lambda: "southbound has no binding" in not_ready())
    (row,) = json.loads(neutop("why", VM, "--json", expect=1).stdout)["rows"]
    assert row["cause"] == "ovn-no-port" and "sync" in row["cure"]


@on_one_release
def test_a_database_file_leads_to_no_server_that_it_names(chassis, ovn):
    assert locate(Discovery(Options()), "sb").remotes == (ovn.sb,)
    assert locate(Discovery(Options(ovsdb=f"file:{chassis.database}")), "sb").remotes == ()
