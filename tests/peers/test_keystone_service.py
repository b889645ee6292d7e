"""The HTTP layer against a real Keystone, which also plays the service that is called."""

import pytest

from deployment_strategies.errors import Refused
from shipyard_backends.http import Service
from shipyard_backends.settings import ServiceSettings
from tests.peers.keystone import keystone as real_keystone


@pytest.fixture(scope="module")
def keystone(tmp_path_factory):
    with real_keystone(tmp_path_factory.mktemp("keystone")) as peer:
        yield peer


def service(service_type, settings):
    return Service("Peer", ServiceSettings(timeout_s=60), service_type, settings)


def test_the_catalog_is_asked_by_type_interface_and_region(keystone):
    waiting = service("armada", keystone.settings())
    with pytest.raises(Refused, match="no internal endpoint of type armada"):
        waiting.request("GET", "/")
    keystone.add_endpoint("armada", f"{keystone.url}/inside")
    keystone.add_endpoint("armada", f"{keystone.url}/outside", interface="public")
    assert waiting.url == f"{keystone.url}/inside"
    assert service("armada", keystone.settings(interface="public")).url == f"{keystone.url}/outside"
    with pytest.raises(Refused, match="in region Elsewhere"):
        service("armada", keystone.settings(region_name="Elsewhere")).request("GET", "/")


def test_a_revoked_token_is_renewed(keystone):
    keystone.add_user("shipyard", "throw-away-too", roles=["member", "deployer"])
    identity = service("identity", keystone.settings(username="shipyard", password="throw-away-too"))

    def token_used():
        return identity.request("GET", "/auth/projects").request.headers["X-Auth-Token"]

    first = token_used()
    assert token_used() == first
    keystone.revoke(first)
    assert token_used() != first


def test_a_wrong_password_is_refused(keystone):
    with pytest.raises(Refused, match="requires authentication") as raised:
        service("identity", keystone.settings(password="hush")).request("GET", "/auth/projects")
    assert "hush" not in str(raised.value)
