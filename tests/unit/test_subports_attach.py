from types import SimpleNamespace
from unittest.mock import Mock

from neutop.commands.subports import cloud
from neutop.commands.subports.attach import Attachment
from neutop.commands.subports.cloud import Port
from neutop.commands.subports.work import Entry
from neutop.node.views.subports import SubportRow


def test_a_subport_that_comes_up_just_as_it_is_given_up_is_not_added_again(monkeypatch):
    late, lost = Entry(1, port_id="late"), Entry(2, port_id="lost")
    line = SimpleNamespace(
        run=Mock(), api=None, host=Mock(), site=Mock(ovn=False), parent=Port("p")
    )
    wired = SubportRow(1, "", None, True, 5, None, "tbr-t1", None, "t1", "late")
    line.host.wiring.return_value = {"late": wired}
    monkeypatch.setattr(cloud, "ports", lambda api, ids: {id: Port(id, active=True) for id in ids})
    attachment = Attachment(line, Mock(), Mock(), [late, lost])
    attachment._coming = {"late": late, "lost": lost}
    attachment._stalled(["late", "lost"], 12)
    assert (list(attachment._queue), attachment._up) == ([lost], {"late"})
