"""Commands: what they are started with, their output and ends, and their streams across a pause or a kill."""

import base64
import hashlib
import json
import os
import struct

import httpx
import pytest
from e2b import AuthenticationException, CommandExitException, InvalidArgumentException, NotFoundException, SandboxException, TimeoutException


def call(sandbox, method, body, content_type="application/json", **headers):
    """Sends what the SDKs have no method for."""
    headers = {"Content-Type": content_type, "X-Access-Token": sandbox._envd_access_token, **headers}
    url = f"{os.environ['E2B_SANDBOX_URL']}/process.Process/{method}"
    return httpx.stream("POST", url, content=body, headers=headers, timeout=None, trust_env=False)


def unary(sandbox, method, message):
    with call(sandbox, method, json.dumps(message)) as response:
        return json.loads(response.read())


def events(sandbox, method, message, **headers):
    body = json.dumps(message).encode()
    with call(sandbox, method, struct.pack(">BI", 0, len(body)) + body, "application/connect+json", **headers) as response:
        held = b""
        for piece in response.iter_bytes():
            held += piece
            while len(held) >= 5 and len(held) >= (end := 5 + struct.unpack(">I", held[1:5])[0]):
                frame, held = json.loads(held[5:end]), held[end:]
                yield frame.get("event", frame)


def test_streams_and_exit_code(sandbox):
    with pytest.raises(CommandExitException) as raised:
        sandbox.commands.run("echo out; echo err >&2; exit 3")
    assert (raised.value.stdout, raised.value.stderr, raised.value.exit_code, raised.value.error) == ("out\n", "err\n", 3, "exit status 3")


def test_variables(sandbox):
    shown = sandbox.commands.run("echo $E2B_SANDBOX $E2B_SANDBOX_ID $E2B_TEMPLATE_ID $USER $OWN; echo $PATH", envs={"OWN": "own"}).stdout
    facts, search = shown.splitlines()
    assert facts == f"true {sandbox.sandbox_id} base user own"
    assert search.startswith("/usr/local/sbin:"), "the login shell has dropped the template's PATH"
    assert sandbox.commands.run("echo $PATH", envs={"PATH": "/opt/a b:/usr/bin"}).stdout.startswith("/opt/a b:/usr/bin")


@pytest.mark.parametrize("user, cwd, expected", [(None, None, "user /home/user"), ("root", "~", "root /root"), (None, "..", "user /home")])
def test_user_and_directory(sandbox, user, cwd, expected):
    assert sandbox.commands.run("echo $USER $PWD", user=user, cwd=cwd).stdout.strip() == expected


@pytest.mark.parametrize("cwd", ["/missing", "~/missing"])
def test_what_cannot_start_is_an_error(sandbox, cwd):
    with pytest.raises(InvalidArgumentException, match="missing"):
        sandbox.commands.run("true", cwd=cwd)
    with pytest.raises(AuthenticationException, match="nobody-here"):
        sandbox.commands.run("true", cwd=cwd, user="nobody-here")


def test_a_character_that_comes_in_halves(sandbox):
    assert sandbox.commands.run(r"printf '\xe2'; sleep 0.3; printf '\x82\xac\xe2'").stdout == "€\ufffd"


def test_input(sandbox):
    text = "0123456789" * 60_000
    reader = sandbox.commands.run(f"head -c {len(text)} | sha256sum", background=True, stdin=True)
    sandbox.commands.send_stdin(reader.pid, text)
    assert reader.wait().stdout.split()[0] == hashlib.sha256(text.encode()).hexdigest()


def test_list_and_kill(sandbox):
    sleeper = sandbox.commands.run("sleep 600", background=True, envs={"HIDDEN": "x"}, cwd="/tmp", timeout=0)
    [listed] = [p for p in sandbox.commands.list() if p.pid == sleeper.pid]
    assert (listed.cmd, list(listed.args), listed.cwd, dict(listed.envs)) == ("/bin/bash", ["-l", "-c", "sleep 600"], "/tmp", {})
    with pytest.raises(SandboxException, match="stdin is not enabled"):
        sandbox.commands.send_stdin(sleeper.pid, "x")
    assert sleeper.kill()
    with pytest.raises(CommandExitException) as raised:
        sleeper.wait()
    assert (raised.value.exit_code, raised.value.error) == (-1, "signal: killed")
    assert sleeper.pid not in [p.pid for p in sandbox.commands.list()]
    assert not sleeper.kill()
    with pytest.raises(NotFoundException):
        sandbox.commands.connect(999_999)


