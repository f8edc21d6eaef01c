"""A VM's details, from real Neutron and its firewall."""

from tests.driver import console
from tests.lab.cloud import guest_of
from tests.system import sh


async def test_a_vms_details_name_what_it_is_attached_to(cloud):
    network = cloud.network("shop-net")
    router = cloud.router("shop-edge", network, gateway=True)
    group = cloud.api.create_security_group(name="shop-rules")
    port = cloud.plug(cloud.port("shop-0", network, security_group_ids=[group.id]), guest=True)
    public = router.external_gateway_info["network_id"]
    floating = cloud.api.create_ip(floating_network_id=public, port_id=port.id)
    gateway = cloud.api.get_subnet(network.subnet_ids[0]).gateway_ip
    try:
        sh(f"ip netns exec {guest_of(port)} ping -c 1 -w 60 {gateway}")
        async with console((160, 50)) as screen:
            await screen.press("0", "slash", *port.device_id[:8], "enter")
            await screen.sees("shop-net", "shop-rules", "shop-edge", floating.floating_ip_address)
            await screen.sees(f"1 to {gateway}, icmp", "last boot")
            assert screen.row.project == port.project_id
    finally:
        cloud.api.delete_ip(floating)
        cloud.delete(port)
        cloud.api.delete_security_group(group)
        cloud.api.remove_interface_from_router(router, subnet=network.subnet_ids[0])
        cloud.api.delete_router(router)
        cloud.api.delete_network(network)
