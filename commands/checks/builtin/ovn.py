"""What OVN's databases offer. The running server is asked, where one is known."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

from neutop.commands.checks.check import Fail, check, on_request
from neutop.commands.checks.database import Database, first_reachable
from neutop.commands.checks.host import Host
from neutop.node.clients.oslo import Config
from neutop.node.clients.ovsdb.servers import DATABASES, Side, locate
from neutop.node.common.errors import Unavailable

SCHEMA_DIRECTORIES = "/usr/share/ovn", "/usr/local/share/ovn", "/usr/share/openvswitch"
_UPGRADE = "Upgrade OVN, and convert its databases to the new schema."


def _uses_ovn(config: Config) -> bool:
    return "ovn" in config.items("ml2", "mechanism_drivers")


def _server(host: Host, side: Side) -> Database | None:
    found = locate(host.discovery, side, host.config, host.deadline.within(5).seconds)
    return first_reachable(found.remotes, host.deadline, found.keys) if found.remotes else None


def _schema(host: Host, side: Side) -> tuple[dict[str, Any], str]:
    if server := _server(host, side):
        return server.call("get_schema", DATABASES[side]), f"served at {server.remote}"
    for directory in SCHEMA_DIRECTORIES:
        with contextlib.suppress(FileNotFoundError):
            path = Path(directory, f"ovn-{side}.ovsschema")
            return json.loads(path.read_text()), f"installed as {path} (no server is configured)"
    remedy = f"Set [ovn] ovn_{side}_connection in a --config-file."
    raise Unavailable(
        f"no {DATABASES[side]} server is configured, and no schema is installed", remedy
    )


def _has(host: Host, side: Side, table: str, column: str = "") -> str:
    schema, origin = _schema(host, side)
    columns = schema["tables"].get(table, {}).get("columns", ())
    what, where = f"{table}.{column}".rstrip("."), f"schema {schema.get('version')}, {origin}"
    if not columns or (column and column not in columns):
        raise Fail(f"{what} is not in {where}")
    return f"{what} is in {where}"


@check(why="Security groups are port groups.", fix=_UPGRADE, when=_uses_ovn, upstream=True)
def ovn_nb_db_schema_port_group_support(host: Host) -> str:
    """The northbound database has port groups."""
    return _has(host, "nb", "Port_Group")


@check(why="Stateless floating IPs need it.", fix=_UPGRADE, when=_uses_ovn, upstream=True)
def ovn_nb_db_schema_stateless_nat_support(host: Host) -> str:
    """The northbound database can mark a NAT rule as stateless."""
    return _has(host, "nb", "NAT", "options")


@check(why="An address that moves between VMs is one.", fix=_UPGRADE, when=_uses_ovn, upstream=True)
def ovn_sb_db_schema_virtual_port_support(host: Host) -> str:
    """The southbound database has virtual ports."""
    return _has(host, "sb", "Port_Binding", "virtual_parent")


@check(why="Agents report their liveness in it.", fix=_UPGRADE, when=on_request, upstream=True)
def ovn_sb_db_schema_chassis_private_support(host: Host) -> str:
    """The southbound database has Chassis_Private."""
    return _has(host, "sb", "Chassis_Private")


@check(
    why="Without it, traffic to unknown MACs on provider networks is flooded.",
    fix="Upgrade OVN, or turn [ovn] localnet_learn_fdb off.",
    when=on_request,
    upstream=True,
)
def ovn_localnet_learn_fdb_support(host: Host) -> str:
    """OVN is 22.09 or later, and so has the localnet_learn_fdb option."""
    # Options are free text in the schema, and trying one would be a write to the whole cloud.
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
