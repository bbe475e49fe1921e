"""Checks the management API against its own OpenAPI document, with schemathesis."""

import json
import os
import re

import pytest
import schemathesis
from conftest import run
from hypothesis import HealthCheck, settings
from schemathesis import GenerationMode
from schemathesis.specs.openapi.checks import positive_data_acceptance

# The operations that never end, that would disturb the engine, or that take a body other than JSON.
LEFT_OUT = """streamEvents getConsole getNetworkLog shutDownEngine setHostNetwork createBackup restoreBackup publishTemplate exportTemplate
uploadBuildArchive uploadBuildContent uploadBuildContext uploadBuildListing""".split()
# Requests to these find a real sandbox, so that their bodies are read.
ON_A_SANDBOX = "createCommand setNetwork changeNetwork createPortSession forkSandbox rollbackSandbox".split()
# The rules that JSON Schema cannot state.
BEYOND_A_SCHEMA = re.compile(
    "|".join(
        [
            "is not one of this list's",  # a cursor is opaque
            "the network rule .* is invalid|cannot be a secret's host|a deny rule cannot be",  # addresses, IDNA names and their options
            "Dockerfile|dockerfile|is not an image|cannot name a context",
            "a snapshot fixes the|cannot be mounted at|the mounts at",
            "is not a duration|expires at once",  # too long for 64 bits, or zero
            "so it needs a host|a format applies only|a rule needs a header|goes in no header|value is empty|both added and removed",
            "there is nothing to change|can only grow|more than the host has|more than any host can give",
            "cannot name a token|label .* is invalid",  # printable characters, and NUL in a value
        ]
    ),
    re.DOTALL,
)
GO_WORDING = re.compile(r"Go (struct|value)|cannot unmarshal|strconv\.|invalid character '|illegal base64|json: |netip\.")

ADMIN = {"Authorization": "Bearer " + os.environ["SPACE_API_TOKEN"]}
schema = schemathesis.openapi.from_url(os.environ["SPACE_API_URL"] + "/openapi.json", headers=ADMIN)
schema.config.generation.update(modes=list(GenerationMode), with_security_parameters=False)


@pytest.fixture(scope="module")
def member():
    """A user who has one sandbox, and whose quota allows no other."""
    token = run("space", "token", "create", "--org", "generated")
    run("space", "org", "set", "generated", "--max-sandboxes", "1")
    yield token, json.loads(run("env", f"SPACE_API_TOKEN={token}", "space", "create", "--json"))["id"]
    run("space", "org", "rm", "generated", "--force")


@pytest.mark.long
@schema.exclude(operation_id=LEFT_OUT).exclude(path_regex="^/v1/sessions/").parametrize()
@settings(max_examples=50, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
def test_the_server_and_its_document_agree(case, member):
    token, sandbox = member
    valid = case.meta.generation.mode == GenerationMode.POSITIVE
    if case.operation.definition.raw["operationId"] in ON_A_SANDBOX and re.fullmatch("sbx_[-0-9a-fA-F]{36}", str(case.path_parameters["sandbox_id"])):
        case.path_parameters["sandbox_id"] = sandbox
    headers = {"Authorization": f"Bearer {token}"}
    response = case.call(headers=headers, timeout=120)
    assert not GO_WORDING.search(response.text) or response.status_code < 400, response.text
    case.validate_response(response, excluded_checks=[positive_data_acceptance], headers=headers)
    if valid and response.status_code in (400, 422):
        assert BEYOND_A_SCHEMA.search(response.json()["message"]), f"the document allows what the server refuses: {response.text}"
