"""One node, over real sshd."""

import hashlib
import json
import os
import signal
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from neutop.node.common.errors import Unavailable
from neutop.node.common.options import Options
from neutop.node.remote import push
from neutop.node.remote.api import Gateway
from tests.sshd import USER
from tests.system import NEUTOP, neutop, sh, show, wait_for
from tests.terminal import terminal

MAC, TOKEN = "fa:16:3e:00:00:01", "the-operators-token"


@pytest.fixture
def node(nodes):
    node = nodes[0]
    node.sh("ip netns add ns")
    node.sh("ip -n ns link add eth0 up type veth peer name peer0")
    yield node
    node.sh("ip netns del ns")
    node.sh("rm -rf /var/lib/neutop", push.CACHE)


def sheet(count):
    rows = (f"ns,eth0,10.1.{n >> 8}.{n & 255},{MAC}\n" for n in range(count))
    return "namespace,device,ip,mac\n" + "".join(rows)


def entries(node):
    return len(node.sh("ip -n ns neigh show nud permanent").splitlines())


def test_a_command_runs_there_with_its_input_and_its_status(node):
    repopulate = "--host", f"{USER}@cmp-1", "arp", "repopulate", "--from", "-"
    assert "add --yes" in neutop(*repopulate, stdin=sheet(3), expect=2).stderr
    assert (
        "--read-only" in neutop(*repopulate, "-y", "--read-only", stdin=sheet(3), expect=2).stderr
    )
    assert entries(node) == 0
    assert "Job 1 done" in neutop(*repopulate, "--yes", stdin=sheet(3)).stdout
    assert entries(node) == 3
    (job,) = show("jobs", "--host", "cmp-1")
    assert job["state"] == "done" and "node" not in job
    assert show("jobs") == []


def test_shell_syntax_in_an_argument_stays_text(node):
    word = "a b'; touch /run/ran; $(touch /run/ran)"
    done = neutop("--host", "cmp-1", "show", word, expect=2)
    assert word in done.stderr and not node.path("/run/ran").exists()


def test_the_console_and_a_question_use_this_terminal(node, tmp_path):
    node.path("/run/arp.csv").write_text(sheet(2))
    command = "env", "-u", "COLUMNS", "-u", "LINES", NEUTOP, "--host", "cmp-1"
    with terminal(tmp_path, *command, "arp", "repopulate", "--from", "/run/arp.csv") as screen:
        screen.sees("Make 2 changes? [y/N]")
        screen.press("y", "Enter")
        screen.sees("[y/N] y\n", "Job 1 done", "exit 0")
    with terminal(tmp_path, *command, "show", "jobs", "--watch") as screen:
        screen.sees("jobs: 1 rows")
        screen.press("C-c")
        screen.sees("exit 130")
    with terminal(tmp_path, *command) as screen:
        screen.sees("neutop cmp-1", "q quit")
        sh(f"{screen.tmux} resize-window -x 160 -y 30")
        screen.sees("Details")
        screen.press("q")
        screen.sees("exit 0")
    wait_for(lambda: not node.neutops())


def test_a_job_goes_on_when_the_connection_is_cut_and_can_be_followed(node, tmp_path):
    count, journal = 30_000, node.path("/var/lib/neutop/jobs")
    node.path("/run/arp.csv").write_text(sheet(count))
    # Each step's sync takes a while, as on a busy disk.
    slow = "import os, time; sync = os.fsync; os.fsync = os.fdatasync = lambda d: time.sleep(0.1)"
    (node.directory / "sitecustomize.py").write_text(slow)
    node.install(before=f"export PYTHONPATH={node.directory}")
    command = NEUTOP, "--host", "cmp-1", "arp", "repopulate", "--from", "/run/arp.csv", "--yes"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as operator:
        wait_for(lambda: any(b'"result"' in it.read_bytes() for it in journal.glob("1.*")), 60)
        (job,) = node.neutops()
        os.kill(job, signal.SIGSTOP)
        os.kill(int(sh("pgrep --parent", operator.pid)), signal.SIGKILL)
        said = operator.communicate()[1].decode()
        assert 0 < entries(node) < count
        os.kill(job, signal.SIGCONT)
    assert operator.returncode == 3
    assert "cmp-1 is unreachable" in said and "neutop --host cmp-1 jobs follow 1" in said
    assert "done: " in neutop("--host", "cmp-1", "jobs", "follow", "1").stdout
    assert entries(node) == count
    wait_for(lambda: not node.neutops())


def test_what_is_no_job_ends_with_the_connection(node):
    command = NEUTOP, "--host", "cmp-1", "show", "jobs", "--watch", "--json"
    with subprocess.Popen(command, stdout=subprocess.PIPE) as operator:
        assert operator.stdout.readline()
        assert node.neutops()
        operator.kill()
    wait_for(lambda: not node.neutops())


