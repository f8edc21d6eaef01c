"""A metric and its series."""

from collections.abc import Mapping
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric


def labelled(name: str, help: str, labels: str, values: Mapping[Any, float | None]) -> Metric:
    """A name that ends in ``_total`` is a counter's. An unknown value has no series."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(name, help, labels=labels.split())
    for key, value in sorted(values.items()):
        if value is not None:
            family.add_metric(key, value)
    return family
