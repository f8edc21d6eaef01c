"""The trunk that a job changes, and the common parts of its plans."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Run
from neutop.commands.subports import cloud, health, obstacles, watcher
from neutop.commands.subports.api import JobApi
from neutop.commands.subports.batches import BatchSender
from neutop.commands.subports.request import Pace
from neutop.commands.subports.work import Entry, Work
from neutop.node.backends.pacing import Placement, SubportPacing
from neutop.node.clients.neutron.client import ignoring
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.options import Options
from neutop.node.model.cloud import NeutronPort, Trunk


@dataclass(frozen=True)
class Target:
    """A trunk, as it was when the plan was made."""

    options: Options
    api: JobApi
    trunk: Trunk
    parent: NeutronPort
    pace: Pace
    pacing: SubportPacing
    placement: Placement
    wiring: watcher.Wiring

    @classmethod
    def find(cls, options: Options, name: str, pace: Pace) -> "Target":
        api = JobApi(options)
        return cls.of(options, api, cloud.find_trunk(api, name), pace)

    @classmethod
    def of(cls, options: Options, api: JobApi, trunk: Trunk, pace: Pace) -> "Target":
        parent = cloud.parent(api, trunk)
        return cls(options, api, trunk, parent, pace, *watcher.locate(options, trunk, parent, pace))

    def work(self, entries: Iterable[Entry]) -> Work:
        trunk = self.trunk
        return Work(self.api.endpoint, trunk.id, tuple(entries), self.pace, trunk.project_id)

    def problem(self, subport: NeutronPort) -> str | None:
        """Before the boot, no subport is expected to work."""
        if not self.placement.running:
            return None
        return health.problem(subport, self.trunk.vlans[subport.id], self.parent, self.wiring)

    def require_enabled(self) -> None:
        if not self.trunk.admin_up:
            raise BadInput(obstacles.disabled(self.trunk))

    def require_agent(self, advice: Callable[[], str] = lambda: "then run this again") -> None:
        """It also passes if the agent's state is unknown: only an admin sees agents."""
        host, agent_type = self.parent.host, self.pacing.agent_type
        if self.placement.running and host and agent_type:
            with ignoring(403, 404):
                agents = list(self.api.list("agents", ["alive"], host=host, agent_type=agent_type))
                if agents and not any(agent["alive"] for agent in agents):
                    reason = f"{self.pacing.agent} on {host} is down, so nothing can be wired"
                    raise Unavailable(reason, f"Start it; {advice()}.")

    def _describe_pacing(self) -> list[str]:
        if self.pacing.timed_step(self.placement) is None:
            return ["The trunk is not running, so nothing is bound until it boots"]
        seen = "on this node" if self.placement.local else "only through the API"
        return [
            f"Batches of {self.pace.batch_size or 'a measured size'}, each checked {seen}",
            f"{self.pacing.timeout_name}: {self.placement.limit}",
        ]

    def plan(
        self,
        operation: str,
        title: str,
        work: Work,
        *,
        summary: Iterable[str],
        changes: Sequence[str],
        perform: Callable[[Run], str],
        notes: Iterable[str] = (),
    ) -> Plan:
        return Plan(
            operation=f"subports-{operation}",
            title=title,
            summary=(*summary, *(self._describe_pacing() if changes else ())),
            changes=lambda: changes,
            total=len(changes),
            perform=perform,
            notes=tuple(notes),
            holds=(work.lock_name,),
            work=work.stored(),
        )

    @contextmanager
    def sender(self, run: Run) -> Iterator[BatchSender]:
        """Reads the trunk again, because the plan may have waited a long time for confirmation."""
        self.api.start_job(run)
        now = Target.of(self.options, self.api, cloud.trunk(self.api, self.trunk.id), self.pace)
        trunk, pacing = now.trunk, now.pacing
        with (
            watcher.watching(self.options, trunk, pacing)
            if now.placement.local
            else nullcontext(watcher.TrunkWatcher(trunk, pacing))
        ) as watching:
            yield BatchSender(self.api, run, trunk, now.parent, pacing, now.placement, watching)
