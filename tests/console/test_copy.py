"""A copy's clock stands still, and its findings come all the same."""

import shutil

from tests import sosreport
from tests.driver import console
from tests.system import neutop, show

report = sosreport.report


async def test_a_fault_in_a_copy_is_a_finding_at_once(ovsdb, report):
    ovsdb.add_bridge("br-int")
    ovsdb.vsctl("add-port br-int tapgone -- set Interface tapgone ofport=-1")
    report.copy(ovsdb.database, "/etc/openvswitch/conf.db")
    report.write("sos_commands/date/date", "Wed Mar  4 12:00:00 UTC 2026\n")
    findings = {row["code"]: row for row in show("findings", "--root", report.root)}
    assert findings["port-failed"]["severity"] == "critical"
    assert findings["port-failed"]["summary"].endswith("(when the copy was taken)")
    assert {row["since"] for row in findings.values()} == {1772625600}
    async with console(root=str(report.root)) as screen:
        await screen.sees("COPY", "12:00:00", "port tapgone", "1 bridge")
    refused = neutop("wait", "port", "tapgone", "--ovsdb", ovsdb.database, expect=2)
    assert "needs a running server" in refused.stderr


def test_a_copys_jobs_are_unknown_and_not_none(report):
    report.write("sos_commands/date/date", "Wed Mar  4 12:00:00 UTC 2026\n")
    result = neutop("show", "jobs", "--root", report.root, expect=3)
    assert (result.stdout, "jobs is absent" in result.stderr) == ("", True)


async def test_no_change_rests_on_a_database_file(ovsdb, tmp_path):
    ovsdb.add_bridge("br-int")
    async with console(ovsdb=f"file:{shutil.copy(ovsdb.database, tmp_path)}") as screen:
        await screen.sees("FILE", "1 bridge")
        await screen.press("5", "R")
        await screen.sees("this is a file, not the node")


def test_a_call_is_not_slow_because_its_log_was_collected_early(report):
    began = f"2026-03-04 12:00:00.000 41 DEBUG x [-] CALL msg_id: {'a' * 32}\n"
    report.write("/var/log/neutron/l3-agent.log", began)
    report.write("/var/log/nova/nova-compute.log", "2026-03-04 12:03:00.000 1 INFO x [-] later\n")
    (call,) = show("rpc", "--root", report.root)
    assert (call["seconds"], call["note"]) == (0, "still open where the log ends")
