"""Fixtures for the tests that drive the engine through E2B's Python SDKs. `make test-e2b` runs them."""

import os
import re
import subprocess

import pytest
from e2b import Sandbox

ENDPOINTS = ("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL", "E2B_DOMAIN")
LOCAL = re.compile(r"(https?://)?(127\.0\.0\.1|([a-z0-9-]+\.)*localhost)(:\d+)?/?")
# Seconds. Long enough that no sandbox expires under a test on a busy host.
LIFETIME = 1800


def pytest_configure():
    """An SDK falls back on E2B's own servers, so nothing runs where that could happen."""
    sealed = os.getenv("SPACE_E2E_SEALED") == os.readlink("/proc/self/ns/net") or os.getenv("KINDRIG_NODE_IMAGE")
    if not sealed or any(run("ip", family, "route", "show", "default") for family in ("-4", "-6")):
        raise pytest.UsageError("these tests need a network with no route out: run `make test-e2b`")
    for name in ENDPOINTS:
        if not LOCAL.fullmatch(os.getenv(name, "")):
            raise pytest.UsageError(f"{name} does not name this machine: run `make test-e2b`")


def pytest_collection_modifyitems(config, items):
    if os.getenv("SPACE_E2E_SHORT"):
        for item in items:
            if item.get_closest_marker("long"):
                item.add_marker(pytest.mark.skip(reason="left out by SHORT=1"))


def run(*command, input=None):
    result = subprocess.run(command, input=input or "", capture_output=True, text=True)
    assert result.returncode == 0, f"{command} ended with {result.returncode}: {result.stderr}"
    return result.stdout.strip()


@pytest.fixture(scope="session")
def space():
    """space("ls", "--json") runs the CLI, which has to succeed, and returns its stdout, trimmed."""
    return lambda *args, input=None: run("space", *args, input=input)


@pytest.fixture(scope="module")
def sandbox():
    """A sandbox that the tests of one file share."""
    shared = Sandbox.create(timeout=LIFETIME)
    yield shared
    shared.kill()


@pytest.fixture
def new_sandbox(request):
    """Sandbox.create, for sandboxes that are killed when the test ends."""

    def create(*args, **options):
        created = Sandbox.create(*args, **{"timeout": LIFETIME, **options})
        request.addfinalizer(created.kill)
        return created

    return create