def test_the_timeout_ends_the_process(sandbox):
    sleeper = sandbox.commands.run("sleep 600", background=True, timeout=3)
    with pytest.raises(TimeoutException):
        sleeper.wait()
    sandbox.commands.run(f"while kill -0 {sleeper.pid}; do sleep 0.1; done")


@pytest.mark.long
def test_a_disconnected_process_runs_on(sandbox):
    writer = sandbox.commands.run("read; head -c 6M /dev/zero; touch /tmp/written; exec sleep 600", background=True, stdin=True, timeout=0)
    writer.disconnect()
    sandbox.commands.send_stdin(writer.pid, "\n")
    sandbox.commands.run("until [ -e /tmp/written ]; do sleep 0.1; done", timeout=300)
    assert writer.kill()


@pytest.mark.long
def test_a_slow_reader_gets_every_byte(sandbox):
    stream = events(sandbox, "Start", {"process": {"cmd": "head", "args": ["-c", "48M", "/dev/zero"]}})
    assert "start" in next(stream)
    sandbox.commands.run("sleep 3")
    assert sum(len(base64.b64decode(event["data"]["stdout"])) for event in stream if "data" in event) == 48 << 20


def test_tags_keepalives_and_no_replay(sandbox):
    by_tag = {"process": {"tag": "echo"}}
    started = events(sandbox, "Start", {"process": {"cmd": "cat"}, "tag": "echo"}, **{"Keepalive-Ping-Interval": "1"})
    greeting = next(started)
    assert next(started) == {"keepalive": {}}
    assert unary(sandbox, "SendInput", {**by_tag, "input": {"stdin": "b2xk"}}) == {}
    assert next(event for event in started if "data" in event) == {"data": {"stdout": "b2xk"}}
    joined = events(sandbox, "Connect", by_tag)
    assert next(joined) == greeting
    unary(sandbox, "SendInput", {**by_tag, "input": {"stdin": "bmV3"}})
    unary(sandbox, "CloseStdin", by_tag)
    end = {"end": {"exited": True, "status": "exit status 0"}}
    assert list(joined) == [{"data": {"stdout": "bmV3"}}, end, {}]
    assert list(events(sandbox, "Connect", by_tag)) == [greeting, end, {}]


def test_input_after_the_end_of_stdin_is_refused(sandbox):
    command = sandbox.commands.run("cat; sleep 1000", background=True, stdin=True)
    process = {"process": {"pid": command.pid}}
    unary(sandbox, "CloseStdin", process)
    assert "stdin is closed" in unary(sandbox, "SendInput", {**process, "input": {"stdin": "eA=="}})["message"]
    assert command.kill()


def test_refusals_name_their_cause(sandbox):
    assert "before the start event" in next(events(sandbox, "StreamInput", {"data": {"input": {"stdin": "eA=="}}}))["error"]["message"]
    assert "surprise" in unary(sandbox, "List", {"surprise": 1})["message"]
    assert "SIGNAL_SIGHUP" in unary(sandbox, "SendSignal", {"process": {"pid": 1}, "signal": "SIGNAL_SIGHUP"})["message"]
    for body in (b"", b"\x08\x01"):
        with call(sandbox, "List", body, "application/proto") as response:
            assert response.is_error and b"binary protobuf" in response.read()
    with call(sandbox, "List", b"{}", **{"X-Access-Token": "forged"}) as response:
        assert response.status_code == 401


def test_streams_end_with_a_pause_or_a_kill(new_sandbox):
    sandbox = new_sandbox(envs={"PATH": "/opt/own:/usr/bin"})
    waiter = sandbox.commands.run("read word; echo $word $PATH", background=True, stdin=True, timeout=0)
    sandbox.pause()
    with pytest.raises(TimeoutException, match="paused"):
        waiter.wait()
    with pytest.raises(TimeoutException, match="not found"):
        sandbox.commands.list()

    sandbox.connect()
    waiter = sandbox.commands.connect(waiter.pid)
    sandbox.commands.send_stdin(waiter.pid, "awake\n")
    assert waiter.wait().stdout.startswith("awake /opt/own:/usr/bin")

    sleeper = sandbox.commands.run("sleep 600", background=True, timeout=0)
    sandbox.kill()
    with pytest.raises(TimeoutException, match="killed or reached its end of life"):
        sleeper.wait()
    with pytest.raises(TimeoutException, match="not found"):
        sandbox.commands.run("true")
