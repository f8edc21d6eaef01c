"""An authenticated session with Neutron, with errors that say what to do.

Lists are raw requests on the SDK's session, because its resource objects are several times slower
(tests/bench/own_neutron.py). Writes are raw too: in openstacksdk 4.13 and older, resource methods
send a request again when the connection is lost, which can create everything twice.
"""

import logging
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from itertools import islice
from typing import Any, TypeVar, cast
from urllib.parse import parse_qs, urlencode, urlsplit

from neutop.node.common import debug_log, memory
from neutop.node.common.errors import Unavailable
from neutop.node.common.options import Options
from neutop.node.common.secrets import mask
from neutop.node.model import UUID

log = logging.getLogger(__name__)

Json = dict[str, Any]

_DIRECTORIES = (".", "~/.config/openstack", "/etc/openstack")
_GIVE_CREDENTIALS = (
    "Source an admin's openrc and use sudo -E,"
    " or put a clouds.yaml in /etc/openstack and give --os-cloud."
)
_NO_RETRIES = {"raise_exc": False, "connect_retries": 0, "status_code_retries": 0}
_FILTER_BYTES = 3200  # gunicorn refuses a request line over 4,094 bytes, and fields take some.
_PAGE = 1000
_MAX_SERVERS = 20
_M = TypeVar("_M", bound=Callable[..., Any])

relay: Callable[[str, float, tuple[Any, ...], Json], Any] | None = None
"""Set in a neutop that --host started, if the operator's machine makes its requests."""


class Refused(Unavailable):
    """The API answered with an error status."""

    def __init__(self, response: Any) -> None:
        self.status: int = response.status_code
        message = response.reason
        # Neutron and Nova both answer {"SomeError": {"message": ...}}.
        with debug_log.ignored(ValueError, KeyError, TypeError, AttributeError, StopIteration):
            message = next(iter(response.json().values()))["message"] or message
        denied = self.status in (401, 403)
        remedy = _GIVE_CREDENTIALS if denied else "Read the Neutron server's log."
        reason = f"the API answered {self.status}: {mask(str(message))[:300]}"
        super().__init__(reason, remedy, denied=denied)


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    """Leaves the block without an error if the API answers with one of these statuses."""
    try:
        yield
    except Refused as error:
        if error.status not in statuses:
            raise
        log.debug("ignored the status %s", error.status)


def require_credentials(options: Options) -> None:
    """Importing openstacksdk takes half a second, so first check that it can find credentials."""
    if options.no_api:
        raise Unavailable("turned off by --no-api", "Remove that option.")
    directories = (*_DIRECTORIES, os.environ.get("XDG_CONFIG_HOME", "/nonexistent") + "/openstack")
    files = [f"{d}/clouds.{ending}" for d in directories for ending in ("yaml", "yml", "json")]
    if not (
        options.os_cloud
        or any(name.startswith("OS_") for name in os.environ)
        or any(os.path.exists(os.path.expanduser(path)) for path in files)
    ):
        tried = ["OS_* variables", *(f"{directory}/clouds.yaml" for directory in _DIRECTORIES)]
        raise Unavailable("no OpenStack credentials", _GIVE_CREDENTIALS, tried=tried)


def load_sdk(options: Options) -> None:
    """Where it will be needed. Connecting is then mostly a wait for Keystone."""
    with debug_log.ignored(Unavailable):
        require_credentials(options)
        if not relay:
            with memory.loading():
                import_module("openstack.connection")


def _connect(options: Options, timeout: float) -> Any:
    import openstack.config
    import openstack.connection

    # Both would write over the console, and the SDK's debug log contains headers.
    warnings.simplefilter("ignore")
    for name in "openstack", "keystoneauth", "urllib3":
        logging.getLogger(name).addHandler(logging.NullHandler())
    loader = openstack.config.OpenStackConfig(app_name="neutop")
    names = [name for name in loader.get_cloud_names() if name != "defaults"]
    cloud = options.os_cloud or os.environ.get("OS_CLOUD")
    if not cloud and "envvars" not in names and len(names) != 1:
        if not names:
            reason = "no OpenStack credentials: any clouds.yaml is empty, or is not YAML"
            raise Unavailable(reason, _GIVE_CREDENTIALS)
        remedy = f"Choose one with --os-cloud: {', '.join(names)}."
        raise Unavailable("clouds.yaml has several clouds", remedy)
    connection = openstack.connection.Connection(config=loader.get_one(cloud, api_timeout=timeout))
    connection.session.session.hooks["response"].append(_log_response)
    return connection


