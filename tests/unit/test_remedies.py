"""A remedy is data, from which both its command and its plan are made."""

import shlex

import pytest

from neutop.commands import remedies
from neutop.commands.arp import from_api
from neutop.commands.jobs.resume import OPERATIONS
from neutop.commands.subports import recover
from neutop.console.cli.main import command_parser
from neutop.node.common.options import Options
from neutop.node.model.remedy import Remedy, recover_subports, repopulate_arp
from neutop.node.model.status import Finding


@pytest.mark.parametrize(
    ("remedy", "command"),
    [
        (repopulate_arp(), "neutop arp repopulate"),
        (repopulate_arp("r1", prune=True), "neutop arp repopulate --prune r1"),
        (recover_subports("db; reboot"), "neutop subports recover 'db; reboot'"),
        (Remedy(operation="why", target="3f9d04b1"), "neutop why 3f9d04b1"),
    ],
)
def test_its_command_is_one_that_neutop_accepts(remedy, command):
    assert str(remedy) == command
    _, name, *words = shlex.split(command)
    given = vars(command_parser(name).parse_intermixed_args(words)).values()
    assert not remedy.target or remedy.target in given or [remedy.target] in given


def test_its_plan_gets_the_target_and_the_options(monkeypatch):
    monkeypatch.setattr(from_api, "plan", lambda options, routers, prune: (routers, prune))
    monkeypatch.setattr(recover, "plan", lambda options, trunk, *rest: trunk)
    wanted = [repopulate_arp(), repopulate_arp("r1", prune=True), recover_subports("it's db")]
    plans = [remedies.PLANNERS[each.operation](each, Options()) for each in wanted]
    assert plans == [([], False), (["r1"], True), "it's db"]
    assert remedies.PLANNERS.keys() <= OPERATIONS.keys()


def test_advice_that_reads_like_a_command_is_not_run():
    finding = Finding("c", "info", "s", "", 0, cure="neutop arp repopulate --prune")
    assert (str(finding.remedy), finding.remedy.operation) == (finding.cure, "")
