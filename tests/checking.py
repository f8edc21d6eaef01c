"""Running sanity checks, and seeing what they leave behind."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from neutop.commands.checks import catalogue
from neutop.commands.checks.suite import Suite
from neutop.commands.jobs.runner import Runner
from neutop.node.clients.discovery import Discovery
from neutop.node.common.options import Options
from tests.system import NEUTOP, neutop, sh

CHECKS = catalogue.load()
PEM = serialization.Encoding.PEM


class Checker:
    """Runs checks in the test's own process, with a config made of the given text."""

    def __init__(self, directory, monkeypatch):
        self.directory, self._monkeypatch = directory, monkeypatch
        self.programs = directory / "bin"
        self.programs.mkdir()
        monkeypatch.setenv("PATH", f"{self.programs}:{os.environ['PATH']}")

    def config(self, text):
        path = self.directory / "neutron.conf"
        path.write_text(text)
        return path

    def run(self, *checks, config="", timeout=None, read_only=False, **options):
        options.setdefault("config_files", (str(self.config(config)),))
        discovery = Discovery(Options(**options))
        suite = Suite(discovery, discovery.config(), Runner(read_only=read_only), timeout)
        return suite.run([CHECKS.get(each, each) for each in checks])

    def expect(self, name, result, words="", config="", **options):
        (found,) = self.run(name, config=config, **options)
        assert (found.result, words in found.reason) == (result, True), found
        assert found.reason and found.why and (found.fix or not found.is_problem)
        return found

    def wrap(self, program, script):
        """Puts a shell script in front of a program, whose path is $REAL."""
        path = self.programs / program
        path.unlink(missing_ok=True)
        path.write_text(f"#!/bin/bash\nREAL={shutil.which(program)}\n{script}\n")
        path.chmod(0o755)

    def hide_programs(self):
        self._monkeypatch.setenv("PATH", str(self.programs))


@pytest.fixture
def checker(tmp_path, monkeypatch):
    return Checker(tmp_path, monkeypatch)


def rows(*arguments, expect=0, **options):
    printed = neutop("check", "--json", *arguments, expect=expect, **options).stdout
    return {row["name"]: row for row in json.loads(printed)["rows"]}


def start(*arguments):
    """A background job or nohup ignores some signals, so this sets them to their defaults."""
    command = ["env", "--default-signal", NEUTOP, "check", "--json", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def certificate(path, days, since=-400):
    """Self-signed, with its key beside it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(timezone.utc)
    name = x509.Name.from_rfc4514_string("CN=node")
    dates = now + timedelta(days=since), now + timedelta(days=days)
    made = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), *dates
    )
    path.write_bytes(made.sign(key, hashes.SHA256()).public_bytes(PEM))
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    path.with_suffix(".key").write_bytes(key.private_bytes(PEM, *plain))
    return path


def probe_daemons():
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if b"NEUTOP_SCRATCH=" in path.read_bytes():
                found.append(path.parent.name)
    return found


def footprint():
    """All that a probe could leave behind."""
    tables = "Bridge", "Port", "Interface", "Manager"
    listed = sh("ovs-vsctl" + "".join(f" -- --columns=_uuid list {table}" for table in tables))
    return {
        "rows": sorted(listed.split()),
        "links": sorted(link["ifname"] for link in json.loads(sh("ip -j link"))),
        "namespaces": sorted(os.listdir("/run/netns")),
        "daemons": probe_daemons(),
        "files": list(Path(os.environ["NEUTOP_STATE_DIR"]).glob("scratch/*")),
        "nonlocal_bind": Path("/proc/sys/net/ipv4/ip_nonlocal_bind").read_text(),
    }
