"""``lb apply`` while things change and fail around it."""

import select
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest

from neutop.commands.jobs.runner import Runner
from neutop.commands.lb import apply, transactions
from neutop.commands.lb.operation import ApplyOptions
from neutop.node.clients.discovery import Discovery
from neutop.node.common.options import Options
from tests.balancers import Balancers
from tests.checking import certificate
from tests.ovn import NEW, RUN
from tests.system import NEUTOP, neutop, wait_for
from tests.terminal import terminal

pytestmark = pytest.mark.parametrize("ovn", [NEW], indirect=True)
WEB = "web,192.0.2.1,10.0.0.1,,pool\n"


@pytest.fixture
def lb(ovn, tmp_path):
    return Balancers(ovn, tmp_path)


def planned(lb, text, **options):
    return apply.plan(Discovery(Options(**options)), str(lb.file(text)), ApplyOptions(wait=False))


class Tap:
    """Relays to northbound, and stops at the first write: no real server does so on cue."""

    def __init__(self, *, deliver):
        self.deliver, self.reached, self.release = deliver, threading.Event(), threading.Event()
        self.remote, self.cut = "unix:/run/ovn/tap.sock", False
        self.listener = socket.create_server(self.remote[5:], family=socket.AF_UNIX)

    def accept(self):
        while True:
            try:
                client, _ = self.listener.accept()
            except OSError:
                return
            threading.Thread(target=self.relay, args=[client], daemon=True).start()

    def relay(self, client):
        with client, socket.socket(socket.AF_UNIX) as server, suppress(ConnectionError):
            server.connect(str(RUN / "ovnnb_db.sock"))
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                last = b"neutop lb apply" in data and not self.reached.is_set()
                if self.deliver or not last:
                    (server if source is client else client).sendall(data)
                if last:
                    if self.deliver:
                        select.select([server], [], [])
                    self.reached.set()
                    self.release.wait()
                    if self.cut:
                        return


@contextmanager
def tapped(*, deliver):
    tap = Tap(deliver=deliver)
    threading.Thread(target=tap.accept, daemon=True).start()
    try:
        yield tap
    finally:
        tap.release.set()
        tap.listener.shutdown(socket.SHUT_RDWR)
        tap.listener.close()


def test_whatever_changed_after_the_plan_fails_the_job_and_nothing_is_written(ovn, lb):
    ovn.nbctl("ls-add red -- lb-add old 192.0.2.9 10.0.0.9")
    text = "name,vip,backends,switch\nfresh,192.0.2.1,10.0.0.1,red\nold,192.0.2.9,10.0.0.1,red"
    for change, back in (
        ("lb-add old 192.0.2.8 10.0.0.8", "lb-del old 192.0.2.8"),
        ("lb-add fresh 192.0.2.8 10.0.0.8", "lb-del fresh"),
        ("ls-lb-add red old", "ls-lb-del red old"),
        ("ls-del red", "ls-add red"),
        ("lb-del old", "lb-add old 192.0.2.9 10.0.0.9"),
        ("set Load_Balancer old external_ids:ls_refs=x", "ls-list"),
    ):
        plan = planned(lb, text)
        ovn.nbctl(change)
        outcome = Runner().run(plan)
        assert "changed after it was planned, so nothing was written" in outcome.text, change
        assert (outcome.state, lb.transactions()) == ("failed", 0)
        ovn.nbctl(back)


def test_among_many_new_names_only_a_clash_fails_the_job(ovn, lb):
    text = "".join(f"lb-{n},192.0.2.1,10.0.0.1\n" for n in range(transactions.SCANS + 1))
    plan = planned(lb, text)
    ovn.nbctl("lb-add lb-7 192.0.2.8 10.0.0.8")
    assert "lb-7 changed after it was planned" in Runner().run(plan).text
    ovn.nbctl("set Load_Balancer lb-7 name=other")
    assert (Runner().run(plan).state, lb.transactions()) == ("done", 1)


