"""The capture of real oslo.messaging, on a broker of its own that can be killed."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.driver import live
from tests.system import wait_for

PORT = 5673


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def broker(home):
    settings = {
        "NODENAME": "second@localhost",
        "NODE_PORT": str(PORT),
        "NODE_IP_ADDRESS": "127.0.0.1",
        "LOG_BASE": home,
        "MNESIA_BASE": home,
        "CONFIG_FILE": home / "none.conf",
        "ENABLED_PLUGINS_FILE": home / "plugins",
    }
    environment = {"HOME": home, "PATH": os.environ["PATH"]}
    environment |= {f"RABBITMQ_{name}": value for name, value in settings.items()}
    with running(
        "/usr/lib/rabbitmq/bin/rabbitmq-server", env=environment, stdout=subprocess.DEVNULL
    ):
        wait_for(is_listening, 120)
        yield
    wait_for(lambda: not is_listening())


def test_compressed_calls_are_seen_before_and_after_the_broker_is_killed(tmp_path):
    config = tmp_path / "peer.conf"
    url = f"rabbit://guest:guest@127.0.0.1:{PORT}/?kombu_compression=gzip"
    config.write_text(f"[DEFAULT]\ntransport_url = {url}\n")
    peer = Path(os.environ["LAB_VENV"], "bin/python"), Path(__file__).with_name("oslo_peer.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    def call(method):
        print(method, file=client.stdin, flush=True)
        assert client.stdout.readline().strip() == method
        return node.until_rows("rpc", f"method={method}")[0]

    def answered(method):
        call(method)
        return node.until_rows("rpc", f"method={method} outcome=replied")[0]

    with live("amqp", config_files=(str(config),)) as node, ExitStack() as stack:
        with broker(tmp_path):
            client = stack.enter_context(running(*peer, config, **pipes))
            assert not answered("large").failed
            assert answered("broken").failed
            assert answered("slow").seconds >= 1.3
        with broker(tmp_path):
            # A call that is sent before the server has its queue again is lost.
            node.until(lambda: call("quick") and node.rows("rpc", "quick outcome=replied"), 120)
        assert node.health("amqp").state == "live"
        assert len(node.rows("rpc", "!method=quick")) == 3
