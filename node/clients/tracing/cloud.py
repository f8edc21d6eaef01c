"""Names, subnets and security groups from the API. A trace works without them."""

import re
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

from neutop.node.clients.neutron.client import Json, Neutron, load_sdk
from neutop.node.common.errors import Unavailable
from neutop.node.common.options import Options
from neutop.node.model import UUID
from neutop.node.model.packet import as_address
from neutop.node.model.trace import KEYWORDS

_FIELDS = {
    "ports": "name mac_address fixed_ips network_id security_groups device_id device_owner"
    " binding:host_id binding:vif_type admin_state_up extra_dhcp_opts",
    "networks": "name admin_state_up",
    "subnets": "cidr gateway_ip enable_dhcp network_id host_routes",
    "routers": "name admin_state_up external_gateway_info",
    "security-group-rules": "ethertype protocol port_range_min port_range_max remote_ip_prefix"
    " remote_group_id remote_address_group_id",
    "floatingips": "floating_ip_address fixed_ip_address port_id router_id",
}
_MOST_IDS = 50
"""In one URL."""


def _is_id(word: str) -> bool:
    return bool(re.fullmatch(UUID, word))


class CloudReader:
    """It raises nothing. After one failure it asks no more, and ``problem`` says why."""

    def __init__(self, options: Options | None, timeout: float = 15) -> None:
        """``timeout`` is that of the whole trace, which a silent API must not use up."""
        self._timeout = min(3, timeout / 4)
        self._options, self.problem = options, ""
        self._answers: dict[tuple[object, ...], list[Json]] = {}
        self._expected: dict[tuple[str, str], dict[str, None]] = {}
        self._meanwhile: Future[None] | None = None

    def expect_ends(self, *words: str) -> list[str]:
        """Returns those that may be the id or the name of a port."""
        ends = [word for word in words if word not in KEYWORDS and not as_address(word)]
        for key in "id", "name":
            self._expect("ports", key, ends)
        return ends

    def ask_meanwhile(self, *words: str) -> None:
        """For the ends' ports. To log in and to have the new token checked takes Keystone a
        quarter of a second, in which the caller can load the rest and read the node."""
        if self._options:
            load_sdk(self._options)
            self._meanwhile = ThreadPoolExecutor(1).submit(self._begin, self.expect_ends(*words))

    def _begin(self, ends: list[str]) -> None:
        if self._api and ends:
            self._find("ports", {"id" if _is_id(ends[0]) else "name": ends[0]})

    def _wait(self) -> None:
        if self._meanwhile:
            self._meanwhile.result()

    @cached_property
    def _api(self) -> Neutron | None:
        try:
            return Neutron(self._options, self._timeout) if self._options else None
        except Unavailable as error:
            if not error.reason.startswith(("no OpenStack credentials", "turned off")):
                self.problem = error.reason
            return None

    def _expect(self, resource: str, key: str, values: Iterable[str]) -> None:
        """If one of these is asked for, the same request is for all. Each costs 20 ms or more."""
        new = dict.fromkeys(it for it in values if (key == "name") != _is_id(it))
        self._expected[resource, key] = self._expected.get((resource, key), {}) | new

    def find(self, resource: str, **filters: str) -> list[Json]:
        self._wait()
        return self._find(resource, filters)

    def _find(self, resource: str, filters: dict[str, str]) -> list[Json]:
        question = resource, *filters.items()
        if question not in self._answers and self._api and not self.problem:
            try:
                self._ask(self._api, resource, filters)
            except Unavailable as error:
                self.problem = error.reason
        return self._answers.get(question, [])

    def _ask(self, api: Neutron, resource: str, filters: dict[str, str]) -> None:
        (key, value), *others = filters.items()
        expected = self._expected.get((resource, key), {})
        if others or value not in expected:
            self._answers[(resource, *filters.items())] = self._rows(api, resource, filters)
            return
        new = [it for it in expected if it != value and (resource, (key, it)) not in self._answers]
        asked = [value, *new][:_MOST_IDS]
        rows = self._rows(api, resource, {key: asked})
        for each in asked:  # MySQL compares names without regard to case.
            same = [row for row in rows if str(row.get(key)).casefold() == each.casefold()]
            self._answers[resource, (key, each)] = same

    def _rows(self, api: Neutron, resource: str, filters: Json) -> list[Json]:
        fields = ["id", *_FIELDS.get(resource, "name").split()]
        body = api.request("GET", f"/{resource}", params={**filters, "fields": fields})
        rows = list(body.get(resource.replace("-", "_"), ()))
        for row in rows:
            self._answers[resource, ("id", row.get("id"))] = [row]
        for port in rows if resource == "ports" else ():
            self._expect("networks", "id", [port.get("network_id", "")])
            self._expect("subnets", "network_id", [port.get("network_id", "")])
            self._expect("security-groups", "id", port.get("security_groups") or ())
        return rows

    def names(self) -> set[str]:
        self._wait()
        rows = (row for answer in self._answers.values() for row in answer)
        return {row.get(key) or "" for row in rows for key in ("name", "binding:host_id")}

    def get(self, resource: str, id: str) -> Json:
        return next(iter(self.find(resource, id=id)), {}) if _is_id(id) else {}

    def name(self, resource: str, id: str) -> str:
        return str(self.get(resource, id).get("name") or "")
