"""Terminals."""

import pytest
from e2b import CommandExitException, PtySize, SandboxException


def finish(sandbox, terminal, line):
    """Types a last line, and returns what the terminal shows from then on."""
    shown = []
    sandbox.pty.send_stdin(terminal.pid, line + b"; exit\n")
    terminal.wait(on_pty=shown.append)
    return b"".join(shown).decode()


def test_size_variables_and_directory(sandbox):
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80), envs={"OWN": "é"}, cwd="/tmp", user="root", timeout=0)
    sandbox.pty.resize(terminal.pid, PtySize(rows=31, cols=117))
    shown = finish(sandbox, terminal, b"echo $(stty size) $OWN $PWD $USER")
    assert "31 117 é /tmp root" in shown


def test_a_terminal_outlives_its_stream(sandbox):
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80), timeout=0)
    sandbox.pty.send_stdin(terminal.pid, b"kept=$((6 * 7))\n")
    terminal.disconnect()
    shown = finish(sandbox, sandbox.pty.connect(terminal.pid, timeout=0), b"echo $kept $PATH")
    assert "42 /usr/local/sbin:" in shown


def test_kill(sandbox):
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80), timeout=0)
    with pytest.raises(SandboxException, match="has a terminal"):
        sandbox.commands.send_stdin(terminal.pid, "x")
    assert sandbox.pty.kill(terminal.pid)
    with pytest.raises(CommandExitException) as raised:
        terminal.wait()
    assert raised.value.exit_code == -1
    assert not sandbox.pty.kill(terminal.pid)
