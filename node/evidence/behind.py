"""Finds what is behind a wait: in the state of the daemons, their stacks and their errors."""

from collections.abc import Iterator
from typing import NamedTuple

from neutop.node.clients.names import daemon_named, program_of
from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.evidence import errors, host, peers, stacks
from neutop.node.evidence.causes import Cause
from neutop.node.model.host import HALTED, RESOURCES, STOPPED, Condition, DaemonLoad
from neutop.node.model.remedy import Remedy
from neutop.node.model.stacks import Wait

SWITCH = "ovs-vswitchd", "ovsdb-server"
_STORES = "mariadb", "rabbitmq"
RPC_SERVER = "neutron-rpc-server", "neutron-server", *_STORES
API_SERVER = "neutron-api", "neutron-server", "keystone-api", "mariadb"
NOVA_API = "nova-api", "keystone-api", "nova-compute"
_CONDUCTOR = "nova-conductor", *_STORES
_DOWN = {
    "neutron-openvswitch-agent": "agent-down",
    **dict.fromkeys(RPC_SERVER[:2], "rpc-slow"),
    **dict.fromkeys(("ovn-controller", "ovn-northd"), "ovn-daemon-down"),
}
"""The codes of the findings that these daemons have when they are stopped."""
_FIND_THE_CALL = Remedy(
    "The server here shows no wait that explains it. See whether the call reached a server:"
    " rabbitmqctl list_queues name messages consumers, and list_bindings."
)
_BEFORE = 120.0
"""An error that repeats can have been logged this long before a port arrived."""


class Path(NamedTuple):
    """The daemons that one part of a boot depends on."""

    part: str
    """As the catalogue's ``breaks`` names it."""
    workers: tuple[str, ...]
    """Those that do the work, and whose errors count."""
    servers: tuple[str, ...] = ()
    """Those that the workers ask. They are seen if they run on this node, or on a peer."""


NOVA = Path(
    "nova",
    ("nova-compute", "libvirtd", "virtqemud"),
    (*SWITCH, "nova-conductor", *API_SERVER, "rabbitmq"),
)


