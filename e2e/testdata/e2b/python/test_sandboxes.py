"""The life of a sandbox, its snapshots, and whose it is."""

import datetime
import json
import os
import time
import uuid

import httpx
import pytest
from e2b import AuthenticationException, NotFoundException, RateLimitException, Sandbox, SandboxException, SandboxQuery, SandboxState


def api(method, path, body=None):
    return httpx.request(method, os.environ["E2B_API_URL"] + path, json=body, headers={"X-API-Key": os.environ["E2B_API_KEY"]}, timeout=300)


def until(condition):
    limit = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < limit, "it never happened"
        time.sleep(0.1)


def listed(**query):
    return [info.sandbox_id for info in Sandbox.list(query=SandboxQuery(**query)).next_items()]


def test_connect_only_extends_the_timeout_and_set_timeout_also_shortens(sandbox):
    end = sandbox.get_info().end_at
    Sandbox.connect(sandbox.sandbox_id, timeout=10)
    assert sandbox.get_info().end_at == end
    Sandbox.connect(sandbox.sandbox_id, timeout=7200)
    later = sandbox.get_info().end_at
    sandbox.set_timeout(3600)
    assert end < sandbox.get_info().end_at < later


def test_list_filters_and_pages_and_a_timeout_kills(new_sandbox):
    metadata = {"a b=": f"c&d%+é{uuid.uuid4()}"}
    older, newer = new_sandbox(metadata=metadata), new_sandbox(metadata=metadata)
    pages = Sandbox.list(query=SandboxQuery(metadata=metadata), limit=1)
    assert [(info.sandbox_id, info.metadata) for info in pages.next_items()] == [(newer.sandbox_id, metadata)]
    assert [info.sandbox_id for info in pages.next_items()] == [older.sandbox_id]
    assert not pages.has_next
    assert listed(metadata=metadata, state=[SandboxState.PAUSED]) == []
    for template, has in (("base", True), ("base:default", True), ("base:other", False), ("other", False)):
        assert (older.sandbox_id in api("GET", f"/v2/sandboxes?order=asc&template={template}").text) == has

    assert older.kill()
    assert not older.kill()
    newer.set_timeout(0)
    until(lambda: listed(metadata=metadata) == [])
    assert not newer.is_running()
    with pytest.raises(NotFoundException):
        newer.get_info()


def test_a_timeout_pauses_and_connect_resumes_with_the_memory(new_sandbox):
    box = new_sandbox(lifecycle={"on_timeout": "pause", "auto_resume": False})
    process = box.commands.run("sleep 3600", background=True, timeout=0)
    box.set_timeout(0)
    until(lambda: box.get_info().state == SandboxState.PAUSED)
    assert not box.is_running()
    assert box.get_metrics() == []
    box.connect(timeout=1800)
    box.commands.run(f"kill -0 {process.pid}")
    assert box.get_info().lifecycle["on_timeout"] == "pause"


def test_a_command_resumes_a_sandbox_that_asked_for_it(new_sandbox):
    box = new_sandbox(lifecycle={"on_timeout": "pause", "auto_resume": True})
    box.pause()
    assert api("POST", f"/sandboxes/{box.sandbox_id}/pause").status_code == 409
    assert box.commands.run("echo awake").stdout == "awake\n"
    assert box.get_info().state == SandboxState.RUNNING


@pytest.mark.long
@pytest.mark.parametrize("pause, connect", [({"memory": False}, {}), ({}, {"memory": False})])
def test_without_memory_only_the_files_remain(new_sandbox, pause, connect):
    if not hasattr(Sandbox, "fork"):
        pytest.skip("this SDK always keeps the memory")
    box = new_sandbox()
    box.commands.run("echo kept > note; echo lost > /dev/shm/note")
    assert api("POST", f"/sandboxes/{box.sandbox_id}/pause", pause).status_code == 204
    assert api("POST", f"/v2/sandboxes/{box.sandbox_id}/connect", connect).status_code == 201
    assert box.commands.run("cat note; test ! -e /dev/shm/note").stdout == "kept\n"


@pytest.mark.long
def test_a_snapshot_or_a_timeout_without_memory(new_sandbox, request):
    if not hasattr(Sandbox, "fork"):
        pytest.skip("this SDK always keeps the memory")
    box = new_sandbox(lifecycle={"on_timeout": {"action": "pause", "mode": "filesystem"}})
    box.commands.run("echo disk > note; echo memory > /dev/shm/note")
    notes = lambda sandbox: sandbox.commands.run("cat note /dev/shm/note || true").stdout.split()
    snapshot = box.create_snapshot(mode="filesystem").snapshot_id
    request.addfinalizer(lambda: Sandbox.delete_snapshot(snapshot))
    assert notes(new_sandbox(snapshot)) == ["disk"]
    box.pause()
    assert notes(box.connect(timeout=1800)) == ["disk", "memory"]
    box.set_timeout(0)
    until(lambda: box.get_info().state == "paused")
    assert notes(box.connect(timeout=1800)) == ["disk"]


