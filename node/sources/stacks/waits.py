"""Says what a stack waits on, from the libraries that its innermost frames are in."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from neutop.node.clients.stacks import Frame

_MOST_FRAMES = 10
_PACKAGE = re.compile(r".*/(?:site|dist)-packages/|.*/(?=(?:neutron|nova)/)")
_PLUMBING = re.compile(
    r"/|<|(?:eventlet|greenlet|tenacity|osprofiler|futurist|debtcollector|wrapt|decorator)\b"
    r"|oslo_(?:log|utils|service)/|neutron_lib/rpc|.*:(?:wrap|inner|decorated|_?wrapped)\w*$"
)
_RPC_LAYER = re.compile(r"oslo_messaging/|neutron(?:_lib|/common)/rpc|nova/rpc")
# The first of these that a frame matches, from the innermost frame outwards.
_WAITS = {
    "database": r"pymysql/|MySQLdb/|psycopg|sqlalchemy/pool/",
    "rpc": r"oslo_messaging/_drivers/amqpdriver.py:wait$",
    "broker": r"oslo_messaging/_drivers/amqpdriver.py:_send$",
    "http": r"keystoneauth1/session.py:|requests/sessions.py:",
    "ovsdb": r"ovsdbapp/.*transaction.py:commit$",
    "openflow": r"(?:os_ken|ryu)/app/ofctl/api.py:|neutron/.*ofswitch.py:_send_msg",
    "privsep": r"oslo_privsep/comm.py:send_recv$",
    "command": r".*/subprocess.py:_?communicate$|oslo_concurrency/processutils.py:execute$",
    "libvirt": r"(?:.*/)?libvirt.py:(?!virEventRun)|nova/.*:(?:proxy_call|doit)$",
}
_WAIT = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _WAITS.items()))
_LOCK = re.compile(r"oslo_concurrency/lockutils.py:(?:lock|inner)$|fasteners/")
_SERVICES = {
    "keystoneauth1/identity/": "Keystone",
    "keystonemiddleware/": "Keystone",
    "glanceclient/": "Glance",
    "cinderclient/": "Cinder",
    "neutronclient/": "Neutron's API",
    "nova/network/neutron": "Neutron's API",
    "nova/scheduler/client/report": "placement",
    "neutron/notifiers/nova": "Nova's API",
    "metadata/": "Nova's metadata API",
}
_TASKS = {
    "report": re.compile(r":_?report_state$"),
    "loop": re.compile(r":(?:rpc_loop|daemon_loop)$|openvswitch/agent/.*:main$"),
    "trunk": re.compile(r"trunk/drivers/openvswitch/agent/"),
    "boot": re.compile(
        r"nova/compute/manager.py:(?:\w*build_and_run_instance|_allocate_network_async"
        r"|\w*(?:start|reboot|rebuild|unshelve)_instance|\w*attach_interface|_?finish_resize"
        r"|pre_live_migration)$"
    ),
}


class Waiting(NamedTuple):
    on: str
    detail: str
    task: str
    frames: tuple[str, ...]


def _name(frame: Frame) -> str:
    return f"{_PACKAGE.sub('', frame.file, 1)}:{frame.function}"


def uses_eventlet(frames: Sequence[Frame]) -> bool:
    return any("/eventlet/hubs/" in f.file or f.file.endswith("/greenthread.py") for f in frames)


def waiting(frames: Sequence[Frame]) -> Waiting | None:
    """None for a thread that is idle, or that works on something that no port waits for."""
    # From Python 3.11 on, py-spy gives a function's class too.
    frames = [each._replace(function=each.function.rpartition(".")[2]) for each in frames]
    names = list(map(_name, frames))
    own = [n for n, name in enumerate(names) if not _PLUMBING.match(name)]
    task = next((t for t, pattern in _TASKS.items() if any(map(pattern.search, names))), "other")
    at, on = next(
        (
            (n, found.lastgroup or "")
            for n, name in enumerate(names)
            if (found := _WAIT.match(name))
        ),
        (0, ""),
    )
    if not on and own and any(map(_LOCK.match, names[: own[0] + 1])):
        at, on = own[0], "lock"
    if not on:
        is_at_work = task == "loop" and any(":process_network_ports" in name for name in names)
        if not is_at_work:
            return None
        on = "nothing"
    callers = [n for n in own if n > at and not _RPC_LAYER.match(names[n])]
    callers = [n for n in callers if names[n].startswith(("neutron", "nova", "os_vif", "vif_"))]
    shown = [at, *callers][:_MOST_FRAMES]
    if on == "http":
        services = (it for name in names for part, it in _SERVICES.items() if part in name)
        detail = next(services, "")
    else:
        detail = frames[callers[0] if callers else at].function
    texts = (
        f"{frames[n].function} ({names[n].rpartition(':')[0]}:{frames[n].line})" for n in shown
    )
    return Waiting(on, detail[:80], task, tuple(text[:200] for text in texts))
