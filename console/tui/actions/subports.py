"""Adding, removing and recovering subports."""

import os
from functools import partial
from typing import Any

from neutop.commands.jobs.plan import Plan
from neutop.console.tui.actions.action import Action, Host
from neutop.node.backends.trunks import SubportRow
from neutop.node.common.errors import BadInput
from neutop.node.diagnosis.trunks import TrunkRow
from neutop.widgets.form import Field

_BATCH = Field("batch_size", "Batch size", "auto", "auto measures each batch; or give a number.")
_TIMEOUT = Field(
    "rpc_timeout", "RPC timeout", "", "In seconds. Empty takes the agent's config here, or else 60."
)


def _trunk(row: object) -> str:
    """Until the agent has wired a trunk, only its bridge's name may be known."""
    return row.trunk_id or row.bridge if isinstance(row, TrunkRow | SubportRow) else ""


def _trunk_field(row: object) -> Field:
    return Field("trunk", "Trunk", _trunk(row), "Its name or id. It need not be on this node.")


def _tidy(answers: dict[str, Any]) -> dict[str, Any]:
    tidy = {k: v.strip() if isinstance(v, str) else v for k, v in answers.items()}
    if tidy["file"] == "-":
        raise BadInput("the console cannot read standard input; name a file")
    return tidy | {"file": os.path.expanduser(tidy["file"])}


def _add(host: Host, row: object) -> None:
    def plan(answers: dict[str, Any]) -> Plan:
        from neutop.commands.subports import add, request

        return add.plan(host.context.options, request.addition(**_tidy(answers)))

    fields = [
        _trunk_field(row),
        Field("count", "Count", "", "How many ports to make. Then give a network or a CIDR."),
        Field("network", "On network", "", "The name or id of the network to make them on."),
        Field("cidr", "Or from CIDR", "", "A new network each, carved from a block: 10.8.0.0/16."),
        Field("prefix_length", "Prefix length", "", "Of each new subnet: 28, or 64 for IPv6."),
        Field("file", "Or a file", "", "CSV, YAML or JSON: port or network, and vlan. No count."),
        Field("vlan_ranges", "VLANs", "", "Like 100-199,300. Empty takes the lowest free."),
        Field("inherit_mac", "Parent's MAC", False, "Give it to each, where its network allows."),
        Field("after_boot", "After boot", False, "First wait for the parent to go ACTIVE."),
        _BATCH,
        _TIMEOUT,
    ]
    host.ask("Add subports", fields, plan)


def _remove(host: Host, row: object) -> None:
    def plan(answers: dict[str, Any]) -> Plan:
        from neutop.commands.subports import remove

        return remove.plan(host.context.options, remove.removal(**_tidy(answers)))

    vlan = str(row.vlan or "") if isinstance(row, SubportRow) else ""
    fields = [
        _trunk_field(row),
        Field("vlan_ranges", "VLANs", vlan, "Like 100-199,300. Their ports are not deleted."),
        Field("file", "Or a file", "", "CSV, YAML or JSON, as for adding."),
        Field("everything", "Or all", False, "Remove every subport of the trunk."),
        _BATCH,
        _TIMEOUT,
    ]
    host.ask("Remove subports", fields, plan)


def _recover(host: Host, row: object) -> None:
    from neutop.commands.subports import recover, request

    host.operate(partial(recover.plan, host.context.options, _trunk(row), request.Pace()))


ACTIONS = (
    Action(
        name="add_subports",
        key="n",
        label="add",
        help="Add subports to a trunk, in batches",
        views=("trunks", "subports"),
        start=_add,
    ),
    Action(
        name="remove_subports",
        key="m",
        label="remove",
        help="Remove subports from a trunk, in batches",
        views=("trunks", "subports"),
        start=_remove,
    ),
    Action(
        name="recover_trunk",
        key="v",
        label="recover",
        help="Wire this trunk's broken subports again",
        views=("trunks", "subports"),
        start=_recover,
        why_not=lambda node, row: None if _trunk(row) else "this row is not about a trunk",
    ),
)
