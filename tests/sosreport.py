"""Collects from this host as sos does: real commands' output, under the names that it gives."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.system import sh


class Report:
    def __init__(self, parent, zone):
        self.root, self.zone = Path(parent, "sosreport-cmp-1-2026-03-04-abcdefg"), zone
        self.root.mkdir()

    def write(self, path, content):
        target = self.root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())
        return target

    def copy(self, source, path):
        shutil.copy(source, self.write(path, ""))

    def link(self, path, target):
        self.write(path, "").unlink()
        (self.root / path.lstrip("/")).symlink_to(target)

    def run(self, plugin, command):
        name = re.sub(r"[^\w./-]+", "_", command).replace("/", ".").strip(" ._-")
        done = subprocess.run(
            command.split(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"TZ": self.zone, "LC_ALL": "C"},
        )
        return self.write(f"sos_commands/{plugin}/{name}", done.stdout)

    def networking(self, nested=True):
        for command in "ip -s -s neigh show", "ip neigh show nud noarp", "ip -d address":
            self.run("networking", command)
        for line in self.run("networking", "ip netns").read_text().splitlines():
            name = line.split()[0]
            for command in "ip -s -s neigh show", "ip -d address show":
                plugin = f"networking/namespaces/{name}" if nested else "networking"
                self.run(plugin, f"ip netns exec {name} {command}")

    def pack(self, suffix=".tar.xz"):
        archive = f"{self.root}{suffix}"
        sh("tar -caf", archive, "-C", self.root.parent, self.root.name)
        return archive


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "")
    return Report(tmp_path, "Asia/Kolkata")
