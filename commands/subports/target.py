"""The trunk that a job is for, and the outline of a plan for it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Run
from neutop.commands.subports import cloud, host
from neutop.commands.subports.api import Api
from neutop.commands.subports.batches import Line
from neutop.commands.subports.choice import disabled
from neutop.commands.subports.cloud import Port, Trunk
from neutop.commands.subports.request import Pace
from neutop.commands.subports.work import Entry, Work
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.options import Options


@dataclass(frozen=True)
class Target:
    """A trunk, as it was when the plan was made."""

    options: Options
    api: Api
    trunk: Trunk
    parent: Port
    site: host.Site
    pace: Pace

    @classmethod
    def find(cls, options: Options, name: str, pace: Pace) -> "Target":
        api = Api(options)
        return cls.of(options, api, cloud.find_trunk(api, name), pace)

    @classmethod
    def of(cls, options: Options, api: Api, trunk: Trunk, pace: Pace) -> "Target":
        parent = cloud.parent(api, trunk)
        return cls(options, api, trunk, parent, host.survey(options, trunk, parent, pace), pace)

    def work(self, entries: Iterable[Entry]) -> Work:
        return Work(
            endpoint=self.api.endpoint,
            trunk_id=self.trunk.id,
            entries=tuple(entries),
            pace=self.pace,
            project_id=self.trunk.project_id,
        )

    def require_enabled(self) -> None:
        if not self.trunk.admin_up:
            raise BadInput(disabled(self.trunk))

    def require_agent(self) -> None:
        if self.site.running and cloud.agent_is_down(self.api, self.parent):
            reason = f"{host.AGENT} on {self.parent.host} is down, so nothing can be wired"
            raise Unavailable(reason, "Start it, and run this again.")

    def pacing(self) -> list[str]:
        if not (self.site.running or self.site.ovn):
            return ["The trunk is not running, so nothing is bound until it boots"]
        size = self.pace.batch_size
        seen = "on this node" if self.site.local else "through the API alone"
        return [
            f"Batches of {size or 'a measured size'}, each awaited {seen}",
            f"{'Time for a request' if self.site.ovn else 'RPC timeout'}: {self.site.limit}",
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
            summary=(*summary, *(self.pacing() if changes else ())),
            changes=lambda: changes,
            total=len(changes),
            perform=perform,
            notes=tuple(notes),
            holds=(self.trunk.hold,),
            work=work.stored(),
        )

    @contextmanager
    def line(self, run: Run) -> Iterator[Line]:
        """Looks again, since the plan may have waited long for its answer."""
        self.api.serve(run)
        now = Target.of(self.options, self.api, cloud.trunk(self.api, self.trunk.id), self.pace)
        with host.watching(self.options, now.trunk, now.site) as watcher:
            yield Line(self.api, run, now.trunk, now.parent, now.site, watcher)
