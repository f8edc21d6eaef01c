"""These tests share one lab. Each makes what it needs, and leaves the services running."""

import pytest

from tests.lab.cloud import Cloud


@pytest.fixture(scope="session")
def cloud():
    return Cloud()
