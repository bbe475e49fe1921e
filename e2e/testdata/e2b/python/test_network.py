"""E2B's network settings as a native policy. No test here connects to anything."""

import json
import uuid

import pytest
from e2b import ALL_TRAFFIC, Sandbox, SandboxException


@pytest.fixture
def native():
    return lambda box: f"sbx_{uuid.UUID(box.sandbox_id)}"


@pytest.fixture
def egress(space, native):
    return lambda box: json.loads(space("net", "show", native(box), "--json"))["egress"]


def test_allowed_addresses_are_cut_out_of_denied_ranges(new_sandbox, egress, space, native):
    box = new_sandbox(network={"allow_out": ["192.0.2.1"], "deny_out": ["192.0.2.0/30"]})
    policy = egress(box)
    assert policy["default_action"] == "allow"
    assert policy["deny"] == [{"cidr": "192.0.2.0/32"}, {"cidr": "192.0.2.2/31"}]
    reported = box.get_info().network
    assert (reported["allow_out"], reported["deny_out"]) == (["192.0.2.1"], ["192.0.2.0/30"])

    space("net", "set", native(box), "--net", "none")
    assert box.get_info().network["deny_out"] == [ALL_TRAFFIC]


def test_no_internet_leaves_the_allowed_names(new_sandbox, egress):
    box = new_sandbox(allow_internet_access=False, network={"allow_out": ["api.example", "*.cdn.example"]})
    assert egress(box) == {"default_action": "deny", "allow": [{"domain": "api.example"}, {"wildcard_domain": "*.cdn.example"}]}
    assert box.get_info().allow_internet_access is False


def test_an_update_replaces_everything(new_sandbox, egress):
    if not hasattr(Sandbox, "update_network"):
        pytest.skip("this SDK cannot update the network")
    box = new_sandbox(network={"deny_out": ["192.0.2.1"], "allow_public_traffic": False})
    box.update_network({"allow_out": ["api.example"], "deny_out": [ALL_TRAFFIC]})
    assert egress(box) == {"default_action": "deny", "allow": [{"domain": "api.example"}]}
    with pytest.raises(SandboxException, match="steers or frames"):
        box.update_network({"rules": {"api.example": [{"transform": {"headers": {"Host": "value"}}}]}})
    reported = box.get_info().network
    assert reported["allow_out"] == ["api.example"] and reported["allow_public_traffic"] is False
    box.update_network({})
    assert egress(box) == {"default_action": "allow"}


@pytest.mark.parametrize(
    "network, named",
    [
        ({"allow_out": ["api.example"], "deny_out": ["192.0.2.0/24"]}, "ALL_TRAFFIC"),
        ({"deny_out": ["api.example"]}, "denyOut"),
        ({"allow_out": ["192.0.2.0/99"]}, "allowOut"),
        ({"mask_request_host": "a\r\nX-Other: b"}, "maskRequestHost"),
    ],
)
def test_what_cannot_hold_is_refused(new_sandbox, network, named):
    with pytest.raises(SandboxException, match=named):
        new_sandbox(network=network)
