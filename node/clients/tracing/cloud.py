"""Names, subnets and security groups from the API. A trace works without them."""

import re
from functools import cached_property

from neutop.node.clients.neutron.client import Json, Neutron
from neutop.node.common.errors import Unavailable
from neutop.node.common.options import Options
from neutop.node.model import UUID

_FIELDS = {
    "ports": "name mac_address fixed_ips network_id security_groups device_id device_owner"
    " binding:host_id binding:vif_type",
    "subnets": "cidr gateway_ip enable_dhcp",
    "routers": "name admin_state_up external_gateway_info",
    "floatingips": "floating_ip_address fixed_ip_address port_id",
}


class CloudReader:
    """It raises nothing. After one failure it asks no more, and ``problem`` says why."""

    def __init__(self, options: Options | None) -> None:
        self._options, self.problem = options, ""
        self._answers: dict[str, list[Json]] = {}

    @cached_property
    def _api(self) -> Neutron | None:
        try:
            return Neutron(self._options, timeout=3) if self._options else None
        except Unavailable as error:
            if not error.reason.startswith(("no OpenStack credentials", "turned off")):
                self.problem = error.reason
            return None

    def find(self, resource: str, **filters: object) -> list[Json]:
        key = repr((resource, filters))
        if key not in self._answers and self._api and not self.problem:
            fields = _FIELDS.get(resource, "name").split()
            try:
                query = {**filters, "fields": ["id", *fields]}
                body = self._api.request("GET", f"/{resource}", params=query)
                self._answers[key] = list(body.get(resource.replace("-", "_"), ()))
            except Unavailable as error:
                self.problem = error.reason
        return self._answers.get(key, [])

    def names(self) -> set[str]:
        rows = (row for answer in self._answers.values() for row in answer)
        return {row.get(key) or "" for row in rows for key in ("name", "binding:host_id")}

    def get(self, resource: str, id: str) -> Json:
        return next(iter(self.find(resource, id=id)), {}) if re.fullmatch(UUID, id) else {}

    def name(self, resource: str, id: str) -> str:
        return str(self.get(resource, id).get("name") or "")
