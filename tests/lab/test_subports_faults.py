"""Whatever stops a job, resuming ends with what was asked for, and undoing leaves nothing."""

import signal

import pytest

from tests.lab.cloud import restart
from tests.lab.proxy import expire_token, lose_reply, proxy, refuse
from tests.lab.trunks import started, trunk_lab
from tests.system import neutop, wait_for

WRITES = "POST /networks", "POST /subnets", "POST /ports", "PUT add_subports"


@pytest.fixture(scope="module")
def lab(cloud):
    with trunk_lab(cloud) as made:
        yield made


@pytest.fixture(scope="module")
def trunk(lab):
    return lab.trunk()


@pytest.fixture
def api(tmp_path, monkeypatch):
    with proxy(tmp_path / "clouds.yaml") as server:
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
        yield server
    journals = "".join(path.read_text() for path in tmp_path.glob("state/jobs/*.jsonl"))
    assert journals and "lab-secret" not in journals and "gAAAAA" not in journals


@pytest.fixture
def before(lab, trunk):
    return lab.inventory()


def adding(trunk):
    subnets = "--cidr", "10.80.0.0/24", "--no-dhcp", "--inherit-mac"
    return "subports", "add", trunk.name, "--count", 2, *subnets


def signalled(api, write, number, *arguments):
    """The signal comes while the request is on its way, and the server then acts on it."""
    running = []

    def fault(exchange):
        wait_for(lambda: running)[0].send_signal(number)
        exchange.relay()

    api.faults.append((write, fault))
    with started(*arguments) as process:
        running.append(process)
        output = process.stdout.read()
        assert not api.faults, output
        return process.wait(), output


def assert_complete(lab, trunk, before):
    lab.assert_up(trunk, [1, 2])
    made = [
        (kind, f"{trunk.name}-{n}") for kind in ("ports", "networks", "subnets") for n in (1, 2)
    ]
    assert lab.inventory() == sorted(before + made)


def assert_undone(lab, trunk, before):
    neutop("jobs", "undo", "--yes")
    assert (lab.vlans(trunk), lab.wired(trunk), lab.inventory()) == ({}, {}, before)


def test_a_job_killed_at_every_step_resumes_and_so_does_its_undo(lab, trunk, api, before):
    assert signalled(api, WRITES[0], signal.SIGKILL, *adding(trunk))[0] == -signal.SIGKILL
    for write in WRITES[1:]:
        signalled(api, write, signal.SIGKILL, "jobs", "resume")
    neutop("jobs", "resume", "--yes")
    assert_complete(lab, trunk, before)
    ports = list(lab.api.ports(id=list(lab.vlans(trunk).values())))
    assert {port.mac_address for port in ports} == {lab.api.get_port(trunk.port_id).mac_address}
    assert {port.fixed_ips[0]["ip_address"].rpartition(".")[0] for port in ports} == {"10.80.0"}
    for write in "PUT remove_subports", "DELETE /ports", "DELETE /networks":
        signalled(api, write, signal.SIGKILL, "jobs", "undo")
    assert_undone(lab, trunk, before)


@pytest.mark.parametrize("write", WRITES)
def test_a_killed_job_is_undone_with_what_the_server_made_afterwards(
    lab, trunk, api, before, write
):
    signalled(api, write, signal.SIGKILL, *adding(trunk))
    assert_undone(lab, trunk, before)


def test_ctrl_c_a_409_and_an_expired_token_each_stop_a_job_that_then_resumes(
    lab, trunk, api, before
):
    status, output = signalled(api, "POST /networks", signal.SIGINT, *adding(trunk))
    assert status == 1 and "cancelled" in output and "jobs resume 1" in output
    api.faults += [("POST /ports", refuse(409))]
    assert "a staged 409" in neutop("jobs", "resume", "--yes", expect=1).stderr
    api.faults += [("PUT add_subports", expire_token)] * 2  # The new token too.
    assert "401" in neutop("jobs", "resume", "--yes", expect=1).stderr
    neutop("jobs", "resume", "--yes")
    assert_complete(lab, trunk, before)
    assert_undone(lab, trunk, before)


def test_a_job_survives_503s_lost_replies_an_expired_token_and_an_api_restart(
    lab, trunk, api, before
):
    api.faults += [
        ("POST /networks", lose_reply),
        ("POST /subnets", refuse(503)),
        ("POST /subnets", expire_token),
        ("POST /ports", lambda exchange: restart("api")),
        ("POST /ports", lose_reply),
        ("PUT add_subports", lose_reply),
    ]
    neutop(*adding(trunk), "--yes")
    assert not api.faults
    assert sum("add_subports" in line for line in api.seen) == 1
    assert_complete(lab, trunk, before)
    api.faults += [("PUT remove_subports", lose_reply), ("DELETE /ports", lose_reply)]
    assert_undone(lab, trunk, before)


def test_ports_made_twice_by_a_request_that_arrived_late_are_deleted(lab, trunk, api, before):
    held = []

    def send_both(exchange):
        held[0].forward()
        exchange.relay()

    api.faults += [("POST /ports", held.append), ("POST /ports", send_both)]
    neutop("subports", "add", trunk.name, "--count", 1, "--network", lab.net.name, "--yes")
    assert lab.inventory() == sorted([*before, ("ports", f"{trunk.name}-1")])
    assert_undone(lab, trunk, before)
