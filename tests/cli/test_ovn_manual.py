"""Runs each command that the manual's pages on OVN show."""

import re

import pytest

from tests import manual
from tests.ovn import OLD
from tests.system import neutop


@pytest.mark.parametrize("ovn", [OLD], indirect=True)
def test_the_commands_of_the_pages_on_ovn(ovn, ovs, tmp_path):
    ovn.start_controller(ovs).nbctl("ls-add red -- ls-add blue -- lr-add gateway")
    pages = [page for page in manual.PAGES if page.name in manual.OVN_PAGES]
    text = "".join(page.read_text() for page in pages)
    for name, kind in ("web.yaml", "yaml"), ("vips.csv", "csv"):
        (tmp_path / name).write_text(re.search(f"```{kind}\n(.*?)```", text, re.S)[1])
    neutop("lb", "apply", tmp_path / "vips.csv", "--yes")
    for arguments in manual.shown(*pages):
        manual.run(arguments, tmp_path)
