"""What OVN's databases support, and ovn-controller's settings."""

import json
import re
from pathlib import Path
from typing import Any

from neutop.commands.checks.builtin import upstream_check
from neutop.commands.checks.check import Fail, on_request
from neutop.commands.checks.database import Database, first_reachable
from neutop.commands.checks.host import CheckedHost
from neutop.node.clients.oslo import Config
from neutop.node.clients.ovsdb.servers import DATABASES, Side, locate
from neutop.node.common import debug_log
from neutop.node.common.errors import Unavailable

SCHEMA_DIRECTORIES = "/usr/share/ovn", "/usr/local/share/ovn", "/usr/share/openvswitch"
_UPGRADE = "Upgrade OVN, and convert its databases to the new schema."


def _uses_ovn(config: Config) -> bool:
    return "ovn" in config.items("ml2", "mechanism_drivers")


def controller_setting(host: CheckedHost, key: str) -> list[str]:
    """Empty if ovn-controller does not run here."""
    try:
        settings = host.ovn_settings
    except Unavailable:
        if _uses_ovn(host.config) or not host.config.paths:
            raise
        settings = {}
    return [each.strip() for each in settings.get(key, "").split(",") if each.strip()]


def _server(host: CheckedHost, side: Side) -> Database | None:
    found = locate(host.discovery, side, host.config, host.deadline.within(5).seconds)
    return first_reachable(found.remotes, host.deadline, found.keys) if found.remotes else None


def _schema(host: CheckedHost, side: Side) -> tuple[dict[str, Any], str]:
    if server := _server(host, side):
        return server.call("get_schema", DATABASES[side]), f"served at {server.remote}"
    for directory in SCHEMA_DIRECTORIES:
        with debug_log.ignored(FileNotFoundError):
            path = Path(directory, f"ovn-{side}.ovsschema")
            return json.loads(path.read_text()), f"installed as {path} (no server is configured)"
    reason = f"no {DATABASES[side]} server is configured, and no schema is installed"
    raise Unavailable(reason, f"Set [ovn] ovn_{side}_connection in a --config-file.")


def _has(host: CheckedHost, side: Side, table: str, column: str = "") -> str:
    schema, origin = _schema(host, side)
    columns = schema["tables"].get(table, {}).get("columns", ())
    what, where = f"{table}.{column}".rstrip("."), f"schema {schema.get('version')}, {origin}"
    if not columns or (column and column not in columns):
        raise Fail(f"{what} is not in {where}")
    return f"{what} is in {where}"


@upstream_check(why="Security groups are port groups.", fix=_UPGRADE, when=_uses_ovn)
def ovn_nb_db_schema_port_group_support(host: CheckedHost) -> str:
    """The northbound database has port groups."""
    return _has(host, "nb", "Port_Group")


@upstream_check(why="Stateless floating IPs need it.", fix=_UPGRADE, when=_uses_ovn)
def ovn_nb_db_schema_stateless_nat_support(host: CheckedHost) -> str:
    """The northbound database can mark a NAT rule as stateless."""
    return _has(host, "nb", "NAT", "options")


@upstream_check(why="Virtual IPs need them.", fix=_UPGRADE, when=_uses_ovn)
def ovn_sb_db_schema_virtual_port_support(host: CheckedHost) -> str:
    """The southbound database has virtual ports."""
    return _has(host, "sb", "Port_Binding", "virtual_parent")


@upstream_check(why="Agents report there that they are alive.", fix=_UPGRADE, when=on_request)
def ovn_sb_db_schema_chassis_private_support(host: CheckedHost) -> str:
    """The southbound database has Chassis_Private."""
    return _has(host, "sb", "Chassis_Private")


@upstream_check(
    why="Without it, traffic to unknown MACs on provider networks is flooded.",
    fix="Upgrade OVN, or turn [ovn] localnet_learn_fdb off.",
    when=on_request,
)
def ovn_localnet_learn_fdb_support(host: CheckedHost) -> str:
    """OVN is 22.09 or later, and so has the localnet_learn_fdb option."""
    # Options are free text in the schema, and trying one would be a write that affects all nodes.
    server, program, text = _server(host, "nb"), "ovn-northd", ""
    for row in server.rows("NB_Global", "options", of=DATABASES["nb"]) if server else ():
        text = row["options"].get("northd_internal_version", "")
    if not text:
        program, text = "the installed ovn-nbctl", host.run("ovn-nbctl", "--version").line
    if not (found := re.search(r"(\d+)\.(\d+)\.\d+", text)):
        raise Unavailable(f"{program} gave no version: {text}")
    if (int(found[1]), int(found[2])) < (22, 9):
        raise Fail(f"{program} is {found[0]}, older than 22.09")
    return f"{program} is {found[0]}"
