"""An authenticated session with Neutron, with errors that say what to do."""

import contextlib
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from neutop.node.common.errors import Unavailable
from neutop.node.common.options import Options
from neutop.node.common.secrets import mask
from neutop.node.model import UUID

Json = dict[str, Any]

_DIRECTORIES = (".", "~/.config/openstack", "/etc/openstack")
_GIVE_CREDENTIALS = (
    "Source an admin's openrc and use sudo -E,"
    " or put a clouds.yaml in /etc/openstack and give --os-cloud."
)
_FILTER_BYTES = 3200  # gunicorn refuses a request line over 4,094 bytes, and fields take some.
_PAGE = 1000


class Refused(Unavailable):
    """Neutron answered with an error."""

    def __init__(self, status: int, kind: str, message: str) -> None:
        denied = status in (401, 403)
        remedy = _GIVE_CREDENTIALS if denied else "Read the Neutron server's log."
        super().__init__(f"the API answered {status}: {mask(message)[:300]}", remedy, denied=denied)
        self.status, self.kind = status, kind


def _require_credentials(options: Options) -> None:
    """Importing openstacksdk takes half a second, so first see whether it could find anything."""
    if options.no_api:
        raise Unavailable("turned off by --no-api", "Leave that option out.")
    directories = (*_DIRECTORIES, os.environ.get("XDG_CONFIG_HOME", "/nonexistent") + "/openstack")
    files = [f"{d}/clouds.{ending}" for d in directories for ending in ("yaml", "yml", "json")]
    if not (
        options.os_cloud
        or any(name.startswith("OS_") for name in os.environ)
        or any(os.path.exists(os.path.expanduser(path)) for path in files)
    ):
        tried = ["OS_* variables", *(f"{directory}/clouds.yaml" for directory in _DIRECTORIES)]
        raise Unavailable("no OpenStack credentials", _GIVE_CREDENTIALS, tried=tried)