def _log_response(response: Any, **_: object) -> None:
    method, path = response.request.method, urlsplit(response.url).path
    milliseconds = response.elapsed.total_seconds() * 1000
    log.debug("%s %s answered %s in %.1f ms", method, path, response.status_code, milliseconds)


def _relayed(method: _M) -> _M:
    """For each method that uses the SDK."""

    @wraps(method)
    def call(api: "Neutron", *words: Any, **options: Any) -> Any:
        if relay:
            return relay(method.__name__, api.timeout, words, options)
        return method(api, *words, **options)

    return cast(_M, call)


class Neutron:
    """Every method raises Unavailable when it fails."""

    def __init__(self, options: Options, timeout: float = 30) -> None:
        self.timeout = timeout
        self._is_admin: bool | None = None
        self.endpoint: str
        self.cloud: str
        if relay and not options.no_api:
            self.endpoint, self.cloud = relay("connect", timeout, (), {})
            return
        require_credentials(options)
        with _explaining_errors("connect"):
            self._connection = _connect(options, timeout)
            self._network = self._connection.network
            self.endpoint = mask(self._network.get_endpoint())
        self.cloud = self._connection.config.name or ""
        log.debug("connected to %s as cloud %s", self.endpoint, self.cloud)

    @_relayed
    def send(self, method: str, path: str, **arguments: Any) -> Any:
        with _explaining_errors(f"{method} {path}"):
            arguments.update(_NO_RETRIES, timeout=self.timeout)
            return self._network.request(path, method, **arguments)

    def request(self, method: str, path: str, **arguments: Any) -> Json:
        """Never retries: only the caller knows whether that is safe."""
        response = self.send(method, path, **arguments)
        if response.status_code >= 400:
            raise Refused(response)
        with debug_log.ignored(ValueError):
            if isinstance(body := response.json() if response.content else {}, dict):
                return body
        reason = f"{self.endpoint} answered, but not in JSON"
        raise Unavailable(reason, "Check the endpoint, and any proxy in front of it.")

    def create(self, resource: str, items: Sequence[Json]) -> Sequence[Json]:
        return tuple(self.request("POST", f"/{resource}", json={resource: items})[resource])

    def change_subports(self, verb: str, trunk_id: str, vlans: dict[str, int]) -> None:
        """``verb`` is add or remove, and ``vlans`` is by port id."""
        subports = [
            {"port_id": id, "segmentation_type": "vlan", "segmentation_id": vlan}
            for id, vlan in vlans.items()
        ]
        self.request("PUT", f"/trunks/{trunk_id}/{verb}_subports", json={"sub_ports": subports})

    def ping(self) -> None:
        self.request("GET", "/networks", params={"id": "none", "fields": "id"})

    def date(self) -> str | None:
        """The server's clock, from the Date header of a cheap answer."""
        date: str | None = self.send("GET", "/extensions/agent").headers.get("Date")
        return date

    def list(self, resource: str, fields: Sequence[str], **filters: object) -> Iterator[Json]:
        query: dict[str, object] = {"limit": _PAGE, **filters, "fields": sorted({"id", *fields})}
        seen: list[str] = []
        deleted: set[object] = {None}
        while True:
            try:
                body = self.request("GET", f"/{resource.replace('_', '-')}", params=query)
            except Refused as error:
                # The marker was deleted after its page was read. Continue from the id before it.
                if error.status != 404 or query.get("marker") in deleted:
                    raise
                deleted.add(query["marker"])
                query["marker"] = next((id for id in reversed(seen) if id not in deleted), None)
                continue
            if not isinstance(body.get(resource), list):
                raise Unavailable(f"{self.endpoint} does not answer like Neutron")
            yield from body[resource]
            seen += [each["id"] for each in body[resource] if "id" in each]
            # Only the marker is taken from the link. Behind a proxy its host is often wrong.
            links = [k["href"] for k in body.get(f"{resource}_links", ()) if k["rel"] == "next"]
            markers = parse_qs(urlsplit(links[0]).query).get("marker") if links else None
            if not markers or markers[0] == query.get("marker"):
                return
            query["marker"] = markers[0]

    def list_by(
        self, resource: str, fields: Sequence[str], key: str, values: Iterable[str], **more: object
    ) -> Iterator[Json]:
        """Those whose ``key`` is any of ``values``. No values means none, not all."""
        for chunk in _url_sized_chunks(key, sorted(set(values))):
            yield from self.list(resource, fields, **{key: chunk}, **more)

    def is_admin(self) -> bool:
        """Neutron shows a member no bindings, and no ports of other projects."""
        if self._is_admin is None:  # It stays unknown while the cloud has no port.
            for port in islice(self.list("ports", ["binding:vif_type"], limit=1), 1):
                self._is_admin = "binding:vif_type" in port
        return bool(self._is_admin)

    @_relayed
    def has_extension(self, alias: str) -> bool:
        with _explaining_errors("list extensions"):
            return any(each.alias == alias for each in self._network.extensions())

    @_relayed
    def quota_left(self, project_id: str) -> dict[str, int]:
        """How many more ports, networks and subnets it may have. Unlimited kinds are left out."""
        with _explaining_errors("read a quota"):
            quota = self._network.get_quota(project_id, details=True)
        return {
            kind: max(usage["limit"] - usage["used"] - usage["reserved"], 0)
            for kind in ("port", "network", "subnet")
            if (usage := quota[f"{kind}s"]) and usage["limit"] >= 0
        }

    @_relayed
    def sees_project(self, project_id: str) -> bool:
        """Only its own accounts and admins do. To other accounts the project looks empty."""
        with ignoring(403):
            with ignoring(404), _explaining_errors("read a quota"):
                self._network.get_quota(project_id)
            return True
        return False

    @_relayed
    def servers(self, name: str) -> dict[str, Sequence[str]]:
        """The servers with that name or id, with their ports' ids. A cloud may have no Nova."""
        found: dict[str, Sequence[str]] = {}
        try:
            with _explaining_errors("list servers"):
                if self._connection.get_session_endpoint("compute") is None:
                    return {}
                nova, pattern = self._connection.compute, f"^{re.escape(name)}$"
                servers = nova.servers(details=False, all_projects=True, name=pattern)
                ids = [server.id for server in islice(servers, _MAX_SERVERS)]
            for id in ids or re.findall(f"^{UUID}$", name):
                with ignoring(404), _explaining_errors("list a server's ports"):
                    found[id] = [each.port_id for each in nova.server_interfaces(id)]
        except Unavailable as error:
            reason = f"cannot ask Nova for the server {name}: {error.reason}"
            remedy = "Give the port's id, or check Nova and that this account is an admin."
            raise Unavailable(reason, remedy, denied=error.denied) from None
        return found


