"""Opens what ``--root`` names, and refuses options that would read a live source."""

import logging
import os
import re
import stat
from dataclasses import replace
from functools import partial

from neutop.node.clients.discovery import Discovery, usual_files
from neutop.node.clients.layouts import CONFIG_NAMES, NOVA_CONFIGS
from neutop.node.clients.oslo import Config
from neutop.node.clients.ovsdb.stored import remotes
from neutop.node.clients.ovsdb.stored.database import Database
from neutop.node.clients.processes import Service
from neutop.node.clients.processes.states import Listed, agents_in_ps, daemons_in_ps
from neutop.node.common.clock import WallClock
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput, Unavailable, cannot_open
from neutop.node.common.options import Options
from neutop.node.model.agents import Agents
from neutop.node.sources.tree import logs
from neutop.node.sources.tree.clock import ReportDates
from neutop.node.sources.tree.databases import Databases, Found
from neutop.node.sources.tree.files import Directory, Tree

log = logging.getLogger(__name__)
_LONGEST_COLLECTION = 6 * 3600
_HOST_NAMES = "/sos_commands/host/hostname", "/hostname", "/etc/hostname"
_PS_FLAGS = "auxwww", "auxfwww", "auxww"
_PROCESSES = *(f"/sos_commands/process/ps_{flags}" for flags in _PS_FLAGS), "/ps"


class Copy(Discovery):
    """A copied tree in place of this host. Its clock is stopped at the moment it was taken."""

    def __init__(self, options: Options) -> None:
        """Raises BadInput."""
        _refuse_live_sources(options)
        super().__init__(options)
        self.tree = _open(options.root or "")
        dates = ReportDates(self.tree)
        zone, self.zone_origin = dates.zone()
        self._reported = dates.reported(zone)
        self.clock = WallClock(lambda: self.taken, zone)
        found = Databases(self.tree, self.clock, self._reported)
        self.options = replace(
            options,
            no_api=True,
            # Set even if the copy has no database, so that no socket is looked for.
            ovsdb=self._offer("ovsdb", options.ovsdb, found.switch),
            ovn_nb=self._offer("nb", options.ovn_nb, found.ovn("nb")),
            ovn_sb=self._offer("sb", options.ovn_sb, found.ovn("sb")),
        )
        self.taken: float = self._moment()
        log.debug("copy %s: taken at %.0f, zone %s", options.root, self.taken, self.zone_origin)

    def daemons(self, *, fresh: bool = False) -> list[Service]:
        return []

    def config(self, service: Service | None = None) -> Config:
        if self._named_files():
            return super().config()
        paths = usual_files(lambda place: self.tree.glob(*(f"{place}/{n}" for n in CONFIG_NAMES)))
        return Config(paths, self.tree.open)

    def nova_config(self) -> Config:
        with ignored(OSError, BadInput):
            return Config(self.tree.glob(*NOVA_CONFIGS), self.tree.open)
        return Config()

    def host_name(self) -> str:
        with ignored(OSError):
            if name := re.match(r"\s*([\w.-]{1,253})\s*\Z", self.tree.text(*_HOST_NAMES) or ""):
                return name[1]
        return "unnamed"

    def agents(self) -> Agents | None:
        return agents_in_ps(self.tree.text(*_PROCESSES) or "")

    def listed(self) -> list[Listed]:
        """The daemons in the report's ``ps``."""
        with ignored(OSError):
            return daemons_in_ps(self.tree.text(*_PROCESSES) or "")
        return []

    def has_ovn(self) -> bool:
        if any(each.name.startswith("ovn") for each in self.listed()):
            return True
        with ignored(Unavailable):
            rows = self._switch().tables.get("Open_vSwitch", {}).values()
            if any("ovn-remote" in row.get("external_ids", ()) for row in rows):
                return True
        return bool(self.options.ovn_nb or self.options.ovn_sb)

    def _switch(self) -> Database:
        return remotes.database_of(self.options.ovsdb or "")[0]

    def _offer(self, name: str, given: str | None, load: remotes.Loader | None) -> str | None:
        """The remote of a database. A file that the user gave replaces that of the copy."""
        if not (load := partial(self._load_given, given) if given else load):
            return None
        remote = f"{given or 'file:' + name} of {self.options.root}"
        remotes.offer(remote, load)
        return remote

    def _load_given(self, remote: str) -> Found:
        """Its description has a time, which must be in the zone of the copy."""
        database, path = remotes.database_of(remote)[0], remote.removeprefix("file:")
        return database, remotes.describe(database, path, os.stat(path).st_mtime, self.clock)

    def _moment(self) -> float:
        """sos saves the date early, and then collects for minutes. A plain copy has no date,
        and the times of its files may be the time of copying."""
        stamps: list[float] = []
        with ignored(OSError):
            stamps = logs.last_stamps(self.tree, self._reported, self.clock.zone)
        if reported := self._reported:
            return max([reported, *(s for s in stamps if s < reported + _LONGEST_COLLECTION)])
        if stamps:
            return max(stamps)
        with ignored(Unavailable):
            if date := self._switch().date:
                return date
        return os.stat(self.options.root or "").st_mtime


def _refuse_live_sources(options: Options) -> None:
    named = {"--ovsdb": options.ovsdb, "--ovn-nb": options.ovn_nb, "--ovn-sb": options.ovn_sb}
    live = [f"{flag} {to}" for flag, to in named.items() if to and not to.startswith("file:")]
    live += [f"--log {log}" for log in options.logs if log.partition(":")[0] == "journal"]
    live += [f"--os-cloud {options.os_cloud}"] if options.os_cloud else []
    if live:
        raise BadInput(*(f"--root reads nothing live; leave out {each}" for each in live))


def _open(path: str) -> Tree:
    tree: Tree
    try:
        if os.path.isdir(path):
            tree = Directory(path)
            tree.find_top()
            return tree
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise BadInput(f"{path} is a pipe or a device; save it to a file, and name that")
        from neutop.node.sources.tree.archive import Archive

        tree = Archive(path)
    except OSError as error:
        raise cannot_open(f"--root {path}", error) from None
    if not tree.find_top():
        raise BadInput(f"{path} has no etc, var or sos_commands; name the sosreport of one node")
    return tree
