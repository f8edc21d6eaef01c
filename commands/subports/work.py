"""What a job's journal stores under ``work``. This is a released format: only add to it."""

from dataclasses import asdict, dataclass
from typing import Any

from neutop.commands.subports.request import Pace
from neutop.node.model.cloud import NeutronPort


@dataclass(frozen=True, slots=True)
class Entry:
    """One subport. The job creates its port if ``port_id`` is empty, and a network for ``cidr``."""

    vlan: int
    name: str = ""
    port_id: str = ""
    network_id: str = ""
    cidr: str = ""
    mac: str = ""
    """The MAC to give it, if any."""
    old_mac: str = ""
    old_owner: str = ""
    old_host: str = ""

    @classmethod
    def of(cls, subport: NeutronPort, vlan: int) -> "Entry":
        owner, host = subport.owner, subport.host or ""
        return cls(vlan, subport.name, subport.id, old_owner=owner, old_host=host)

    @property
    def label(self) -> str:
        return self.name or self.port_id


@dataclass(frozen=True)
class Work:
    endpoint: str
    trunk_id: str
    entries: tuple[Entry, ...]
    pace: Pace
    project_id: str = ""
    mark: str = ""
    """The description of everything that the job creates. It is used to find them again."""
    dhcp: bool = True
    after_boot: bool = False

    @property
    def lock_name(self) -> str:
        return f"trunk {self.trunk_id}"

    def stored(self) -> dict[str, Any]:
        entries = [{k: v for k, v in asdict(each).items() if v} for each in self.entries]
        return asdict(self) | {"entries": entries}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Work":
        entries = tuple(Entry(**each) for each in stored["entries"])
        fields: dict[str, Any] = {**stored, "entries": entries, "pace": Pace(**stored["pace"])}
        return cls(**fields)
