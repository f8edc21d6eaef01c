"""What a real Neutron will not do on demand: hang, answer in HTML, or link to the wrong host."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from neutop.node.clients.neutron.client import Neutron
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
            self.send_response(200 if url.path == "/" else server.status)
            self.end_headers()
            self.wfile.write(body.encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.status = 200
    server.handle_error = lambda *_: None  # A client that gave up has closed its end.
    base = f"http://127.0.0.1:{server.server_port}"
    clouds = {"clouds": {"only": {"auth_type": "none", "auth": {"endpoint": base}}}}
    (tmp_path / "clouds.yaml").write_text(json.dumps(clouds))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()


def test_a_hanging_api_holds_up_nothing_else(api, ovsdb):
    over = threading.Event()
    api.answer = lambda query: over.wait(60) and "{}"
    ovsdb.vsctl("add-br br-int")
    done = neutop("show", "ports", "--timeout", "3")
    over.set()
    assert "br-int" in done.stdout
    assert "api has not finished answering" in done.stderr


def test_refused_credentials_are_tried_again_only_when_the_user_insists(api):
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
        servers = [{"id": "s1"}] * (query.get("name") == [r"^web\-0$"])
        ports = [port] * (query.get("id") == [port["id"]])
        return json.dumps(
            {"servers": servers, "interfaceAttachments": [{"port_id": port["id"]}], "ports": ports}
        )

    api.answer = answer
    assert "Run neutop on compute-9" in neutop("why", "web-0", expect=1).stdout


def test_html_is_not_taken_for_an_answer(api):
    api.answer = lambda query: "<html>Please log in</html>"
    assert "not in JSON" in " ".join(neutop("doctor", expect=1).stdout.split())


def test_paging_takes_only_the_marker_from_the_link(api):
    def answer(query):
        page = int(query.get("marker", ["0"])[0])
        links = [{"rel": "next", "href": f"http://127.0.0.1:9/ports?marker={page + 1}"}] * (
            page < 2
        )
        return json.dumps({"ports": [{"id": page}], "ports_links": links})

    api.answer = answer
    assert [port["id"] for port in Neutron(Options()).list("ports", ["id"])] == [0, 1, 2]


def test_a_broken_clouds_file_is_not_quoted(api, tmp_path):
    (tmp_path / "clouds.yaml").write_text("clouds:\n  a:\n    password: [hunter2\n")
    said = neutop("doctor", expect=1).stdout
    assert "not YAML" in " ".join(said.split())
    assert "hunter2" not in said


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
