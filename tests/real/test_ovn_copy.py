"""OVN's views are the same from its files as from its servers."""

import shutil

import pytest

from tests import sosreport
from tests.driver import live
from tests.ovn import NEW, RUN
from tests.system import show

report = sosreport.report


@pytest.mark.parametrize("ovn", [NEW], indirect=True)
def test_a_copys_databases_are_found_and_its_daemons_are_absent(ovn, report, tmp_path):
    ovn.nbctl("--wait=sb ls-add a -- lb-add web 172.16.0.1:80 10.0.0.2:80 -- ls-lb-add a web")
    for side in "nb", "sb":
        report.copy(RUN / f"ovn{side}_db.db", f"/var/lib/ovn/ovn{side}_db.db")
    expected = show("ovn-balancers")
    assert [row["name"] for row in expected] == ["web"]
    assert show("ovn-balancers", "--root", report.pack()) == expected
    named = shutil.copy(RUN / "ovnnb_db.db", tmp_path / "north, of today.db")
    assert show("ovn-balancers", "--ovn-nb", named) == expected
    with live(root=str(report.root)) as copy:
        assert copy.health("ovn-sb").reason.startswith("file:/var/lib/ovn/ovnsb_db.db, last")
        assert copy.health("ovn-ctl").reason == "a copy has no daemons to ask"
