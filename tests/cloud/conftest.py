"""These tests share one cloud lab. They run in its client, and leave every service running."""

import os

import pytest

from tests.cloud.servers import NovaCloud


@pytest.fixture(scope="session")
def cloud():
    assert os.path.exists("/run/neutop-cloud"), "run this as: ./dev test tests/cloud"
    return NovaCloud()


@pytest.fixture
def boot(cloud):
    """``cloud.boot``, for servers that are deleted after the test."""
    servers = []

    def boot_server(*arguments, wait=True, **options):
        servers.append(cloud.boot(*arguments, wait=False, **options))
        return cloud.wait_status(servers[-1]) if wait else servers[-1]

    yield boot_server
    for server in servers:
        cloud.delete_server(server)
