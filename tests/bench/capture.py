"""The AMQP capture at 2,000 calls a second, and then while it cannot keep up.

The calls cross real loopback connections. No broker answers them, because oslo.messaging and
RabbitMQ would need several cores for this rate.
"""

import multiprocessing
import os
import resource
import signal
import socket
import time

from neutop.console.context import Context
from neutop.node.clients.discovery import Discovery
from neutop.node.common.options import Options
from neutop.node.evidence.rpc import pending_calls
from neutop.node.model.agents import WireCall
from neutop.node.model.status import Loss
from tests import amqp

RATE, SECONDS = 2000, 20
_ID = "i" * 32
CALL = amqp.oslo(
    method="get_devices_details_list", args={"devices": ["d" * 36] * 30}, _msg_id=_ID, _reply_q="q"
)
REPLY = amqp.reply(_ID, result=[{"device": "d" * 36, "admin_state_up": True}] * 30)


def make_calls(pairs, count, freeze):
    """With ``freeze``, the capturing process is stopped meanwhile, and the calls are unpaced."""
    (agent, broker), (listener, replier) = pairs
    began = time.monotonic()
    if freeze:
        os.kill(os.getppid(), signal.SIGSTOP)
    try:
        for number in range(count):
            for sender, receiver, message in (agent, broker, CALL), (replier, listener, REPLY):
                sender.sendall(message.replace(_ID.encode(), b"%032x" % number))
                receiver.recv(len(message), socket.MSG_WAITALL)
            time.sleep(0 if freeze else max(began + number / RATE - time.monotonic(), 0))
    finally:
        os.kill(os.getppid(), signal.SIGCONT)


def cpu():
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2])


def measure(what, server, count, *, diagnose=False, freeze=False):
    pairs = [(socket.create_connection(server.getsockname()), server.accept()[0]) for _ in "abc"]
    sender = multiprocessing.get_context("spawn").Process(
        target=make_calls, args=(pairs[:2], count, freeze)
    )
    with Context(Discovery(Options())).feed(["amqp"], diagnose=diagnose) as feed:
        feed.settle(30)
        assert feed.node.live("amqp")
        answered, began, used = set(), time.monotonic(), cpu()
        sender.start()
        # Packets are read in order, so one more call shows when all of the others have been.
        while "last" not in answered:
            calls = feed.pump(0.1).get(WireCall, ())
            answered.update(call.key for call in calls if call.replied)
            if not (calls or sender.is_alive()):
                pairs[2][0].sendall(amqp.call("last", "last"))
                pairs[2][1].sendall(amqp.reply("last"))
        took, spent = time.monotonic() - began, cpu() - used
        feed.pump_for(3)  # A gap holds what follows it for two seconds.
        answered.update(key for key, call in feed.node.all(WireCall).items() if call.replied)
        answered.remove("last")
        assert sender.exitcode == 0
        loss, pending = feed.node.get(Loss, "amqp"), len(pending_calls(feed.node))
    lost, shown = count - len(answered), loss.count if loss else 0
    print(f"{what}: {len(answered):,} of {count:,} calls seen with their replies")
    if not freeze:
        share, rate = spent / took, count / took
        print(f"  {rate:,.0f} a second, {share:.0%} of a core, {spent / count * 1e6:.0f} us a call")
    print(f"  {lost:,} lost, {shown:,} dropped packets shown, {pending} wrongly pending")
    met = (shown or not lost) and not pending
    print(f"  target: none lost, or the loss shown: {'met' if met else 'MISSED'}", flush=True)


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 5672)) as listening:
        measure("the capture alone", listening, RATE * SECONDS)
        measure("with findings and trends", listening, RATE * SECONDS, diagnose=True)
        measure("frozen until its buffer overflows", listening, RATE * SECONDS, freeze=True)
