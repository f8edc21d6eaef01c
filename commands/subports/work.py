"""What a job's journal holds under ``work``. This is a released format: only add to it."""

from dataclasses import asdict, dataclass
from typing import Any

from neutop.commands.subports.cloud import Port
from neutop.commands.subports.request import Pace


@dataclass(frozen=True, slots=True)
class Entry:
    """One subport. With no ``port_id`` the job makes its port, and with a ``cidr`` its network."""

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
    def of(cls, subport: Port, vlan: int) -> "Entry":
        return cls(vlan, subport.name, subport.id, old_owner=subport.owner, old_host=subport.host)

    @property
    def label(self) -> str:
        return self.name or self.port_id


@dataclass(frozen=True, kw_only=True)
class Work:
    endpoint: str
    trunk_id: str
    entries: tuple[Entry, ...]
    pace: Pace
    mark: str = ""
    """The description of everything that the job makes, by which it is found again."""
    dhcp: bool = True
    after_boot: bool = False
    project_id: str = ""

    def stored(self) -> dict[str, Any]:
        entries = [{k: v for k, v in asdict(each).items() if v} for each in self.entries]
        return asdict(self) | {"entries": entries}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Work":
        entries = tuple(Entry(**each) for each in stored["entries"])
        fields: dict[str, Any] = {**stored, "entries": entries, "pace": Pace(**stored["pace"])}
        return cls(**fields)
