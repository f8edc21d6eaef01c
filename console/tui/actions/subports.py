"""Adding, removing and recovering subports."""

from functools import partial
from typing import Any

from neutop.commands.jobs.plan import Plan
from neutop.console.tui.actions.action import Action, ActionScreen, file_field, file_path
from neutop.node.backends.trunks import SubportRow
from neutop.node.diagnosis.trunks import TrunkRow, trunk_row
from neutop.node.engine.state import Node
from neutop.widgets.form import Field
from neutop.widgets.text import printable

_VIEWS = "trunks", "subports"
_BATCH = Field("batch_size", "Batch size", "auto", "auto measures each batch; or give a number.")
_TIMEOUT = Field("rpc_timeout", "RPC timeout", "", "Seconds. Default: the agent's config, or 60.")


def _trunk(row: object) -> str:
    """Until the agent has wired a trunk, only its bridge's name may be known."""
    return row.trunk_id or row.bridge if isinstance(row, TrunkRow | SubportRow) else ""


def _trunk_field(node: Node, row: object) -> Field:
    trunk = trunk_row(node, row.trunk_key) if isinstance(row, TrunkRow | SubportRow) else None
    name = printable(trunk.name).strip() if trunk else ""
    return Field("trunk", "Trunk", name, "Its name or id. It can be on another node.")


def _cleaned(answers: dict[str, Any], shown: Field, row: object) -> dict[str, Any]:
    """Names are not unique, so the name that the form filled in stands for the row's id."""
    stripped = {k: v.strip() if isinstance(v, str) else v for k, v in answers.items()}
    if stripped["trunk"] == shown.value:
        stripped["trunk"] = _trunk(row)
    return stripped | {"file": file_path(answers["file"])}


@Action("add_subports", "n", "add", "Add subports to a trunk, in batches", _VIEWS)
def add(screen: ActionScreen, row: object) -> None:
    trunk = _trunk_field(screen.feed.node, row)

    def plan(answers: dict[str, Any]) -> Plan:
        from neutop.commands.subports import add, request

        return add.plan(screen.context.options, request.addition(**_cleaned(answers, trunk, row)))

    fields = [
        trunk,
        Field("count", "Count", "", "How many ports to make. Then give a network or a CIDR."),
        Field("network", "On network", "", "The name or id of the network to make them on."),
        Field("cidr", "Or from CIDR", "", "A new network each, taken from a block: 10.8.0.0/16."),
        Field("prefix_length", "Prefix length", "", "Of each new subnet: 28, or 64 for IPv6."),
        file_field("CSV, YAML or JSON: port or network, and vlan. No count."),
        Field("vlan_ranges", "VLANs", "", "Like 100-199,300. Default: the lowest free VLANs."),
        Field("inherit_mac", "Parent's MAC", False, "Use it for each subport, where possible."),
        Field("after_boot", "After boot", False, "First wait for the parent to be ACTIVE."),
        _BATCH,
        _TIMEOUT,
    ]
    screen.ask("Add subports", fields, plan)


@Action("remove_subports", "m", "remove", "Remove subports from a trunk, in batches", _VIEWS)
def remove(screen: ActionScreen, row: object) -> None:
    trunk = _trunk_field(screen.feed.node, row)

    def plan(answers: dict[str, Any]) -> Plan:
        from neutop.commands.subports import remove

        return remove.plan(screen.context.options, remove.removal(**_cleaned(answers, trunk, row)))

    vlan = str(row.vlan or "") if isinstance(row, SubportRow) else ""
    fields = [
        trunk,
        Field("vlan_ranges", "VLANs", vlan, "Like 100-199,300. Their ports are not deleted."),
        file_field("CSV, YAML or JSON, as for adding."),
        Field("everything", "Or all", False, "Remove every subport of the trunk."),
        _BATCH,
        _TIMEOUT,
    ]
    screen.ask("Remove subports", fields, plan)


def _no_trunk(node: Node, row: object) -> str | None:
    return None if _trunk(row) else "this row has no trunk"


@Action("recover_trunk", "v", "recover", "Wire the broken subports again", _VIEWS, _no_trunk)
def recover(screen: ActionScreen, row: object) -> None:
    from neutop.commands.subports import recover, request

    screen.operate(partial(recover.plan, screen.context.options, _trunk(row), request.Pace()))