@contextmanager
def api_on_loopback(tmp_path, monkeypatch):
    """No node can reach it. It stands in for Neutron, to see which token each request has."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            requests.append((self.command, self.path, self.headers["X-Auth-Token"]))
            links = [{"rel": "self", "href": f"{base}/v2.0"}]
            body = {"versions": [{"id": "v2.0", "status": "CURRENT", "links": links}]}
            self.send_response(200)
            self.send_header("X-Subject-Token", TOKEN)
            self.end_headers()
            self.wfile.write(json.dumps(body if self.path == "/" else {"networks": []}).encode())

        do_DELETE = do_GET

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    base = f"http://127.0.0.1:{server.server_port}"
    for name, value in {"AUTH_TYPE": "admin_token", "ENDPOINT": base, "TOKEN": TOKEN}.items():
        monkeypatch.setenv(f"OS_{name}", value)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield requests
    finally:
        server.shutdown()


def test_the_node_uses_the_api_and_never_gets_the_credentials(network, node, tmp_path, monkeypatch):
    network.configure("Host cmp-1\nSendEnv OS_*\n")
    spy = f'#!/bin/sh\nenv >/run/seen; tee -a /run/seen | {NEUTOP} "$@"\n'
    node.program.write_text(spy)
    with api_on_loopback(tmp_path, monkeypatch) as requests:
        (api,) = show("sources", "--host", "cmp-1", "--filter", "name=api")
    assert api["state"] == "live" and "from the operator's machine" in api["reason"]
    assert any("/networks" in path and token == TOKEN for _, path, token in requests)
    seen = node.path("/run/seen").read_bytes()
    assert b"networks" in seen and TOKEN.encode() not in seen


def test_a_node_gets_only_the_requests_that_its_command_needs(tmp_path, monkeypatch):
    with api_on_loopback(tmp_path, monkeypatch) as requests:
        reader, writer = (Gateway(Options(), may_write=each) for each in (False, True))
        for gateway, method, path, options in (
            (reader, "DELETE", "/ports/1", {}),
            (writer, "DELETE", "/routers/1", {}),
            (writer, "DELETE", "/ports/../routers/1", {}),
            (reader, "GET", "http://127.0.0.1:1/ports", {}),
            (reader, "GET", "/ports", {"endpoint_override": "http://127.0.0.1:1"}),
        ):
            with pytest.raises(Unavailable, match="may not send"):
                gateway.perform("send", 5, [method, path], options)
        with pytest.raises(Unavailable, match="may not ask"):
            reader.perform("request", 5, ["DELETE", "/ports/1"], {})
        assert requests == []
        writer.perform("send", 5, ["DELETE", "/ports/1"], {})
        assert requests[-1] == ("DELETE", "/v2.0/ports/1", TOKEN)


def test_each_refusal_says_what_to_do(network, node):
    def refusal(*arguments):
        return neutop("show", "jobs", *arguments, expect=3).stderr

    assert "Allow sudo without a password" in refusal("--host", "guest7@cmp-1")
    assert "Check the user and the key" in refusal("--host", "nobody7@cmp-1")
    network.configure(f"Host new\nHostName {node.address}\nHostKeyAlias not-seen-before\n")
    assert "its host key is not known" in refusal("--host", "new")
    node.program.unlink()
    assert "cmp-1 has no neutop" in refusal("--host", "cmp-1")
    assert "cmp-1 has no neutop" in refusal("--host", f"{USER}@cmp-1")
    assert show("jobs", "--host", "cmp-1", "--remote-command", f"echo Welcome; {NEUTOP}") == []


def test_push_copies_the_bundle_once_and_again_if_it_was_changed(node, tmp_path, monkeypatch):
    """Any executable file can be the bundle here. tests/bundle has the real one."""
    arguments = "show", "jobs", "--host", f"{USER}@cmp-1", "--push"
    monkeypatch.delenv("NEUTOP_BUNDLE", raising=False)
    assert "./dev bundle" in neutop(*arguments, expect=2).stderr
    bundle = tmp_path / "neutop"
    bundle.write_bytes(node.program.read_bytes())
    monkeypatch.setenv("NEUTOP_BUNDLE", str(bundle))
    assert "copying" not in neutop(*arguments).stderr
    node.program.unlink()
    assert "--read-only" in neutop(*arguments, "--read-only", expect=2).stderr
    assert not node.path(push.CACHE).exists()
    assert "copying" in neutop(*arguments).stderr
    (copy,) = node.path(push.CACHE).iterdir()
    assert copy.name == hashlib.sha256(bundle.read_bytes()).hexdigest()
    assert (copy.stat().st_uid, copy.parent.stat().st_mode & 0o777) == (0, 0o700)
    assert "copying" not in neutop(*arguments).stderr
    copy.write_text("#!/bin/sh\ntouch /run/ran\n")
    assert "copying" in neutop(*arguments).stderr
    assert copy.read_bytes() == bundle.read_bytes() and not node.path("/run/ran").exists()
    copy.parent.chmod(0o777)
    assert "not private to root" in neutop(*arguments, expect=3).stderr
