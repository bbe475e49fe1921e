"""Inspect AI's self-checks of a sandbox, through its own E2B provider with its default settings."""

from pathlib import Path

import pytest
from inspect_ai import eval as evaluate
from inspect_ai.util._sandbox.self_check import *  # noqa: F403
from inspect_sandboxes.e2b._e2b import E2BSandboxEnvironment as Provider

# The checks that the provider itself fails.
AS_ROOT = "it reads and writes every file as root"
KNOWN = {
    "test_read_file_not_allowed": AS_ROOT,
    "test_write_text_file_without_permissions": AS_ROOT,
    "test_write_binary_file_without_permissions": AS_ROOT,
    "test_read_file_as_user": "its read_file takes no user",
    "test_write_file_as_user": "its write_file takes no user",
    "test_exec_permission_error": "it does not turn the exit code 126 into an error",
    "test_exec_as_nonexistent_user": "it does not catch the SDK's error for an unknown user",
    "test_exec_large_command": "it sends a command as one argument of bash, which Linux limits to 128 KiB",
    "test_exec_timeout_not_raised_on_fast_signal_death": "it passes on the -1 by which E2B reports a signal",
}


@pytest.fixture(scope="module")
async def shared_env():
    await Provider.task_init("checks", None)
    environments = await Provider.sample_init("checks", None, {})
    yield environments["default"]
    await Provider.sample_cleanup("checks", None, environments, False)


@pytest.fixture
def sandbox_env(shared_env, request):
    if reason := KNOWN.get(request.node.originalname):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    return shared_env


@pytest.mark.long
def test_the_manuals_evaluation(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2] / "examples")
    (log,) = evaluate("inspect_eval.py", model="mockllm/model", log_dir=str(tmp_path), display="none")
    assert log.status == "success", log.error
    assert log.results.scores[0].metrics["accuracy"].value == 1
