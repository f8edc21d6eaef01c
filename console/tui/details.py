"""All the values of one row, and the rows that are related to it."""

from collections.abc import Hashable
from typing import Any

from rich.text import Text

from neutop.node import views
from neutop.node.engine.state import Node
from neutop.node.views.view import Relation, View
from neutop.widgets import look
from neutop.widgets.text_dialog import TextDialog


def values(node: Node, view: View[Any], row: Any) -> list[tuple[str, str]]:
    """Ids have their full length here. A table shortens them."""
    pairs = [
        (name, value if isinstance(value, str) else column.show(value, node.clock))
        for (name, column), value in zip(view.columns.items(), row, strict=True)
        if name not in view.said_in_detail
    ]
    return [(name, text) for name, text in (*pairs, *view.detail(node, row)) if text]


def outage_warning(node: Node, view: View[Any]) -> tuple[str, str]:
    outage = view.outage(node)
    return "NOT LIVE", f"{outage.source} is {outage.state}" if outage else ""


def dialog(node: Node, view: View[Any], key: Hashable) -> TextDialog[Relation]:
    row = view.row(node, key)

    def text(width: int) -> Text:
        nonlocal row
        current = view.row(node, key)
        row = current or row
        warning = outage_warning(node, view) if current else ("NOT LIVE", "this row is gone")
        return look.labelled([warning, *values(node, view, row)], width)

    links = [
        (each.label, each)
        for each in dict.fromkeys(view.related(node, row))
        if (each.view, each.key) != (view.name, key)
        and (each.key is None or views.named(each.view).row(node, each.key))
    ]
    return TextDialog("Details", text, links)
