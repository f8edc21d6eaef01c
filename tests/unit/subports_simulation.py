"""A Neutron, a host and a job's runner on a simulated clock, for the subport state machine."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

from neutop.commands.jobs.runner import Cancelled
from neutop.commands.subports import api, attach, batches, cloud
from neutop.commands.subports.request import Pace
from neutop.commands.subports.resources import JobResources
from neutop.commands.subports.watcher import BindingCall, TrunkWatcher
from neutop.commands.subports.work import Entry, Work
from neutop.node.backends.pacing import Placement
from neutop.node.clients.neutron.client import Neutron, Refused

HOST = "compute-1"


def refusal(status):
    return Refused(SimpleNamespace(status_code=status, reason="simulated", json=dict))


class Simulation:
    """It is the clock, the Run and the TrunkWatcher too. Tests change its public attributes."""

    def __init__(self, monkeypatch):
        self.now, self.done, self._events = 1000.0, 0, []
        self.logged, self.steps, self.writes = [], [], []
        self.ports, self.vlans, self.wired, self.trunk_status = {}, {}, {}, "ACTIVE"
        self.running = self.sees_calls = True
        self.call_seconds = lambda size: 0.2 * size
        self.request_seconds = lambda size: 0.01
        self.agent_timeout = 60
        self.wires = lambda id: True
        self.faults = []
        """Each replaces one write. It gets a function that does the write."""
        self.cancel_when = lambda: False
        self._call = None
        for module in api, attach, batches:
            monkeypatch.setattr(module, "time", self)
        monkeypatch.setattr(Neutron, "__init__", lambda *_: None)
        monkeypatch.setattr(Neutron, "request", self._request)

    def monotonic(self):
        return self.now

    time = monotonic

    def sleep(self, seconds):
        if self.cancel_when():
            raise Cancelled
        self._advance(seconds)

    def _advance(self, seconds):
        self.now += seconds
        assert self.now < 5000, "the job does not end"
        while due := [event for event in self._events if event[0] <= self.now]:
            self._events.remove(due[0])
            due[0][1]()

    def after(self, seconds, action):
        self._events.append((self.now + seconds, action))

    @contextmanager
    def step(self, **intent):
        self.sleep(0)
        result = {}
        self.steps.append((intent["action"], result))
        yield result

    def log(self, text):
        self.logged.append(text)

    def status(self, text):
        pass

    def wiring(self):
        return {
            id: SimpleNamespace(wired=True, vlan=vlan, problem=None)
            for id, vlan in self.wired.items()
        }

    def call_since(self, moment):
        return self._call if self.sees_calls else None

    def add_port(self, id, **fields):
        self.ports[id] = {
            "id": id,
            "network_id": "net",
            "mac_address": "fa:16:3e:00:00:01",
            "status": "DOWN",
            "admin_state_up": True,
            "fixed_ips": [],
            "binding:vif_type": "unbound",
            **fields,
        }
        return self.ports[id]

    def _request(self, method, path, params=None, **arguments):
        if method == "GET":
            return {path[1:]: self.listing(path[1:], params)}
        body = json.loads(json.dumps(arguments["json"]))
        verb = "create" if method == "POST" else path.rpartition("/")[2].partition("_")[0]
        (items,) = body.values()
        self.writes.append((verb, len(items)))
        fault = self.faults.pop(0) if self.faults else lambda write: write()
        return fault(lambda: getattr(self, f"_{verb}")(items))

    def listing(self, resource, params):
        if resource == "networks":
            return []
        if resource == "trunks":
            subports = [{"port_id": id, "segmentation_id": v} for id, v in self.vlans.items()]
            state = {"status": self.trunk_status, "admin_state_up": True}
            return [{"id": "t", "port_id": "parent", "sub_ports": subports, **state}]
        ports = [self.ports[id] for id in params.get("id", self.ports) if id in self.ports]
        return [port for port in ports if params.get("status") in (None, port["status"])]

    def _create(self, items):
        return {"ports": [self.add_port(f"new-{len(self.ports)}", **item) for item in items]}

    def _add(self, items):
        batch = {item["port_id"]: item["segmentation_id"] for item in items}
        assert not batch.keys() & self.vlans.keys(), "a subport was added twice"
        self.vlans.update(batch)
        self._advance(self.request_seconds(len(batch)))
        if self.running:
            seconds = self.call_seconds(len(batch))
            self.trunk_status, self._call = "BUILD", BindingCall(None, False)
            self.after(seconds, lambda: self._end_call(batch, seconds))

    def _end_call(self, batch, seconds):
        self._call = BindingCall(seconds, seconds > self.agent_timeout)
        for id in batch:
            self.ports[id] |= {"device_owner": "trunk:subport", "binding:host_id": HOST}
            if self.ports[id]["binding:vif_type"] == "unbound":
                self.ports[id]["binding:vif_type"] = "ovs"
        if not self._call.timed_out:
            self.trunk_status = "ACTIVE"
            self.after(1, lambda: [self.wire(id) for id in batch if self.wires(id)])

    def wire(self, id):
        self.wired[id] = self.vlans[id]
        if self.ports[id]["admin_state_up"]:
            self.ports[id]["status"] = "ACTIVE"

    def _remove(self, items):
        for id in (item["port_id"] for item in items):
            del self.vlans[id]
            self.wired.pop(id, None)
            self.ports[id]["status"] = "DOWN"
        self.trunk_status = "ACTIVE"

    def entries(self, count):
        """For ports that exist, with the ids p1, p2 and so on."""
        return [Entry(n, port_id=self.add_port(f"p{n}")["id"]) for n in range(1, count + 1)]

    def attach(self, pacing, entries, *, batch_size=None, local=True):
        status = "ACTIVE" if self.running else "DOWN"
        self.add_port("parent", status=status, **{"binding:host_id": HOST})
        client = api.JobApi(None)
        client.start_job(self)
        trunk = cloud.trunk(client, "t")
        placement = Placement(local, self.running, 60, "simulated")
        watcher = self if local else TrunkWatcher(trunk, pacing)
        parent = cloud.parent(client, trunk)
        sender = batches.BatchSender(client, self, trunk, parent, pacing, placement, watcher)
        work = Work("", "t", tuple(entries), Pace(batch_size), mark="mark")
        return attach.Attachment(sender, work, JobResources(client, work), entries).complete()

    def sizes(self, verb):
        return [size for done, size in self.writes if done == verb]