class Neutron:
    def __init__(self, options: Options, timeout: float = 30) -> None:
        _require_credentials(options)
        self.timeout = timeout
        self.cloud = ""
        self._network = _translating(lambda: self._connect(options))
        self.endpoint = mask(_translating(self._network.get_endpoint))

    def _connect(self, options: Options) -> Any:
        import logging

        import openstack
        import openstack.config

        # Both would write over the console, and the SDK's debug log holds headers.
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
        region = loader.get_one(cloud, api_timeout=self.timeout)
        self.cloud = region.name or ""
        self._connection = openstack.connection.Connection(config=region)
        return self._connection.network

    def request(self, method: str, path: str, **arguments: Any) -> Json:
        """Never retries: only the caller knows whether that is safe. Raises Unavailable."""
        response = _translating(
            lambda: self._network.request(
                path, method, raise_exc=False, connect_retries=0, timeout=self.timeout, **arguments
            )
        )
        try:
            body = response.json() if response.content else {}
        except ValueError:
            body = None
        if response.status_code >= 400:
            error = body.get("NeutronError") if isinstance(body, dict) else None
            error = error if isinstance(error, dict) else {}
            message = str(error.get("message") or response.reason)
            raise Refused(response.status_code, str(error.get("type", "")), message)
        if not isinstance(body, dict):
            reason = f"{self.endpoint} answered, but not in JSON"
            raise Unavailable(reason, "Check the endpoint, and any proxy in front of it.")
        return body

    def date(self) -> str | None:
        """The server's own clock, from the Date header of a cheap answer."""
        limits = {"raise_exc": False, "connect_retries": 0, "timeout": self.timeout}
        response = _translating(lambda: self._network.get("/extensions/agent", **limits))
        date: str | None = response.headers.get("Date")
        return date

    def list(self, resource: str, fields: Sequence[str], **filters: object) -> Iterator[Json]:
        """As plain dictionaries: the SDK's objects cost a millisecond each to build."""
        from urllib.parse import parse_qs, urlsplit

        query: dict[str, object] = {"limit": _PAGE, **filters, "fields": sorted({"id", *fields})}
        passed: list[str] = []
        gone: set[object] = {None}
        while True:
            try:
                body = self.request("GET", f"/{resource}", params=query)
            except Refused as error:
                # The marker was deleted since its page was read, so go on from the one before it.
                if error.status != 404 or query.get("marker") in gone:
                    raise
                gone.add(query.pop("marker"))
                passed = [each for each in passed if each not in gone]
                query.update({"marker": passed[-1]} if passed else {})
                continue
            if not isinstance(body.get(resource), list):
                raise Unavailable(f"{self.endpoint} does not answer as Neutron does")
            yield from body[resource]
            passed += [each["id"] for each in body[resource] if "id" in each]
            # Only the marker is taken from the link. Behind a proxy its host is often wrong.
            links = [k["href"] for k in body.get(f"{resource}_links", ()) if k["rel"] == "next"]
            markers = parse_qs(urlsplit(links[0]).query).get("marker") if links else None
            if not markers or markers[0] == query.get("marker"):
                return
            query["marker"] = markers[0]

    def list_by(
        self,
        resource: str,
        fields: Sequence[str],
        key: str,
        values: Iterable[str],
        **filters: object,
    ) -> Iterator[Json]:
        """Those whose ``key`` is any of ``values``. No values means none, not all."""
        for lot in _lots(key, sorted(set(values))):
            chunk: Mapping[str, object] = {key: lot, **filters}
            yield from self.list(resource, fields, **chunk)

    def server_ports(self, name: str) -> Sequence[str]:
        """The ids of the ports of the servers of that name or id, if Nova will tell."""

        def ask() -> Sequence[str]:
            compute: Any = self._connection.compute
            query = {"name": f"^{re.escape(name)}$", "all_tenants": 1}  # Nova takes a regex.
            listed = compute.get("/servers", params=query).json()["servers"]
            ids = [each["id"] for each in listed] or [name] * bool(re.fullmatch(UUID, name))
            answers = [compute.get(f"/servers/{each}/os-interface").json() for each in ids[:20]]
            return [
                each["port_id"] for answer in answers for each in answer["interfaceAttachments"]
            ]

        with contextlib.suppress(Unavailable):
            found: Sequence[str] = _translating(ask)
            return found
        return ()


def _lots(key: str, values: Iterable[str]) -> Iterator[list[str]]:
    """As many as fit in a URL, where one character of a name can take twelve bytes."""
    from urllib.parse import urlencode

    lot: list[str] = []
    used = 0
    for value in values:
        size = len(urlencode({key: value}, errors="replace")) + 1
        if lot and used + size > _FILTER_BYTES:
            yield lot
            lot, used = [], 0
        lot.append(value)
        used += size
    if lot:
        yield lot


def _translating(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except Unavailable:
        raise
    except Exception as error:  # The SDK, keystoneauth, requests and YAML share no base class.
        name = type(error).__name__
        if name in ("Unauthorized", "Forbidden"):
            reason = "Keystone refused the credentials"
            raise Unavailable(reason, _GIVE_CREDENTIALS, denied=True) from None
        if type(error).__module__.startswith("yaml"):  # Its message quotes the line.
            line = getattr(getattr(error, "problem_mark", None), "line", -1) + 1
            raise Unavailable(f"clouds.yaml is not YAML at line {line}", "Mend it.") from None
        text = mask(str(error)).partition(": HTTP")[0][:300]
        if any(word in name for word in ("Connect", "Discovery", "Timeout", "SSL")):
            remedy = "Check that this node can reach Keystone and Neutron."
            raise Unavailable(f"cannot reach the API: {text}", remedy) from None
        raise Unavailable(f"cannot use the API: {text or name}", _GIVE_CREDENTIALS) from None