def test_a_change_to_a_later_batch_stops_the_first_and_a_restart_stops_none(ovn, lb, monkeypatch):
    monkeypatch.setattr(transactions, "BATCH", 1)
    ovn.nbctl("lb-add old 192.0.2.9 10.0.0.9")
    text = WEB + "old,192.0.2.9,10.0.0.1"
    plan = planned(lb, text)
    ovn.nbctl("lb-add old 192.0.2.8 10.0.0.8")
    assert (Runner().run(plan).state, lb.transactions()) == ("failed", 0)
    plan = planned(lb, text)
    ovn.stop("nb")
    ovn.start_database("nb")
    assert (Runner().run(plan).state, lb.transactions()) == ("done", 3)


def test_a_row_changed_while_the_prompt_waits_is_not_overwritten(ovn, lb, tmp_path):
    ovn.nbctl("lb-add web 192.0.2.1 10.0.0.9")
    with terminal(tmp_path, NEUTOP, "lb", "apply", lb.file(WEB), size=(160, 24)) as screen:
        screen.sees("[y/N]")
        ovn.nbctl("--may-exist lb-add web 192.0.2.1 10.0.0.7")
        before = lb.state()
        screen.press("y", "Enter")
        screen.sees("load balancer web changed after it was planned", "exit 1")
    assert lb.state() == before


@pytest.mark.parametrize("deliver", [True, False], ids=["answer lost", "request lost"])
def test_a_transaction_in_doubt_is_read_back_and_takes_effect_once(lb, deliver):
    with tapped(deliver=deliver) as tap:
        tap.cut = True
        tap.release.set()
        said = lb.apply(WEB, "--ovn-nb", tap.remote).stderr
    assert "reading back" in said and ("had been committed" in said) == deliver
    assert (lb.state()["pool"], lb.transactions()) == ({"web"}, 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_job_stopped_between_transactions_is_resumed_and_undone(ovn, lb, number):
    count = transactions.BATCH + 5
    text = "".join(f"lb-{n},192.0.2.1:{n + 1},10.0.0.1:80,,pool\n" for n in range(count))
    with tapped(deliver=True) as tap:
        command = [NEUTOP, "lb", "apply", lb.file(text), "--yes", "--ovn-nb", tap.remote]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            assert tap.reached.wait(60)
            process.send_signal(number)
            tap.release.set()
        assert process.returncode == (1 if number == signal.SIGINT else -number)
        assert len(lb.state()["pool"]) == transactions.BATCH - 1
        if number == signal.SIGKILL:
            assert "create 6" in neutop("jobs", "resume", "--yes").stdout
            assert (len(lb.state()["pool"]), lb.transactions()) == (count, 2)
        else:
            assert "create 6" in neutop("jobs", "resume", "--dry-run").stdout
        neutop("jobs", "undo", "--yes")
    assert lb.state() == {}


def test_it_writes_to_a_clusters_leader_over_ssl(ovn, tmp_path):
    own = certificate(tmp_path / "own.pem", 30)
    keys = {
        "private_key": str(own.with_suffix(".key")),
        "certificate": str(own),
        "ca_cert": str(own),
    }
    flags = [f"--{name.replace('_', '-')}={path}" for name, path in keys.items()]
    first, second = (f"unix:{RUN}/raft{n}" for n in range(2))
    ovn.run("ovsdb-tool", "create-cluster", RUN / "0.db", ovn.schema("nb"), first)
    ovn.run("ovsdb-tool", "join-cluster", RUN / "1.db", "OVN_Northbound", second, first)
    for n in range(2):
        listen = f"--remote=pssl:664{n}:127.0.0.1", f"--unixctl={RUN}/{n}.ctl"
        ovn.spawn(f"member{n}", "ovsdb-server", RUN / f"{n}.db", *listen, *flags)
    log = RUN / "member1.log"
    wait_for(lambda: log.exists() and "is leader for term" in log.read_text())
    leader, follower = "ssl:127.0.0.1:6640", "ssl:127.0.0.1:6641"
    lb = Balancers(ovn, tmp_path, f"--db={leader}", *flags)
    ovn.nbctl(f"{lb.options} init")
    assert "not the leader" in lb.apply(WEB, "--ovn-nb", follower, *flags, expect=3).stderr
    plan = planned(lb, WEB, ovn_nb=f"ssl:127.0.0.1:1,{follower},{leader}", **keys)
    assert Runner().run(plan).state == "done"
    assert lb.state()["pool"] == {"web"}
