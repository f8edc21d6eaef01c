"""The steps of `./dev cloud up` that use the APIs."""

import sys
import time
from pathlib import Path

import openstack

ENDPOINTS = {
    "network": ("neutron", "9696"),
    "placement": ("placement", "8778"),
    "image": ("glance", "9292"),
    "compute": ("nova", "8774/v2.1"),
}
NODES = 2
KERNEL_OPTIONS = "console=ttyS0 quiet nokaslr no_timer_check mitigations=off cryptomgr.notests"


def catalog(cloud, address):
    # The services log in to each other as admin. Some of their requests need the service role.
    cloud.identity.assign_project_role_to_user(
        cloud.current_project_id, cloud.current_user_id, cloud.identity.find_role("service")
    )
    for kind, (name, location) in ENDPOINTS.items():
        service = cloud.identity.create_service(name=name, type=kind)
        cloud.identity.create_endpoint(
            service_id=service.id, interface="public", url=f"http://{address}:{location}"
        )


def upload(cloud, name, path, disk_format, **properties):
    image = {"name": name, "disk_format": disk_format, "container_format": "bare", **properties}
    reply = cloud.image.post("/images", json={**image, "visibility": "public"}, raise_exc=True)
    image_id = reply.json()["id"]
    cloud.image.put(
        f"/images/{image_id}/file",
        data=path.read_bytes(),
        headers={"Content-Type": "application/octet-stream"},
        raise_exc=True,
    )
    return image_id


def resources(cloud, guest):
    upload(
        cloud,
        "guest",
        Path(guest, "disk"),
        "qcow2",
        kernel_id=upload(cloud, "guest-kernel", Path(guest, "kernel"), "aki"),
        ramdisk_id=upload(cloud, "guest-initramfs", Path(guest, "initramfs"), "ari"),
        os_command_line=KERNEL_OPTIONS,
    )
    for name, ram in ("small", 160), ("large", 192):
        cloud.compute.create_flavor(name=name, ram=ram, vcpus=1, disk=1)
    public = cloud.network.create_network(
        name="public",
        is_router_external=True,
        provider_network_type="flat",
        provider_physical_network="public",
    )
    cloud.network.create_subnet(
        network_id=public.id, cidr="203.0.113.0/24", ip_version=4, is_dhcp_enabled=False
    )


def is_ready(cloud, agents):
    if sum(agent.is_alive for agent in cloud.network.agents()) < agents:
        return False
    reply = cloud.placement.get("/resource_providers?resources=VCPU:1", microversion="1.4")
    return len(reply.json()["resource_providers"]) == NODES


def wait(cloud, agents, seconds):
    end = time.monotonic() + int(seconds)
    while not is_ready(cloud, int(agents)):
        if time.monotonic() > end:
            sys.exit("lab: timed out waiting for the agents and nova-compute")
        time.sleep(1)


if __name__ == "__main__":
    step = {"catalog": catalog, "resources": resources, "wait": wait}[sys.argv[1]]
    step(openstack.connect(), *sys.argv[2:])
