"""The Checks tab."""

from tests import checking
from tests.checking import footprint
from tests.driver import console

checker = checking.checker


async def test_nothing_runs_until_asked_and_one_check_can_be_run_again(ovs, checker):
    checker.wrap("ipset", "echo '[/x] broken'; exit 1")
    written = ovs.vsctl("get open . next_cfg")
    async with console(config_files=(str(checker.config("[DEFAULT]\n")),)) as screen:
        await screen.press("8")
        await screen.sees("Nothing has been run", "x run", "X run all")
        assert ovs.vsctl("get open . next_cfg") == written
        await screen.press("X")
        await screen.sees(" pass, ", timeout=100)
        assert ovs.vsctl("get open . next_cfg") != written
        await screen.press("slash", *"ipset_", "enter")
        await screen.sees("[/x] broken", "Install ipset again")
        (checker.programs / "ipset").unlink()
        await screen.press("x")
        await screen.until(lambda: screen.row.result == "pass")


async def test_read_only_skips_a_probe(ovs):
    async with console(read_only=True, size=(160, 50)) as screen:
        await screen.press("8", "slash", *"ovs_patch", "enter", "x")
        await screen.sees("--read-only forbids probes")


async def test_leaving_in_mid_probe_cleans_up(ovs, checker, tmp_path):
    checker.wrap("ovs-ofctl", f"touch {tmp_path}/waiting; sleep 600")
    before = footprint()
    async with console() as screen:
        await screen.press("8", "slash", *"name=arp_responder", "enter", "x")
        await screen.until((tmp_path / "waiting").exists)
        await screen.sees("0 of 1", "running")
        await screen.press("X")
        await screen.sees("checks are running")
    assert footprint() == before
