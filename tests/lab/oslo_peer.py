"""A real oslo.messaging server and client in one process, run by the lab's own Python.

Each line of input names a method to call, and is printed again when the call has ended.
"""

import contextlib
import sys
import time

import oslo_messaging
from oslo_config import cfg


class Methods:
    def quick(self, context):
        return None

    def large(self, context):
        return [hash(str(n)) for n in range(50_000)]

    def broken(self, context):
        raise ValueError("as asked")

    def slow(self, context):
        time.sleep(1.3)  # Long enough for a heartbeat.


cfg.CONF(["--config-file", sys.argv[1]])
transport = oslo_messaging.get_rpc_transport(cfg.CONF)
target = oslo_messaging.Target(topic="peer", server="here")
oslo_messaging.get_rpc_server(transport, target, [Methods()]).start()
client = oslo_messaging.get_rpc_client(transport, target, timeout=4, call_monitor_timeout=2)
for line in sys.stdin:
    with contextlib.suppress(Exception):
        client.call({}, line.strip())
    print(line, end="", flush=True)
