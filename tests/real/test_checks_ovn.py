"""The checks of OVN's databases and of certificates, against real servers."""

import json
from pathlib import Path

import pytest

from neutop.commands.checks.builtin import ovn
from tests import checking
from tests.checking import certificate
from tests.switch import Switch
from tests.system import sh, wait_for

checker = checking.checker
FEATURES = {
    "ovn_nb_db_schema_port_group_support": ("nb", "Port_Group", None),
    "ovn_nb_db_schema_stateless_nat_support": ("nb", "NAT", "options"),
    "ovn_sb_db_schema_virtual_port_support": ("sb", "Port_Binding", "virtual_parent"),
    "ovn_sb_db_schema_chassis_private_support": ("sb", "Chassis_Private", None),
}


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(side, table=None, column=None, options=()):
        """Without the given table or column, like an old schema."""
        schema = json.loads(Path(f"/usr/share/ovn/ovn-{side}.ovsschema").read_text())
        if table:
            del (schema["tables"][table]["columns"] if column else schema["tables"])[
                column or table
            ]
        (tmp_path / "schema").write_text(json.dumps(schema))
        servers.append(Switch(schema=tmp_path / "schema").start(*options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.mark.parametrize("name", FEATURES)
def test_the_served_schema_decides_and_a_dead_server_is_an_error(checker, serve, name):
    side = FEATURES[name][0]
    option = f"[ovn]\novn_{side}_connection = "
    checker.expect(name, "pass", "served at", f"{option}unix:/absent,{serve(side).remote}")
    checker.expect(name, "fail", "is not in", option + serve(*FEATURES[name]).remote)
    checker.expect(name, "error", "cannot reach", option + "unix:/absent")


def test_with_no_server_the_installed_schema_is_used_and_named(checker, monkeypatch):
    checker.expect("ovn_nb_db_schema_port_group_support", "pass", "installed as")
    monkeypatch.setattr(ovn, "SCHEMA_DIRECTORIES", ())
    checker.expect("ovn_nb_db_schema_port_group_support", "error", "no schema")


def test_a_compute_node_asks_as_ovn_controller_does_over_ssl(checker, serve, ovsdb, tmp_path):
    pem = certificate(tmp_path / "node.pem", 100)
    key = pem.with_suffix(".key")
    serve("sb", options=("--remote=pssl:16642:127.0.0.1", "-p", key, "-c", pem, "-C", pem))
    wait_for(lambda: ":16642" in sh("ss -ltn"))
    ovsdb.vsctl("set open . external_ids:ovn-remote=ssl:127.0.0.1:16642")
    checker.expect("ovn_sb_db_schema_virtual_port_support", "error", "needs a key")
    ovsdb.vsctl("set-ssl", key, pem, pem)
    checker.expect("ovn_sb_db_schema_virtual_port_support", "pass", "ssl:127.0.0.1:16642")


def test_learning_on_localnet_uses_the_version_of_the_running_northd(checker, serve):
    name, server = "ovn_localnet_learn_fdb_support", serve("nb")
    checker.expect(name, "pass", "installed ovn-nbctl")
    sh(f"ovn-nbctl --db={server.remote} init")
    for version, result in ("22.03.2", "fail"), ("22.09.0", "pass"):
        mark = f"options:northd_internal_version={version}-20.21.0-61.4"
        sh(f"ovn-nbctl --db={server.remote} set NB_Global . {mark}")
        checker.expect(name, result, version, f"[ovn]\novn_nb_connection = {server.remote}")


@pytest.mark.parametrize(
    ("days", "since", "result", "words"),
    [
        (31, -1, "pass", "to expire"),
        (29, -1, "fail", "expires on"),
        (-1, -9, "fail", "expired on"),
        (90, 2, "fail", "not valid until"),
    ],
)
def test_a_certificate_needs_thirty_days(checker, ovsdb, tmp_path, days, since, result, words):
    pem = certificate(tmp_path / "node.pem", days, since)
    checker.expect("certificate_expiry", result, words, f"[ovn]\novn_sb_certificate = {pem}")
    ovsdb.vsctl("set-ssl", "key", pem, pem)
    checker.expect("certificate_expiry", result, words)


def test_a_rotated_bundle_passes_and_a_file_that_is_no_certificate_fails(checker, ovsdb, tmp_path):
    checker.expect("certificate_expiry", "skip")
    bundle = tmp_path / "bundle"
    config = f"[ovs]\nssl_ca_cert_file = {bundle}"
    checker.expect("certificate_expiry", "fail", "does not exist", config)
    bundle.write_text("junk")
    checker.expect("certificate_expiry", "fail", "no PEM", config)
    bundle.write_text("".join(certificate(tmp_path / "a", days).read_text() for days in (-1, 99)))
    checker.expect("certificate_expiry", "pass", "to expire", config)
