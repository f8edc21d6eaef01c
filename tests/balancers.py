"""OVN's load balancers as ovn-nbctl reports them, and ``lb apply`` on a text."""

import json
import os
import re
from pathlib import Path

from tests.ovn import RUN
from tests.system import neutop

SAMPLES = Path(__file__).parent / "samples"
_HOLDERS = {
    "Load_Balancer_Group": "load_balancer",
    "Logical_Switch": "load_balancer,load_balancer_group",
    "Logical_Router": "load_balancer,load_balancer_group",
}


def _ids(cell):
    return [uuid for _, uuid in (cell[1] if cell[0] == "set" else [cell])]


class Balancers:
    def __init__(self, ovn, directory, *nbctl_options):
        self.ovn, self.directory, self.options = ovn, directory, " ".join(nbctl_options)

    def file(self, text):
        (self.directory / "wanted").write_text(text)
        return self.directory / "wanted"

    def apply(self, text, *arguments, expect=0):
        return neutop("lb", "apply", self.file(text), "--yes", *arguments, expect=expect)

    def state(self):
        """By name: a load balancer's VIPs and protocol, or the names that a holder holds."""
        tables = {"Load_Balancer": "protocol,vips", **_HOLDERS}
        asked = (f"-- --columns=_uuid,name,{more} list {table}" for table, more in tables.items())
        listed = self.ovn.nbctl(f"{self.options} --format=json", *" ".join(asked).split())
        balancers, *others = (json.loads(line)["data"] for line in listed.splitlines())
        holders = [row for rows in others for row in rows]
        names = {row[0][1]: row[1] for row in balancers + holders}
        state = {name: dict(vips[1], protocol=protocol) for _, name, protocol, vips in balancers}
        for _, name, *cells in holders:
            state[name] = {names[uuid] for cell in cells for uuid in _ids(cell)}
        return state

    def transactions(self):
        return (RUN / "ovnnb_db.db").read_text().count("neutop lb apply")

    def recomputes(self, node):
        return int(self.ovn.appctl("ovn-northd", "inc-engine/show-stats", node, "recompute"))


def lengthen_timeout():
    """Of job 1, whose short one would be too short for a busy machine to resume in."""
    journal = Path(os.environ["NEUTOP_STATE_DIR"], "jobs/1.jsonl")
    journal.write_text(re.sub(r'"timeout":[\d.]+', '"timeout":60', journal.read_text()))
