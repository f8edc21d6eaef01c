"""Runs ``neutop metrics``, and reads it as Prometheus's own tool does."""

import re
import subprocess
from contextlib import contextmanager
from urllib.request import urlopen

from tests.system import NEUTOP, sh


@contextmanager
def exporter(*arguments):
    command = [NEUTOP, "metrics", "--interval", "0.1", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
    assert process.returncode == 0


def scrape():
    with urlopen("http://127.0.0.1:9698/metrics", timeout=10) as answer:
        return answer.read().decode()


def checked(text):
    """{series: value}, once promtool has accepted the text."""
    sh("promtool check metrics", stdin=text)
    return {name: float(value) for name, value in re.findall(r"(?m)^(neutop.*) (\S+)$", text)}
