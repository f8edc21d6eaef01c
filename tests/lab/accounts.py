"""Accounts that are no admin's."""

import json
import uuid
from contextlib import contextmanager

import pytest


@contextmanager
def member(cloud, tmp_path, project_id):
    """Inside, neutop has the credentials of a member of that project."""
    connection = cloud.connection
    identity = connection.identity
    user = identity.create_user(
        name=uuid.uuid4().hex, password="member-secret", domain_id="default"
    )
    identity.assign_project_role_to_user(project_id, user, identity.find_role("member"))
    auth = {key: connection.config.auth[key] for key in ("auth_url", "user_domain_id")}
    auth |= {"username": user.name, "password": "member-secret", "project_id": project_id}
    (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": {"auth": auth}}}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
        yield
    identity.delete_user(user)