def test_the_default_template_has_the_programs_of_e2bs(sandbox):
    sandbox.commands.run("for name in node npm yarn gcc make gh adduser python3 pip git; do command -v $name || exit; done", user="root")
    assert sandbox.get_info().template_id == "base"


def test_connecting_to_a_native_sandbox_gives_it_no_deadline(space, request):
    name = f"native-{uuid.uuid4().hex}"
    space("create", "--name", name, "--label", f"made={name}")
    request.addfinalizer(lambda: space("rm", name))
    (found,) = listed(metadata={"made": name})
    assert Sandbox.connect(found, timeout=1).get_info().end_at.year == 9999


def test_metrics_are_the_guests_own(sandbox):
    sample = sandbox.get_metrics()[0]
    kib = sandbox.commands.run("awk '/MemTotal/ {print $2}' /proc/meminfo").stdout
    assert sample.mem_total == int(kib) * 1024
    assert 0 < sample.mem_used < sample.mem_total and 0 < sample.disk_used < sample.disk_total
    assert sandbox.get_metrics(start=sample.timestamp, end=sample.timestamp) == [sample]
    assert sandbox.get_metrics(end=sample.timestamp - datetime.timedelta(seconds=1)) == []


def test_logs_tell_of_commands(sandbox):
    sandbox.commands.run("true a-marked-command")
    lines = [json.loads(log["line"]) for log in api("GET", f"/sandboxes/{sandbox.sandbox_id}/logs").json()["logs"]]
    assert lines[0]["logger"] == "sandbox"
    assert any("a-marked-command" in line["message"] for line in lines)


def test_a_named_snapshot_is_a_template(sandbox, new_sandbox, request):
    name = f"saved-{uuid.uuid4().hex}"
    sandbox.files.write("saved", "before")
    snapshot = sandbox.create_snapshot(name=name)
    request.addfinalizer(lambda: Sandbox.delete_snapshot(snapshot.snapshot_id))
    sandbox.files.write("saved", "after")
    assert snapshot.names == [f"{name}:default"]
    assert Sandbox.list_snapshots(sandbox_id=sandbox.sandbox_id).next_items() == [snapshot]
    for origin in (snapshot.snapshot_id, name):
        assert new_sandbox(origin).files.read("saved") == "before"


def test_forks_have_the_files_and_ids_of_their_own(sandbox, request):
    if not hasattr(Sandbox, "fork"):
        pytest.skip("this SDK cannot fork")
    sandbox.files.write("inherited", "yes")
    children = sandbox.fork(count=2, timeout=1800)
    for child in children:
        request.addfinalizer(child.kill)
    assert len({child.sandbox_id for child in [sandbox, *children]}) == 3
    for child in children:
        assert child.commands.run("cat inherited; echo $E2B_SANDBOX_ID").stdout == f"yes{child.sandbox_id}\n"
        assert child.get_info().end_at.year < 9999


def test_keys_follow_organizations_quotas_and_revocation(sandbox, space):
    org = f"org-{uuid.uuid4().hex}"

    def new_key():
        token = json.loads(space("token", "create", "--org", org, "--user", "tester", "--json"))
        return token["id"], "e2b_" + token["token"].encode().hex()

    (token, key), (_, spare) = new_key(), new_key()
    space("org", "set", org, "--max-sandboxes", "1")
    assert not Sandbox.kill(sandbox.sandbox_id, api_key=key)
    with pytest.raises(NotFoundException):
        Sandbox.connect(sandbox.sandbox_id, api_key=key)

    theirs = Sandbox.create(timeout=1800, api_key=key)
    try:
        assert [info.sandbox_id for info in Sandbox.list(api_key=key).next_items()] == [theirs.sandbox_id]
        assert theirs.sandbox_id not in listed()
        with pytest.raises(RateLimitException):
            Sandbox.create(api_key=key)
        theirs.commands.run("true")
        space("token", "revoke", token)
        with pytest.raises(AuthenticationException):
            Sandbox.list(api_key=key).next_items()
        with pytest.raises(AuthenticationException):
            theirs.commands.run("true")
        Sandbox.connect(theirs.sandbox_id, api_key=spare).commands.run("true")
    finally:
        Sandbox.kill(theirs.sandbox_id, api_key=spare)


@pytest.mark.parametrize(
    "field, named",
    [
        ({"mcp": {"server": {}}}, "mcp"),
        ({"iam": {"tokens": {"a": {}}}}, "iam"),
        ({"pausedRetentionSeconds": 3600}, "pausedRetentionSeconds"),
        ({"autoPause": True, "autoPauseMemory": False, "autoResume": {"enabled": True}}, "autoPauseMemory"),
        ({"colour": "red"}, "colour"),
        ({"timeout": -1}, "timeout"),
    ],
)
def test_a_create_is_refused_by_name(field, named):
    refusal = api("POST", "/v2/sandboxes", {"templateID": "base", **field}).json()
    assert refusal["code"] == 400 and named in refusal["message"]


def test_an_unknown_template_is_named():
    with pytest.raises(SandboxException, match="no-such-template"):
        Sandbox.create("no-such-template")
