"""What a VM's port is attached to. The API is asked only about a VM that somebody looks at."""

from neutop.node.model import fact, keyed_by


@fact("cloud.Attachments")
class Attachments:
    """Each is a name, or an id where there is no name."""

    port_id: str
    network: str
    security_groups: tuple[str, ...] = ()
    floating_ips: tuple[str, ...] = ()
    routers: tuple[str, ...] = ()
    key = keyed_by("port_id")
