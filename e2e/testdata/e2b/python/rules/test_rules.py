"""E2B's header rules and secrets. SITE is a mock that returns a request's headers, and ARRIVED a file with the last one's."""

import json
import os
from pathlib import Path

import pytest
from e2b import ALL_TRAFFIC, Secret

SITE = os.environ["SITE"]


def test_rules_set_headers_that_the_sandbox_cannot_read(new_sandbox, request):
    first, second, literal = "first-0123456789abcdef", "second-fedcba9876543210", "literal-a1b2c3d4e5f6a7b8"
    secret = Secret.create("My-Key", first, metadata={"team": "a"})
    request.addfinalizer(lambda: Secret.destroy("my-key"))
    headers = {"Authorization": "Bearer " + Secret.fill(secret), "X-Api-Key": literal, "X-Format": "json"}
    box = new_sandbox(network={"rules": {SITE: [{"transform": {"headers": headers}}]}})

    def fetch(sandbox=box):
        shown = sandbox.commands.run(f"curl -s -H 'X-Format: xml' https://{SITE}/headers || true").stdout
        return shown, json.loads(Path(os.environ["ARRIVED"]).read_text())

    shown, arrived = fetch()
    assert [arrived[name] for name in headers] == [[f"Bearer {first}"], [literal], ["json"]]
    assert first not in shown and literal not in shown and '"json"' in shown
    assert "E2B_RULE" not in box.commands.run("env").stdout

    updated = Secret.update(secret.secret_id, second)
    assert (updated.name, updated.version, updated.metadata) == ("my-key", 2, {"team": "a"})
    assert [found.name for found in Secret.list().next_items()] == ["my-key"]
    (child,) = box.fork()
    request.addfinalizer(child.kill)
    assert fetch(child)[1]["Authorization"] == [f"Bearer {second}"]
    with pytest.raises(Exception, match="exists"):
        Secret.create("my-key", first)

    assert Secret.destroy("my-key") and not Secret.exists("my-key")
    assert "does not exist" in fetch()[0]
    box.update_network({})
    assert "Authorization" not in fetch()[1]
    box.update_network({"deny_out": [ALL_TRAFFIC], "rules": {SITE: [{"transform": {"headers": {"X-Format": "json"}}}]}})
    assert "X-Format" not in fetch()[0], "a rule has allowed its host"
