"""Traffic to a sandbox's ports, by host name and by header, with and without TLS."""

import os
import socket
import ssl

import httpx
import pytest

PORT, INTERPRETER, CLOSED = 8000, 49999, 8009
TRAFFIC = "e2b-traffic-access-token"
SERVER = f"""
import http.server, socketserver, threading
go = threading.Event()
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Upgrade"]:
            self.wfile.write(b"HTTP/1.1 101 OK\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n")
            return self.wfile.write(self.rfile.readline().upper())
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\nSet-Cookie: a=b; Domain=localhost; Path=/\\r\\n\\r\\n")
        self.wfile.write(f"{{self.path}}\\n".encode())
        if self.path == "/go":
            go.set()
        if self.path == "/wait":
            go.wait()
        self.wfile.write(str(self.headers).lower().encode() + self.rfile.read(int(self.headers["Content-Length"] or 0)))
    do_POST = do_GET
    def log_message(self, *_): pass
for port in ({PORT}, {INTERPRETER}):
    threading.Thread(target=socketserver.ThreadingTCPServer(("127.0.0.1", port), Handler).serve_forever).start()
print("listening", flush=True)
threading.Event().wait()
"""


def serving(sandbox):
    sandbox.files.write("/tmp/server.py", SERVER)
    handle = sandbox.commands.run("python3 /tmp/server.py", background=True, timeout=0)
    assert "listening" in next(iter(handle))[0]
    handle.disconnect()
    return sandbox


@pytest.fixture(scope="module")
def served(sandbox):
    return serving(sandbox)


@pytest.fixture
def web():
    with httpx.Client(timeout=120) as client:
        yield client


def url(sandbox, port=PORT, scheme="https"):
    return f"{scheme}://{sandbox.get_host(port)}"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_request_arrives_as_it_was_sent(served, web, scheme):
    reply = web.post(url(served, scheme=scheme) + "/a%2Fb//c?q=1;2", content=b"x" * 100_000, headers={"X-Access-Token": "the-apps-own"})
    assert reply.text.startswith("/a%2Fb//c?q=1;2\n") and reply.text.endswith("x" * 100_000)
    assert f"host: {served.get_host(PORT)}\n" in reply.text
    assert "x-access-token: the-apps-own" in reply.text
    assert reply.headers["set-cookie"] == "a=b; Path=/"


def test_headers_route_without_a_host_name(served, web):
    reply = web.get(os.environ["E2B_SANDBOX_URL"] + "/health", headers={"E2b-Sandbox-Id": served.sandbox_id, "E2b-Sandbox-Port": str(PORT)})
    assert reply.text.startswith("/health\n")


def test_a_ports_host_has_no_control_routes(served, web):
    assert web.get(url(served) + "/v2/sandboxes", headers={"E2b-Sandbox-Port": "49983"}).text.startswith("/v2/sandboxes\n")
    agent = url(served, 49983)
    assert web.get(agent + "/v2/sandboxes", headers={"X-API-Key": os.environ["E2B_API_KEY"]}).status_code == 501
    assert web.get(agent + "/health").status_code == 204


def test_a_reply_streams(served, web):
    with web.stream("GET", url(served) + "/wait") as reply:
        lines = reply.iter_lines()
        assert next(lines) == "/wait"
        web.get(url(served) + "/go")
        assert any(line.startswith("host: ") for line in lines)


def test_an_upgrade_carries_bytes_both_ways(served):
    host, port = served.get_host(PORT).split(":")
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    with strict.wrap_socket(socket.create_connection(("127.0.0.1", int(port)), 120), server_hostname=host) as conn:
        conn.sendall(f"GET / HTTP/1.1\r\nHost: {host}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n".encode())
        replies = conn.makefile("rb")
        assert b" 101 " in replies.readline()
        while replies.readline().strip():
            pass
        conn.sendall(b"hello\n")
        assert replies.readline() == b"HELLO\n"


def test_a_closed_port_is_named(served, web):
    reply = web.get(url(served, CLOSED))
    assert reply.status_code == 502
    assert reply.json() == {"code": 502, "message": "The sandbox is running but port is not open", "sandboxId": served.sandbox_id, "port": CLOSED}


def test_the_interpreters_port_needs_the_access_token_and_never_sees_it(served, web):
    assert web.get(url(served, INTERPRETER)).status_code == 401
    token = served._envd_access_token
    reply = web.get(url(served, INTERPRETER), headers={"X-Access-Token": token})
    assert reply.status_code == 200 and token not in reply.text


def test_private_ports_from_start_to_end(served, new_sandbox, web):
    network = {"allow_public_traffic": False, "mask_request_host": "app.test:${PORT}"}
    private = serving(new_sandbox(network=network, lifecycle={"on_timeout": "pause", "auto_resume": True}))
    token = private.traffic_access_token
    assert web.get(url(private, INTERPRETER), headers={TRAFFIC: token}).status_code == 401

    private.pause()
    for headers in ({}, {TRAFFIC: "wrong"}, {"X-Access-Token": served._envd_access_token}):
        assert web.get(url(private), headers=headers).status_code == 403
    assert private.get_info().state == "paused"
    reply = web.get(url(private), headers={TRAFFIC: token})
    assert f"host: app.test:{PORT}\n" in reply.text and token not in reply.text

    private.kill()
    reply = web.get(url(private), headers={TRAFFIC: token})
    assert (reply.status_code, reply.json()) == (502, {"code": 502, "message": "The sandbox was not found", "sandboxId": private.sandbox_id})
