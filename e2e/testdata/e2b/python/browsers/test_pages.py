"""A page that a sandbox serves, opened in the host's Chromium, gets nothing from the engine's listeners."""

import os

from playwright.sync_api import sync_playwright
from support import launch, until

from e2b import Sandbox

TRY = """async ([url, options]) => {
    try {
        const reply = await fetch(url, options)
        return reply.type === "opaque" ? "opaque" : reply.status
    } catch { return "blocked" }
}"""
OPEN_SOCKET = """url => new Promise(resolve => {
    const socket = new WebSocket(url)
    socket.onopen = () => socket.send('{"type":"stdin","data":"aGk="}')
    socket.onmessage = event => /unauthorized|invalid|error/.test(event.data) || resolve(event.data)
    socket.onclose = () => resolve("closed")
})"""


def test_a_page_cannot_drive_the_listeners(new_sandbox, space):
    box, neighbour = new_sandbox(), new_sandbox()
    box.commands.run("python3 -m http.server 8000", background=True, timeout=0)
    until(lambda: box.commands.run("curl -s localhost:8000 || true").stdout)
    api, data_plane, e2b = (os.environ[name] for name in ("SPACE_API_URL", "SPACE_DATA_PLANE_URL", "E2B_API_URL"))
    before = space("ls", "-q")
    create = {"method": "POST", "body": '{"template": "base", "templateID": "base"}', "credentials": "include"}
    write = {"method": "POST", "body": "x", "headers": {"Content-Type": "application/octet-stream"}}
    elsewhere = {"E2b-Sandbox-Id": neighbour.sandbox_id, "E2b-Sandbox-Port": "49983"}
    with sync_playwright() as playwright:
        page = launch(playwright)
        page.goto(f"http://{box.get_host(8000)}/")
        attempt = lambda url, **options: page.evaluate(TRY, [url, options])
        assert attempt("/") == 200
        for url in (f"{api}/v1/sandboxes", f"{e2b}/v2/sandboxes"):
            assert attempt(url, **create) == "blocked"
            assert attempt(url, **create, mode="no-cors") == "opaque"
        # Even a token that the page has stolen cannot be sent, since no listener answers a preflight.
        assert attempt(f"{api}/v1/sandboxes", headers={"Authorization": "Bearer " + os.environ["SPACE_API_TOKEN"]}) == "blocked"
        assert attempt(f"{e2b}/v2/sandboxes", headers={"X-Api-Key": os.environ["E2B_API_KEY"]}) == "blocked"
        assert attempt(f"http://{neighbour.get_host(49983)}/files?path=planted", **write) in ("blocked", 401)
        assert attempt("/files?path=planted", method="POST", body="x", headers=elsewhere) == 501  # from the page's own server
        assert page.evaluate(OPEN_SOCKET, data_plane.replace("http", "ws") + "/v1/sessions/any/attach") == "closed"
        page.evaluate("document.cookie = 'planted=1; domain=localhost'")
        assert not page.context.cookies([f"http://{neighbour.get_host(8000)}", e2b.replace("127.0.0.1", "localhost")])
    assert space("ls", "-q") == before
    assert not neighbour.files.exists("planted")
