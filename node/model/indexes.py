"""The ways in which facts are joined."""

from neutop.node.model.cloud import NeutronPort, Router, Trunk
from neutop.node.model.facts import Index
from neutop.node.model.kernel import Link, Neighbour
from neutop.node.model.ovn import Binding
from neutop.node.model.switch import Port

PORTS_BY_BRIDGE = Index(Port, lambda port: [port.bridge])
BOND_MEMBERS_BY_BRIDGE = Index(Port, lambda port: [port.bridge] if port.bond else [])
FAILED_PORTS_BY_BRIDGE = Index(
    Port, lambda port: [port.bridge] if port.error or port.ofport == -1 else []
)
# An iface-id is not unique: a trunk's parent has three interfaces, and a subport two.
PORTS_BY_IFACE_ID = Index(Port, lambda port: [port.iface_id] if port.iface_id else [])

LINKS_BY_NAMESPACE = Index(Link, lambda link: [link.namespace])
LINKS_BY_NAME = Index(Link, lambda link: [link.name])
NEIGHBOURS_BY_NAMESPACE = Index(Neighbour, lambda neighbour: [neighbour.namespace])

NEUTRON_PORTS_BY_NETWORK = Index(NeutronPort, lambda port: [port.network_id])
NEUTRON_PORTS_BY_ADDRESS = Index(
    NeutronPort, lambda port: [(port.network_id, ip) for ip in port.addresses]
)
ROUTERS_BY_NETWORK = Index(Router, lambda router: [i.network_id for i in router.interfaces])
TRUNKS_BY_SUBPORT = Index(Trunk, lambda trunk: [sub.port_id for sub in trunk.subports])
BINDINGS_BY_PARENT = Index(Binding, lambda binding: [binding.parent] if binding.parent else [])
