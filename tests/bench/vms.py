"""The open VMs tab on real ports, beside `ovs-ofctl dump-ports` at the same interval.

./dev bench vms [PORTS]
"""

import resource
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

from neutop.node.sources.datapath.pace import RATES, Pace
from tests.bench.measure import limit, process
from tests.bench.watched import Watched, cpu_seconds
from tests.guests import plugged
from tests.switch import Switch
from tests.system import NEUTOP, sh

SECONDS = 24


@contextmanager
def all_sending(vms):
    """A frame or two a second on each port, so that every row changes at every sample."""
    stop = threading.Event()

    def send():
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sock:
            turn = 0
            while not stop.wait(0.7):
                turn += 1
                for vm in vms:
                    sock.sendto(bytes(60 + turn % 50), (vm.tap, 0))

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def percent(cpu, action):
    before, began = cpu(), time.monotonic()
    action()
    return 100 * (cpu() - before) / (time.monotonic() - began)


def children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def dump_ports(interval):
    for _ in range(round(SECONDS / interval)):
        process("ovs-ofctl", "dump-ports", "br-int")()
        time.sleep(interval)


def recording_growth(path):
    """Bytes a second, once the first facts are written."""
    with subprocess.Popen([NEUTOP, "record", path], stdout=subprocess.DEVNULL) as recorder:
        time.sleep(6)
        before = path.stat().st_size
        time.sleep(30)
        growth = (path.stat().st_size - before) / 30
        recorder.terminate()
    return growth


def main(ports):
    pace = Pace()
    pace.want([RATES], for_ever=True)
    interval = pace.interval(ports, hurried=False)
    with closing(Switch("/run/openvswitch").start().start_vswitchd()) as switch:
        switch.add_bridge("br-int")
        sh("ovs-ofctl del-flows br-int")
        with plugged(switch, ports) as vms:
            with Watched(NEUTOP) as screen:

                def share():
                    return percent(
                        lambda: cpu_seconds(screen.process.pid), lambda: time.sleep(SECONDS)
                    )

                screen.sees(f"{ports + 1:,} ports")
                time.sleep(25)  # Until it rests.
                with all_sending(vms):
                    limit("the idle Overview, share of a core", share(), 1.2, "%")
                    screen.press("0")
                    limit("first figures", screen.sees(r" B/s"), 3, " s")
                    time.sleep(5)
                    limit(f"the VMs tab, {ports:,} ports all changing", share(), 3, "%")
                time.sleep(8 * interval)  # Until the trends are empty.
                limit("the same with no traffic", share(), 3, "%")
            peer = percent(children, lambda: dump_ports(interval))
            print(f"  ovs-ofctl dump-ports every {interval:.2g} s, into /dev/null: {peer:.2g}%")
            with all_sending(vms):
                growth = recording_growth(Path("/run/vms.neutop"))
            print(f"a recording grows by {growth:.0f} bytes a second")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
