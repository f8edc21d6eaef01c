"""Opens what ``--root`` names, and makes sure that the options lead nowhere else."""

import contextlib
import os
import stat
from dataclasses import replace
from functools import partial

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.oslo import Config
from neutop.node.clients.ovsdb.stored import remotes
from neutop.node.clients.ovsdb.stored.database import Database
from neutop.node.clients.processes import Service
from neutop.node.common.clock import WallClock
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.options import Options
from neutop.node.sources.tree import databases, logs
from neutop.node.sources.tree.clock import ReportDates
from neutop.node.sources.tree.configs import Configs
from neutop.node.sources.tree.files import Directory, Tree

_LONGEST_COLLECTION = 6 * 3600


class Copy(Discovery):
    """A copied tree in place of this host. Its clock is stopped at the moment it was taken."""

    def __init__(self, options: Options) -> None:
        """Raises BadInput."""
        _refuse_live_sources(options)
        super().__init__(options)
        self.tree = _open(options.root or "")
        self.configs = Configs(self.tree)
        dates = ReportDates(self.tree)
        zone, self.zone_origin = dates.zone()
        self._reported = dates.reported(zone)
        self.clock = WallClock(lambda: self.taken, zone)
        self.options = replace(
            options,
            no_api=True,
            # Given even if it leads to "absent", so that no socket is looked for.
            ovsdb=options.ovsdb or self._offer("ovsdb", databases.switch),
            ovn_nb=options.ovn_nb or self._offer_ovn("nb"),
            ovn_sb=options.ovn_sb or self._offer_ovn("sb"),
        )
        self.taken: float = self._moment()

    def services(self, *, fresh: bool = False) -> list[Service]:
        return []

    def config(self, service: Service | None = None) -> Config:
        return super().config() if self._named_files() else self.configs.node()

    def nova_config(self) -> Config:
        return self.configs.nova()

    def has_ovn(self) -> bool:
        with contextlib.suppress(Unavailable):
            rows = self._switch().tables.get("Open_vSwitch", {}).values()
            if any("ovn-remote" in row.get("external_ids", ()) for row in rows):
                return True
        return bool(self.options.ovn_nb or self.options.ovn_sb)

    def _switch(self) -> Database:
        return remotes.database_of(self.options.ovsdb or "")[0]

    def _offer(self, name: str, find: databases.Finder) -> str:
        remote = f"file:{name} of {self.options.root}"
        remotes.offer(remote, lambda: find(self.tree, self._reported, self.clock))
        return remote

    def _offer_ovn(self, side: str) -> str | None:
        present = databases.has_ovn(side, self.tree)
        return self._offer(side, partial(databases.ovn, side)) if present else None

    def _moment(self) -> float:
        """sos notes the date early, and goes on collecting for minutes. A plain copy has no date,
        and its files' own times may be those of the copying."""
        stamps: list[float] = []
        with contextlib.suppress(OSError):
            stamps = logs.last_stamps(self.tree, self._reported, self.clock.zone)
        if reported := self._reported:
            return max([reported, *(s for s in stamps if s < reported + _LONGEST_COLLECTION)])
        if stamps:
            return max(stamps)
        with contextlib.suppress(Unavailable):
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
        advice = "run neutop with sudo" if isinstance(error, PermissionError) else "check the name"
        raise BadInput(f"--root {path}: {error.strerror}; {advice}") from None
    if not tree.find_top():
        raise BadInput(f"{path} holds no etc, var or sos_commands; name the sosreport of one node")
    return tree
