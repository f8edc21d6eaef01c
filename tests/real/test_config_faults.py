"""The config source follows agents and files that change while it runs."""

import itertools
import subprocess
from types import SimpleNamespace

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.processes import scanner
from neutop.node.common.options import Options
from neutop.node.model.agents import Settings
from tests.driver import live
from tests.system import wait_for


def test_a_script_that_turns_into_an_agent_long_after_its_start_is_seen_immediately(monkeypatch):
    minutes = itertools.count(step=60)
    monkeypatch.setattr(scanner, "time", SimpleNamespace(monotonic=minutes.__next__))
    script = "echo; read go; exec -a neutron-l3-agent cat"
    with subprocess.Popen(["bash", "-c", script], stdin=-1, stdout=-1, bufsize=0) as agent:
        agent.stdout.readline()
        discovery = Discovery(Options())
        assert [discovery.services(fresh=True) for _ in range(5)] == [[]] * 5
        agent.stdin.write(b"go\nrunning\n")
        assert agent.stdout.readline() == b"running\n"
        assert [each.pids for each in discovery.services(fresh=True)] == [(agent.pid,)]
    wait_for(lambda: not discovery.services(fresh=True))


def test_a_file_that_is_broken_and_then_replaced_is_read_again(tmp_path):
    path = tmp_path / "neutron.conf"
    path.write_text("[DEFAULT]\nhost = a\n")

    def replace(text, until):
        path.with_suffix(".new").write_text(text)
        path.with_suffix(".new").rename(path)
        node.feed.refresh()
        node.until(lambda: node.health("config").state == until)

    with live("config", config_files=(str(path),)) as node:
        replace("[DEFAULT\n", until="stale")
        replace("[DEFAULT]\nhost = b\nrpc_response_timeout = 7\n", until="live")
        assert node.node.all(Settings) == {"": Settings("", "b", rpc_timeout=7)}
