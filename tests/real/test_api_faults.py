"""Faults that a real API does not produce on demand, such as hanging or answering in HTML."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from neutop.node.clients.neutron.client import Neutron
from neutop.node.common.errors import Unavailable
from neutop.node.common.options import Options
from tests.driver import live
from tests.system import neutop, show


@pytest.fixture
def api(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            url = urlsplit(self.path)
            version = {
                "id": "v2.0",
                "status": "CURRENT",
                "links": [{"rel": "self", "href": f"{base}/v2.0"}],
            }
            body = (
                json.dumps({"versions": [version]})
                if url.path == "/"
                else server.answer(parse_qs(url.query))
            )
            self.send_response(
                200 if url.path == "/" else server.statuses.get(url.path, server.status)
            )
            self.end_headers()
            self.wfile.write(body.encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.status, server.statuses = 200, {}
    server.handle_error = lambda *_: None  # A client that timed out has closed its end.
    base = f"http://127.0.0.1:{server.server_port}"
    clouds = {"clouds": {"only": {"auth_type": "none", "auth": {"endpoint": base}}}}
    (tmp_path / "clouds.yaml").write_text(json.dumps(clouds))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()


def test_a_hanging_api_delays_nothing_else(api, ovsdb):
    over = threading.Event()
    api.answer = lambda query: over.wait(60) and "{}"
    ovsdb.vsctl("add-br br-int")
    done = neutop("show", "ports", "--timeout", "3")
    over.set()
    assert "br-int" in done.stdout
    assert "api has not finished answering" in done.stderr


def test_refused_credentials_are_tried_again_only_when_the_user_asks(api):
    asked = []
    api.status, api.answer = 403, lambda query: asked.append(query) or "{}"
    neutop("wait", "port", "x", "--timeout", "4", expect=1)
    assert len(asked) == 1
    with live("api") as node:
        api.status = 200
        node.feed.sources[0].retry()
        node.until(lambda: node.health("api").state == "live")


def test_why_finds_a_server_by_name_through_nova(api, ovsdb, tmp_path):
    port = {
        "id": "p" * 36,
        "network_id": "n",
        "mac_address": "m",
        "status": "DOWN",
        "fixed_ips": [],
    }
    port |= {"admin_state_up": True, "binding:host_id": "compute-9"}

    def answer(query):
        servers = [{"id": "s1"}] if query.get("name") == [r"^web\-0$"] else []
        ports = [port] if query.get("id") == [port["id"]] else []
        return json.dumps(
            {"servers": servers, "interfaceAttachments": [{"port_id": port["id"]}], "ports": ports}
        )

    api.answer = answer
    assert "Run neutop on compute-9" in neutop("why", "web-0", expect=1).stdout


SERVER = "5b0c8e0e-6f0d-4a57-9d0b-3c1f2a7e9b11"
NOTHING = '{"servers": [], "ports": []}'


@pytest.mark.parametrize("status", [403, 404, 500])
@pytest.mark.parametrize("word", ["web-0", SERVER])
def test_an_error_from_nova_is_not_reported_as_no_such_server(api, status, word):
    api.answer, api.statuses = lambda query: NOTHING, {"/v2.0/servers": status}
    with pytest.raises(Unavailable, match=f"cannot ask Nova for the server {word}: .* {status}"):
        Neutron(Options()).servers(word)


def test_only_a_404_for_a_server_id_means_that_there_is_no_such_server(api):
    path = f"/v2.0/servers/{SERVER}/os-interface"
    api.answer, api.statuses = lambda query: NOTHING, {path: 404}
    assert Neutron(Options()).servers(SERVER) == {}
    api.statuses[path] = 503
    with pytest.raises(Unavailable, match=r"cannot ask Nova .* 503"):
        Neutron(Options()).servers(SERVER)


def test_a_nova_that_does_not_answer_is_reported(api):
    over = threading.Event()
    api.answer = lambda query: over.wait(60) and "{}" if "all_tenants" in query else NOTHING
    with pytest.raises(Unavailable, match=r"cannot ask Nova .* timed out"):
        Neutron(Options(), timeout=2).servers("web-0")
    over.set()


def test_why_exits_3_when_nova_fails(api, ovsdb):
    api.answer, api.statuses = lambda query: NOTHING, {"/v2.0/servers": 500}
    assert "cannot ask Nova" in neutop("why", "web-0", expect=3).stderr


def test_html_is_not_accepted_as_an_answer(api):
    api.answer = lambda query: "<html>Please log in</html>"
    assert "not in JSON" in " ".join(neutop("doctor", expect=1).stdout.split())


def test_paging_takes_only_the_marker_from_the_link(api):
    def answer(query):
        page = int(query.get("marker", ["0"])[0])
        link = {"rel": "next", "href": f"http://127.0.0.1:9/ports?marker={page + 1}"}
        return json.dumps({"ports": [{"id": page}], "ports_links": [link] if page < 2 else []})

    api.answer = answer
    assert [port["id"] for port in Neutron(Options()).list("ports", ["id"])] == [0, 1, 2]


def test_a_broken_clouds_file_is_not_quoted(api, tmp_path):
    (tmp_path / "clouds.yaml").write_text("clouds:\n  a:\n    password: [hunter2\n")
    output = neutop("doctor", expect=1).stdout
    assert "not YAML" in " ".join(output.split())
    assert "hunter2" not in output


def test_a_server_that_fails_only_its_lists_is_never_live_again(api, ovsdb):
    ovsdb.vsctl("add-br br-int")
    ovsdb.add_vm_ports("br-int", [1])
    lists = []
    api.answer = lambda query: "{}" if query["id"] == ["none"] else lists.append(query) or "<p>"
    with live("ovsdb", "api") as node:
        node.until(lambda: lists and node.health("api").state == "stale")
        failed = node.health("api")
        node.until(lambda: len(lists) >= 3)
        assert node.health("api") == failed
        api.answer = lambda query: '{"ports": []}'
        node.until(lambda: node.health("api").state == "live")


@pytest.mark.parametrize(("seen", "status"), [({"binding:vif_type": ""}, "NOT FOUND"), ({}, None)])
def test_only_an_admins_list_proves_that_a_port_is_gone(api, ovsdb, seen, status):
    ovsdb.vsctl("add-br br-int")
    ovsdb.add_vm_ports("br-int", [1])
    api.answer = lambda query: json.dumps({"ports": [] if "id" in query else [{"id": "a"} | seen]})
    assert [row["status"] for row in show("ports") if row["iface_id"]] == [status]