class Search(NamedTuple):
    """Each method gives causes whose text is a full clause."""

    node: Node
    path: Path
    began: float
    ended: float
    ids: tuple[str, ...]
    """Those of the port and its server."""

    @property
    def is_now(self) -> bool:
        return self.ended >= self.node.now - 1

    def certain(self) -> Iterator[Cause]:
        """What stops or slows the work, whatever step it has reached."""
        yield from self._conditions(self.path.workers, HALTED)
        yield from self._waits()
        yield from self._conditions(self.path.servers, HALTED)
        yield from self.named_errors()
        yield from self._conditions(self.path.workers, ("throttled", "starved"))
        yield from self.known_errors()
        yield from self._unknown_errors_that_name_it()

    def likely(self) -> Iterator[Cause]:
        """For when nothing else explains it."""
        yield from self._conditions(self.path.servers, ("throttled", "starved"))
        yield from self._server_waits(self.path.servers)
        yield from self._conditions(("",), tuple(RESOURCES))
        yield from self._other_errors()
        yield from self.earlier_errors()
        yield from self.estimates()

    def halted(self) -> Iterator[Cause]:
        return self._conditions((*self.path.workers, *self.path.servers), HALTED)

    def _conditions(self, subjects: tuple[str, ...], kinds: tuple[str, ...]) -> Iterator[Cause]:
        subjects = peers.everywhere(self.node, subjects)
        for each in host.covering(self.node, subjects, self.began, self.ended):
            if each.kind in kinds:
                yield self._of_condition(each)

    def _of_condition(self, it: Condition) -> Cause:
        text = f"{it.subject or 'the node'} {'was' if it.over else 'is'} {host.state(it)}"
        remedy = host.remedy_for(self.node, it)
        if it.over and it.kind in HALTED:
            remedy = Remedy(
                f"It runs again. Find out why it did not at {self.node.clock.show(it.last)}."
            )
        code = _DOWN.get(peers.program(it.subject)) if it.kind in STOPPED else None
        if code == "rpc-slow" and self.path.part != "wiring":
            code = None
        return Cause(
            code or host.CODES[it.kind], text, remedy, evidence=(it.evidence,), is_clause=True
        )

    def _waits(self) -> Iterator[Cause]:
        for daemon in peers.everywhere(self.node, self.path.workers):
            tasks = ("loop", "trunk", "boot", *(["other"] if "dhcp" in daemon else []))
            for wait in stacks.covering(self.node, daemon, tasks, self.began, self.ended):
                # A thread that gets no CPU is seen in whatever it last did.
                slowed = self._conditions((daemon,), ("throttled", "starved"))
                yield next(slowed, None) or self._with_its_server(wait)

    def _with_its_server(self, wait: Wait) -> Cause:
        own, servers = _of_wait(wait), _servers_for(wait)
        deeper = next(self.of_servers(servers), None)
        if deeper is None:
            is_read = any(
                it.daemon in servers and not it.green for it in stacks.readings(self.node)
            )
            is_idle = is_read and wait.on == "rpc" and not wait.over
            return own._replace(remedy=_FIND_THE_CALL) if is_idle else own
        text, evidence = f"{deeper.text}, and {own.text}", (*deeper.evidence, *own.evidence)
        return deeper._replace(text=text, evidence=evidence)

    def of_servers(self, servers: tuple[str, ...]) -> Iterator[Cause]:
        """Why these servers, if they run here, do not answer."""
        yield from self._conditions(servers, HALTED)
        yield from self._conditions(servers, ("throttled", "starved"))
        yield from self._server_waits(servers)
        hosts = tuple(peers.hosts_of(self.node, servers))
        if any(self.node.get(DaemonLoad, name) for name in servers):
            hosts += ("",)  # This node's pressure does not slow a server that runs elsewhere.
        yield from self._conditions(hosts, tuple(RESOURCES))

    def _server_waits(self, servers: tuple[str, ...]) -> Iterator[Cause]:
        for daemon in peers.everywhere(self.node, servers):
            waits = stacks.covering(self.node, daemon, ("other", "report"), self.began, self.ended)
            ordered = sorted(waits, key=lambda each: each.on != "database")
            yield from (_of_wait(each) for each in ordered if each.on not in ("lock", "rpc"))

    def _groups(self, since: float) -> list[errors.Group]:
        groups = errors.between(self.node, since, self.ended + 1)
        return sorted(groups, key=lambda each: (not each.last.fatal, -each.total))

    def named_errors(self) -> Iterator[Cause]:
        for group in self._groups(self.began - 1):
            known = group.last.known
            if group.names(*self.ids) and known and self.path.part in known.breaks:
                yield _of_errors(group)

    def _is_on_path(self, group: errors.Group) -> bool:
        """A log with an unknown name can be that of any daemon."""
        own = (*self.path.workers, *self.path.servers)
        name = peers.program(group.last.origin)
        return program_of(name) in own or daemon_named(name) is None

    def _unknown_errors_that_name_it(self) -> Iterator[Cause]:
        for group in self._groups(self.began - 1):
            if group.names(*self.ids) and not group.last.known and self._is_on_path(group):
                cause = _of_errors(group)
                yield cause._replace(text=f"probably {cause.text}")

    def _breaking(self) -> Iterator[errors.Group]:
        """Those of the last day that can stop this part of a boot, with no restart since."""
        for group in self._groups(self.began - 86400):
            known, last = group.last.known, group.last
            breaks_it = known and self.path.part in known.breaks and self._is_on_path(group)
            has_ended_it = last.fatal and peers.program(group.program) in self.path.workers
            restart = errors.restarted_after(self.node, group)
            is_mended = restart is not None and restart < self.began
            is_mended |= errors.port_came_up(self.node, group, self.began)
            if (breaks_it or has_ended_it) and (group.is_frequent or last.fatal) and not is_mended:
                yield group

    def known_errors(self) -> Iterator[Cause]:
        """Those during the wait, and earlier ones that lasted until a restart during it."""
        for group in self._breaking():
            last, restart = group.last, errors.restarted_after(self.node, group)
            is_ended_by_restart = bool(last.known and last.known.lasting) and (
                restart is not None and restart <= self.ended
            )
            if last.time >= self.began - 1 or last.fatal or is_ended_by_restart:
                yield _of_errors(group)

    def earlier_errors(self) -> Iterator[Cause]:
        """They may have ended. That is certain if the wait has ended, with no restart."""
        for group in self._breaking() if self.is_now else ():
            is_near = group.total > 1 and group.last.time >= self.began - _BEFORE
            if is_near or (group.last.known and group.last.known.lasting):
                cause, when = _of_errors(group), self.node.clock.show(group.last.time)
                yield cause._replace(text=f"probably {cause.text}, last logged at {when}")

    def own_errors(self) -> Iterator[Cause]:
        """Those of the workers that can explain a fault which remains after a boot."""
        for group in self._groups(self.began):
            known = group.last.known
            if not known or group.program not in self.path.workers:
                continue
            matters = (
                self.path.part in known.breaks if known.breaks else known.severity == "critical"
            )
            if matters and errors.restarted_after(self.node, group) is None:
                yield _of_errors(group)

    def _other_errors(self) -> Iterator[Cause]:
        for group in self._groups(self.began):
            known = group.last.known
            is_open = known is None or not known.breaks
            if is_open and group.total > 1 and self._is_on_path(group):
                cause = _of_errors(group)
                yield cause._replace(text=f"probably {cause.text}")

    def estimates(self) -> Iterator[Cause]:
        """For a time that no sample covers."""
        for name in self.path.workers:
            if load := host.throttled_all_along(self.node, name, self.began):
                text = f"probably {name} was throttled by its CPU limit of {load.limit:g} cores"
                share = f"{load.throttled_since_start:.0%} of all its periods"
                evidence = (f"cgroup {load.cgroup}: throttled in {share}",)
                yield Cause(
                    "daemon-throttled", text, host.REMEDIES["throttled"], False, evidence, True
                )
        if it := host.likely_pressure(self.node, self.began, self.ended):
            text = f"probably the node was under {RESOURCES[it.resource]} pressure"
            shares = f"{it.minute:.0%} over a minute, and {it.five_minutes:.0%} over five"
            evidence = (f"/proc/pressure/{it.resource}: {shares}",)
            code, remedy = host.CODES[it.resource], host.REMEDIES[it.resource]
            yield Cause(code, text, remedy, False, evidence, True)


