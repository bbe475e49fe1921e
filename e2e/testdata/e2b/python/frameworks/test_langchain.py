"""LangChain's standard tests of a sandbox, through its E2B package."""

import pytest
from langchain_e2b import E2BSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests

from e2b import Sandbox


@pytest.mark.long
class TestE2B(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self):
        created = Sandbox.create(timeout=1800)
        yield E2BSandbox(sandbox=created)
        created.kill()
