"""What each text field of each fact contains. A test fails when one is missing here."""

KEEP = "keep"
"""Words that neutop, the kernel or OVS chose from a fixed set."""
TEXT = "text"
"""Sentences, which may have names and addresses in them."""
WORDS = "words"
"""Names with spaces between."""

# Any other role is a kind of name, and begins its replacement. An id or an address is recognised
# as one under any of them.
_ROLES: dict[str, dict[str, str]] = {
    "AddressPair": {"address": "ip mac"},
    "Agents": {KEEP: "running stopped"},
    "Bridge": {"device": "name", KEEP: "datapath_type fail_mode"},
    "CheckResult": {KEEP: "name about why", TEXT: "reason fix"},
    "Finding": {KEEP: "code view runbook", TEXT: "subject summary evidence cure filter"},
    "FixedIp": {"id": "subnet_id", "address": "ip"},
    "Gap": {KEEP: "source topic", TEXT: "reason"},
    "Dropped": {KEEP: "kind"},
    "TimeoutCount": {KEEP: "method service", TEXT: "caller"},
    "Health": {KEEP: "source", TEXT: "reason remedy tried"},
    "Incident": {KEEP: "kind", TEXT: "origin text"},
    "Job": {KEEP: "id operation", TEXT: "title outcome log"},
    "Link": {"netns": "namespace", "device": "name", "address": "mac addresses", KEEP: "state"},
    "Listeners": {"netns": "namespace"},
    "LogLine": {KEEP: "level", TEXT: "origin text"},
    "LoggedCall": {KEEP: "message_id method service", TEXT: "caller"},
    "Loop": {TEXT: "agent"},
    "Loss": {KEEP: "source unit"},
    "Mark": {
        "id": "subject port_id server",
        "device": "bridge",
        WORDS: "aliases",
        KEEP: "event",
        TEXT: "evidence detail place",
    },
    "Blocked": {"id": "stem", KEEP: "code", TEXT: "text"},
    "Guest": {"id": "id ports", "server": "name", KEEP: "state"},
    "InterfaceChange": {"device": "name"},
    "OpenPhase": {KEEP: "name"},
    "Phase": {KEEP: "name", TEXT: "evidence place"},
    "Namespace": {"netns": "name", TEXT: "error"},
    "Neighbour": {"netns": "namespace", "device": "device", "address": "ip mac", KEEP: "state"},
    "NeighbourTable": {KEEP: "family"},
    "NeutronPort": {
        "id": "id network_id device_id",
        "port": "name",
        "host": "host",
        "address": "mac",
        KEEP: "status vif_type driver",
        TEXT: "owner",
    },
    "Port": {
        "device": "name bridge peer bond",
        "id": "iface_id vm_id trunk_id subport_ids",
        "address": "mac",
        KEEP: "type link_state",
        TEXT: "error",
    },
    "RaisedTimeout": {KEEP: "method", TEXT: "caller"},
    "Reading": {KEEP: "resource", "id": "id"},
    "Remedy": {KEEP: "operation options", TEXT: "advice target"},
    "Router": {"id": "id", "router": "name"},
    "RouterInterface": {"device": "device", "id": "network_id"},
    "Sample": {KEEP: "values"},
    "ServedCall": {KEEP: "message_id method"},
    "Settings": {KEEP: "agent", "host": "host"},
    "Subnet": {"id": "id", "address": "cidr"},
    "Subport": {"id": "port_id"},
    "Switch": {KEEP: "version"},
    "Traffic": {"device": "port"},
    "Trunk": {"id": "id parent_id project_id", "trunk": "name", KEEP: "status"},
    "Unlisted": {KEEP: "resource", "id": "id"},
    "WireCall": {KEEP: "message_id method caller doubt service", "id": "subject"},
    # OVN. A chassis is often named after its host.
    "Absent": {"port": "port"},
    "Balancer": {"id": "id", "balancer": "name", KEEP: "protocol owner"},
    "BalancerGroup": {"id": "id", "group": "name"},
    "Binding": {
        "port": "name parent label",
        "id": "chassis_id datapath device",
        TEXT: "owner",
        "host": "meant_for",
        KEEP: "type",
    },
    "Chassis": {"id": "id", "host": "name host"},
    "Daemon": {KEEP: "name version state cut_off"},
    "Datapath": {"id": "id", "datapath": "name"},
    "EngineNode": {KEEP: "daemon name"},
    "Holders": {"id": "id groups"},
    "LogicalRouter": {"router": "name label"},
    "LogicalPort": {
        "port": "name label parent",
        "id": "server",
        "host": "host",
        "address": "mac ips",
        TEXT: "switch",
        KEEP: "type",
    },
    "LogicalSwitch": {"id": "datapath", "netns": "metadata", "router": "routers"},
    "MacBinding": {"router": "router", "port": "port", "address": "ip mac"},
    "Member": {TEXT: "address", "port": "service"},
    "Move": {"port": "port", "host": "loser winner"},
    "Progress": {"host": "chassis"},
    "Role": {"host": "chassis host"},
    "Sequence": {KEEP: "hop"},
    "Server": {KEEP: "role election", TEXT: "remote problem leader"},
    "Service": {"port": "key", KEEP: "status"},
    "Stopwatch": {KEEP: "daemon name"},
    "Vip": {TEXT: "address"},
}
ROLES = {
    (kind, field): role
    for kind, roles in _ROLES.items()
    for role, fields in roles.items()
    for field in fields.split()
}
