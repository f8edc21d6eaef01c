"""Metrics as Prometheus's own tool judges them."""

import re

from tests.system import sh


def checked(text):
    """{series: value}, once promtool has accepted the text."""
    sh("promtool check metrics", stdin=text)
    return {name: float(value) for name, value in re.findall(r"(?m)^(neutop.*) (\S+)$", text)}
