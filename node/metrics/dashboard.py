"""Makes Grafana's JSON from the panels in dashboard.yml."""

from collections.abc import Iterator
from importlib.resources import files
from itertools import count
from string import ascii_uppercase
from typing import Any

import yaml

from neutop.node.metrics.totals import UPDATED

Json = dict[str, Any]
_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_WIDTH = 24
_SIZES = {"stat": (4, 4), "table": (12, 8), "timeseries": (8, 8)}


def dashboard() -> Json:
    sections = yaml.safe_load(files("neutop.node.metrics").joinpath("dashboard.yml").read_text())
    nodes = {
        "name": "node",
        "label": "Node",
        "type": "query",
        "datasource": _SOURCE,
        "query": f"label_values({UPDATED}, instance)",
        "refresh": 2,  # Whenever the time range changes.
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }
    source = {"name": "datasource", "label": "Data source", "type": "datasource"}
    return {
        "uid": "neutop",
        "title": "neutop",
        "tags": ["openstack", "neutron"],
        "schemaVersion": 39,
        "time": {"from": "now-6h", "to": "now"},
        "refresh": "1m",
        "graphTooltip": 1,
        "templating": {"list": [source | {"query": "prometheus"}, nodes]},
        "panels": [panel | {"id": n} for panel, n in zip(_placed(sections), count(1))],
    }


def _placed(sections: dict[str, list[Json]]) -> Iterator[Json]:
    bottom = 0
    for title, panels in sections.items():
        place = {"x": 0, "y": bottom, "w": _WIDTH, "h": 1}
        yield {"type": "row", "title": title, "collapsed": False, "panels": [], "gridPos": place}
        x, y = 0, bottom + 1
        for panel in map(_panel, panels):
            width, height = _SIZES[panel["type"]]
            if x + width > _WIDTH:
                x, y = 0, bottom
            yield panel | {"gridPos": {"x": x, "y": y, "w": width, "h": height}}
            x, bottom = x + width, y + height


def _panel(given: Json) -> Json:
    kind = given.get("type", "timeseries")
    # A stat asks for the present only, or it would show the last value of a node that has gone.
    is_instant = kind != "timeseries"
    targets = [
        {
            "refId": letter,
            "datasource": _SOURCE,
            "expr": query.strip().replace("$here", 'instance=~"$node"'),
            "legendFormat": legend,
            "instant": is_instant,
            "range": not is_instant,
            "format": "table" if kind == "table" else "time_series",
        }
        for letter, (legend, query) in zip(ascii_uppercase, given["queries"].items(), strict=False)
    ]
    defaults = {"unit": given.get("unit", "short"), "min": 0}
    panel = {
        "type": kind,
        "title": given["title"],
        "description": given["help"],
        "datasource": _SOURCE,
        "targets": targets,
        "fieldConfig": {"defaults": defaults, "overrides": []},
    }
    defaults["noValue"] = given.get("empty", "Unknown")
    if kind == "stat":
        # No green: the first colour is also that of an unknown value.
        steps = [
            {"color": "text", "value": None},
            {"color": given.get("color", "text"), "value": 1},
        ]
        defaults["thresholds"] = {"mode": "absolute", "steps": steps}
        panel["options"] = {"reduceOptions": {"calcs": ["last"]}, "graphMode": "none"}
    elif kind == "table":
        names = {"Value": targets[0]["legendFormat"], "instance": "node"}
        options = {"excludeByName": {"Time": True}, "renameByName": names}
        panel["transformations"] = [{"id": "organize", "options": options}]
    elif given.get("stacked"):
        defaults["custom"] = {"stacking": {"mode": "normal"}, "fillOpacity": 40}
    return panel
