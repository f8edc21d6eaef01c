"""The message broker."""

import contextlib
import logging
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

from neutop.commands.checks.check import Fail, Skip, check
from neutop.commands.checks.host import CheckedHost
from neutop.node.clients.oslo import Config
from neutop.node.common import debug_log
from neutop.node.sources.amqp import brokers

log = logging.getLogger(__name__)
_GREETING = b"AMQP\x00\x00\x09\x01"
_CONNECTION_START = b"\x00\x0a\x00\x0a"
_RABBIT = "oslo_messaging_rabbit"


def _with_tls(config: Config, plain: socket.socket, name: str) -> socket.socket:
    """As the agents do it: the broker is verified only if a CA is configured."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    if authority := config.file(_RABBIT, "ssl_ca_file"):
        context.load_verify_locations(authority)
    else:
        context.verify_mode = ssl.CERT_NONE
    if certificate := config.file(_RABBIT, "ssl_cert_file"):
        context.load_cert_chain(certificate, config.file(_RABBIT, "ssl_key_file") or None, "")
    return context.wrap_socket(plain, server_hostname=name)


def _fault(config: Config, address: tuple[str, int], tls: bool, seconds: float) -> str | None:
    """It stops before logging in, so no password is sent."""
    try:
        with debug_log.timed(log, "AMQP greeting"), contextlib.ExitStack() as stack:
            connection = stack.enter_context(socket.create_connection(address, seconds))
            if tls:
                connection = stack.enter_context(_with_tls(config, connection, address[0]))
            connection.sendall(_GREETING)
            answer = stack.enter_context(connection.makefile("rb")).read(11)
    except (OSError, UnicodeError, OverflowError) as error:
        return str(getattr(error, "strerror", None) or error)
    return None if answer[7:] == _CONNECTION_START else "it does not answer in AMQP"


@check(
    why="The agents get and report ports through it. A broker that is down delays each failover.",
    fix="Start the broker or allow traffic to it, or fix transport_url.",
)
def broker_reachable(host: CheckedHost) -> str:
    """Each broker in transport_url answers an AMQP greeting."""
    if not host.config.get("DEFAULT", "transport_url"):
        raise Skip("the config has no transport_url")
    if brokers.uses_another_driver(host.config):
        raise Skip("transport_url is not RabbitMQ's")
    addresses = list(dict.fromkeys(brokers.configured(host.config)))
    if not addresses:
        raise Fail("transport_url cannot be parsed", "Name a host, and percent-encode passwords.")
    tls, seconds = brokers.uses_tls(host.config), max(host.deadline.within(10).seconds, 0.01)
    with ThreadPoolExecutor(8) as pool:
        faults = list(pool.map(lambda each: _fault(host.config, each, tls, seconds), addresses))
    names = [f"[{name}]:{port}" if ":" in name else f"{name}:{port}" for name, port in addresses]
    if down := [f"{name}: {fault}" for name, fault in zip(names, faults, strict=True) if fault]:
        raise Fail(f"{'; '.join(down)} ({len(down)} of {len(names)} down)")
    return f"{', '.join(names)} {'answered over TLS' if tls else 'answered'}"