def _servers_for(wait: Wait) -> tuple[str, ...]:
    if wait.on == "rpc":
        return _CONDUCTOR if wait.daemon == "nova-compute" else RPC_SERVER
    by_service = {"Neutron's API": API_SERVER, "Keystone": ("keystone-api", "mariadb")}
    by_kind = {"ovsdb": SWITCH, "openflow": SWITCH, "broker": ("rabbitmq",)}
    return by_kind.get(wait.on) or by_service.get(wait.detail, ())


def _of_wait(wait: Wait) -> Cause:
    what = stacks.waits_for(wait.on, wait.detail)
    text = f"{wait.daemon} {'waited' if wait.over else 'waits'} for {what}"
    if wait.seconds >= 2:
        text += f", for at least {units.duration(wait.seconds)}"
    code = stacks.CODES.get(wait.on, "agent-loop-slow")
    is_novas = code in ("agent-loop-slow", "rpc-slow") or wait.detail in ("Glance", "Cinder")
    if wait.daemon == "nova-compute" and is_novas:
        code = "nova-slow"
    return Cause(code, text, stacks.REMEDIES[wait.on], False, (stacks.citation(wait),), True)


def _of_errors(group: errors.Group) -> Cause:
    known, evidence = group.last.known, (group.citation,)
    if known:
        text = f"{known.cause} ({group.last.origin}: {group.quote})"
        return Cause(known.code, text, Remedy(known.remedy), False, evidence, True)
    code, verb = (
        ("daemon-exited", "ended with") if group.last.fatal else ("errors-repeat", "logged")
    )
    remedy = Remedy(f"Read the whole error in {group.last.place or 'its log'}.")
    return Cause(
        code, f"{group.program} {verb} this error: {group.quote}", remedy, False, evidence, True
    )