def _url_sized_chunks(key: str, values: Iterable[str]) -> Iterator[list[str]]:
    """In a URL, one character of a name can take twelve bytes."""
    chunk: list[str] = []
    used = 0
    for value in values:
        size = len(urlencode({key: value}, errors="replace")) + 1
        if chunk and used + size > _FILTER_BYTES:
            yield chunk
            chunk, used = [], 0
        chunk.append(value)
        used += size
    if chunk:
        yield chunk


@contextmanager
def _explaining_errors(action: str) -> Iterator[None]:
    try:
        yield
    except Unavailable:
        raise
    except Exception as error:  # The SDK, keystoneauth, requests and YAML share no base class.
        name, library = type(error).__name__, type(error).__module__.partition(".")[0]
        log.debug("%s: failed with %s", action, name)
        if library == "openstack" and (response := getattr(error, "response", None)) is not None:
            raise Refused(response) from None
        if name in ("Unauthorized", "Forbidden"):
            reason = "Keystone refused the credentials"
            raise Unavailable(reason, _GIVE_CREDENTIALS, denied=True) from None
        if library == "yaml":  # Its message quotes the line, which can be a password.
            line = getattr(getattr(error, "problem_mark", None), "line", -1) + 1
            raise Unavailable(f"clouds.yaml is not YAML at line {line}", "Fix that line.") from None
        text = mask(str(error)).partition(": HTTP")[0][:300]
        if any(word in name for word in ("Connect", "Discovery", "Timeout", "SSL")):
            remedy = "Check that this node can reach Keystone and Neutron."
            raise Unavailable(f"cannot reach the API: {text}", remedy) from None
        raise Unavailable(f"cannot use the API: {text or name}", _GIVE_CREDENTIALS) from None
