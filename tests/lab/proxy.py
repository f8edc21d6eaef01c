"""A proxy for the lab's API, for the faults that Neutron will not produce on demand."""

import http.client
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from tests.lab.cloud import lab_file


class Exchange(BaseHTTPRequestHandler):
    """A fault is a function of one of these. If it sends no answer, the connection is dropped."""

    def handle_any(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        line = f"{self.command} {self.path}"
        self.server.seen.append(line)
        fault = Exchange.relay
        if self.server.faults and all(word in line for word in self.server.faults[0][0].split()):
            fault = self.server.faults.pop(0)[1]
        with suppress(OSError, http.client.HTTPException):
            fault(self)

    do_GET = do_POST = do_PUT = do_DELETE = handle_any

    def forward(self):
        upstream = http.client.HTTPConnection("127.0.0.1", 9696, timeout=120)
        try:
            upstream.request(self.command, self.path, self.body, dict(self.headers))
            response = upstream.getresponse()
            return response.status, response.read()
        finally:
            upstream.close()

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def relay(self):
        self.answer(*self.forward())

    def log_message(self, *_):
        pass


def refuse(status):
    body = json.dumps({"NeutronError": {"type": "Staged", "message": f"a staged {status}"}})
    return lambda exchange: exchange.answer(status, body.encode())


def lose_reply(exchange):
    exchange.forward()


def expire_token(exchange):
    """Neutron itself answers 401."""
    exchange.headers.replace_header("X-Auth-Token", "expired")
    exchange.relay()


@contextmanager
def proxy(clouds_file):
    """Writes a clouds.yaml that leads through it. ``faults`` is a queue of (words, fault): the
    first applies to the next request whose method and path contain its words."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Exchange)
    server.faults, server.seen = [], []
    clouds = yaml.safe_load(lab_file("etc/clouds.yaml").read_text())
    clouds["clouds"]["lab"]["network_endpoint_override"] = f"http://127.0.0.1:{server.server_port}"
    clouds_file.write_text(yaml.safe_dump(clouds))
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
