"""A boot and a repair on the real node, recorded in each way."""

import random
import re
import time
import uuid
from types import SimpleNamespace

import pytest

from neutop.node.model.agents import LogLine, WireCall
from neutop.node.model.jobs import Job
from neutop.node.recording import live as taps
from neutop.node.recording.ring import RingFile
from neutop.node.recording.writer import Writer
from tests.driver import live
from tests.lab.cloud import lab_file
from tests.lab.subports_yard import started, yard_in
from tests.recordings import facts_of, recording, replayed, tables_of, whole_text

IN_A_BODY = f"said-only-in-messages-{uuid.uuid4().hex}"


@pytest.fixture(scope="module")
def made(cloud, tmp_path_factory):
    directory, then = tmp_path_factory.mktemp("recordings"), {}
    files = SimpleNamespace(**{name: directory / name for name in ("watched", "saved", "headless")})
    secrets = [re.search(r"password: ([\w-]+)", lab_file("etc/clouds.yaml").read_text())[1]]
    secrets += [cloud.connection.auth_token, "guest:guest"]
    with (
        pytest.MonkeyPatch.context() as patch,
        yard_in(cloud) as yard,
    ):
        patch.setenv("NEUTOP_STATE_DIR", str(directory / "state"))
        with recording(files.headless), live() as node:
            engine, origin = node.feed.engine, taps.origin_of(node.node)
            recent = taps.Recent(engine)

            def seen(condition):
                def look():
                    then[node.node.now] = tables_of(engine), facts_of(node.node)
                    return condition()

                node.until(look, 120)

            with Writer(RingFile(str(files.watched)), origin) as writer:
                taps.follow(engine, writer)
                # Neutron sends the description to the agent, inside the port.
                parent = yard.port("parent", yard.home, description=IN_A_BODY)
                trunk = cloud.trunk(f"{yard.name}-t", parent, [])
                yard.boot(trunk, wait=False)
                with open(lab_file("log/ovs-agent.log"), "a") as log:
                    log.write(leaky_line(*secrets[:2]))
                seen(lambda: any("leaky" in each.text for each in node.node.all(LogLine).values()))
                seen(
                    lambda: any(
                        r.status == "ACTIVE" and r.name == trunk.name for r in rows(then, "trunks")
                    )
                )
                adding = "subports", "add", trunk.name, "--count", 2, "--network", yard.net.name
                with started(*adding) as process:
                    seen(lambda: process.poll() is not None)
                    assert process.returncode == 0, process.stdout.read()
                seen(lambda: [job.state for job in node.node.all(Job).values()] == ["done"])
            with Writer(RingFile(str(files.saved)), origin) as writer:
                writer.write(recent.steps())
    journals = [path.read_text() for path in (directory / "state/jobs").glob("*.jsonl")]
    return SimpleNamespace(files=files, then=then, secrets=secrets, journals=journals)


def rows(then, view):
    return then[max(then)][0][view]


def leaky_line(password, token):
    """As a library at DEBUG, or a careless exception, would log them."""
    now = time.strftime("%F %T")
    return (
        f"{now}.000 1 WARNING leaky [-] leaky: rabbit://guest:guest@127.0.0.1/ "
        f"{{'password': '{password}'}} X-Auth-Token: {token}\n"
    )


@pytest.mark.parametrize("name", ["watched", "saved"])
def test_each_view_at_each_moment_equals_what_was_live(made, name):
    warnings, moments = [], list(made.then)
    with replayed(getattr(made.files, name), warn=warnings.append) as replay:
        for moment in moments + random.Random(1).sample(moments, 5):
            replay.seek(moment)
            assert (tables_of(replay.engine), facts_of(replay.node)) == made.then[moment]
    assert warnings == []
    for view in "boots", "subports", "rpc", "jobs", "ports", "logs":
        assert made.then[moments[0]][0][view] != made.then[moments[-1]][0][view]


def test_the_headless_recorder_saw_what_the_session_beside_it_saw(made):
    with replayed(made.files.headless) as replay:
        recorded = tables_of(replay.engine)
    last = rows(made.then, "subports")
    assert {(r.port_id, r.wired) for r in recorded["subports"]} == {(r.port_id, True) for r in last}
    assert "update_subport_bindings" in {row.method for row in recorded["rpc"]}


def test_no_password_token_or_message_body_is_in_a_recording_or_a_journal(made):
    assert made.then[max(made.then)][1][WireCall] and made.journals
    texts = [whole_text(path) for path in vars(made.files).values()]
    assert all("leaky" in text for text in texts)
    for text in *texts, *made.journals:
        for private in *made.secrets, "gAAAAA", IN_A_BODY, "oslo.message\\", "_context_":
            assert private not in text
