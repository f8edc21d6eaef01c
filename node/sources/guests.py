"""The servers that libvirt has on this node. They give names without the API."""

import os
from dataclasses import replace
from glob import escape, glob

from neutop.node.clients import libvirt
from neutop.node.clients.discovery import Discovery
from neutop.node.common import symlinks, units
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import Unavailable
from neutop.node.model import Delete
from neutop.node.model.status import Health
from neutop.node.model.timeline import Guest
from neutop.node.sources.source import Source

_POLL, _LOOK_AGAIN = 2.0, 30.0


class GuestSource(Source):
    """It has no health on a node without libvirt, because nothing is missing there."""

    name, urgent, longest_backoff = "libvirt", False, 30

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._files: dict[tuple[str, int, int], Guest | None] = {}
        self._guests: dict[str, Guest] = {}

    def read(self) -> None:
        while True:
            if directories := self._directories():
                self._read(directories)
                self.live(f"{directories[0]}, with {units.plural(len(self._guests), 'server')}")
            else:
                self.emit([Delete(Health, self.name)])
                self._health = replace(self._health, state="starting")
            self.settled = self.has_reported = True
            self.wait(_POLL if directories else _LOOK_AGAIN)

    def _directories(self) -> list[str]:
        daemon = self.discovery.daemon("virtqemud") or self.discovery.daemon("libvirtd")
        own = [libvirt.DEFINED, libvirt.RUNNING]
        if daemon and daemon.root and not os.geteuid():
            own = [daemon.process.path(path) for path in own]
        if not os.path.isdir(own[0]):  # It is made with the first domain.
            return own if daemon and not os.geteuid() else []
        if not os.access(own[0], os.R_OK | os.X_OK):
            raise Unavailable(f"{own[0]}: permission denied", "Run neutop with sudo.", denied=True)
        return own

    def _read(self, directories: list[str]) -> None:
        now, known, files = self.discovery.clock.now(), os.path.isdir(directories[1]), {}
        for path in (path for each in directories for path in glob(f"{escape(each)}/*.xml")):
            with ignored(FileNotFoundError):
                status = os.stat(path)
                key = path, status.st_mtime_ns, status.st_size
                files[key] = self._files[key] if key in self._files else _parse(path, now, known)
        self._files, before, self._guests = files, self._guests, {}
        for id, guest in libvirt.merged(files.values()).items():
            same = id in before and before[id].state == guest.state
            self._guests[id] = replace(guest, time=before[id].time if same else now)
        gone = [replace(before[id], state="gone", time=now) for id in before.keys() - self._guests]
        self.emit([*gone, *(each for id, each in self._guests.items() if before.get(id) != each)])


def _parse(path: str, now: float, states_known: bool) -> Guest | None:
    with open(path, encoding="utf-8", errors="replace", opener=symlinks.opener) as file:
        return libvirt.guest_in(file.read(libvirt.LARGEST), now, states_known=states_known)
