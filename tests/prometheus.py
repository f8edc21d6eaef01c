"""Runs ``neutop metrics``, and reads it with promtool and with Prometheus."""

import json
import re
import subprocess
import time
from contextlib import contextmanager, suppress
from functools import cache
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from tests.system import NEUTOP, neutop, sh, wait_for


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


class Server:
    def __init__(self, url):
        self._url = url

    def ask(self, path, **parameters):
        try:
            with urlopen(
                f"{self._url}/api/v1/{path}?{urlencode(parameters)}", timeout=30
            ) as answer:
                return json.load(answer)["data"]
        except HTTPError as error:
            raise AssertionError(f"{parameters}: {error.read()}") from None

    def query(self, text):
        return self.ask("query", query=text)["result"]

    def is_ready(self):
        with suppress(OSError), urlopen(f"{self._url}/-/ready", timeout=30):
            return True
        return False

    def dashboard(self, node=".*"):
        """Asks as Grafana would. {(panel, legend): {the series' name in it: its last value}}"""
        answers, now = {}, time.time()
        for panel in _dashboard()["panels"]:
            for target in panel.get("targets", ()):
                query = target["expr"].replace("$node", node).replace("$__rate_interval", "5m")
                if target["instant"]:
                    series = [(it["metric"], it["value"]) for it in self.query(query)]
                else:
                    found = self.ask("query_range", query=query, start=now - 2, end=now, step=1)
                    series = [(it["metric"], it["values"][-1]) for it in found["result"]]
                answers[panel["title"], target["legendFormat"]] = {
                    _name(target, labels): float(value)
                    for labels, (_, value) in series
                    if value != "NaN"
                }
        return answers


def _name(target, labels):
    if target["format"] == "table":
        return " ".join(labels.values())
    return re.sub(r"{{(\w+)}}", lambda found: labels[found[1]], target["legendFormat"])


@cache
def _dashboard():
    return json.loads(neutop("metrics", "--dashboard").stdout)


@contextmanager
def prometheus(directory, targets):
    """A real one, with neutop's rules. ``targets`` is {instance: address}."""
    (directory / "rules.yml").write_text(neutop("metrics", "--rules").stdout)
    nodes = [{"targets": [it], "labels": {"instance": name}} for name, it in targets.items()]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "neutop", "static_configs": nodes}],
    }
    (directory / "prometheus.yml").write_text(json.dumps(config))
    options = "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"
    command = "prometheus", *options, "--web.listen-address=127.0.0.1:9090"
    with subprocess.Popen(command, cwd=directory) as process:
        try:
            wait_for((server := Server("http://127.0.0.1:9090")).is_ready, 60)
            yield server
        finally:
            process.terminate()
