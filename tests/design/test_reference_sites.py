"""Airship Treasuremap's sites and small cases, against what Deckhand and Drydock made of them."""

import hashlib
import json

import pytest
import yaml

from shipyard_design import documents, parsing, rendering
from shipyard_design.problems import DesignError
from shipyard_design.site import load_paths
from tests.design.building import text_of

# Deckhand shares nested values between documents, so that a write into one changes these too. We copy.
SHARED_SUBTREES = {
    "pegleg/AccountCatalogue/v1 ucp_service_accounts",
    "pegleg/EndpointCatalogue/v1 ucp_endpoints",
    "armada/Chart/v1 ucp-maas",
    "armada/Chart/v1 ucp-maas-scaled",
}
# Where Deckhand's result is a defect: the document, a key of its data, and the right value.
CORRECTIONS = {
    "delete-hits-first-equal-value": [("leaf", "aa", {"on": True}), ("leaf", "bb", {"x": "y"})],
    "write-below-a-substituted-map-leaks-into-source": [("facts", "db", {"auth": {"user": "u"}})],
    "backslash-in-value-is-read-as-an-escape": [("leaf", "dsn", "u:fake\\tvalue@h")],
}
OUR_KINDS = {"MissingDocumentKey": "InvalidLayeringAction", "InvalidDocumentFormat": "SchemaViolation"}


@pytest.fixture(scope="module", params=["seaworthy", "airsloop"])
def sample(request, shared):
    def expected(what):
        return json.loads((shared / "sites" / "expected" / f"{request.param}.{what}.json").read_text())

    return load_paths([shared / "sites" / f"{request.param}.yaml"]), expected


def data_by_key(rendered):
    return {" ".join(each.identity): each.data for each in rendered.documents if not each.is_control}


def test_documents_render_as_in_deckhand(sample):
    site, expected = sample
    digests = {
        key: hashlib.sha256(json.dumps(data, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]
        for key, data in data_by_key(site.rendered).items()
    }
    theirs = expected("digests")
    assert digests.keys() == theirs.keys()
    assert {key for key in digests if digests[key] != theirs[key]} == SHARED_SUBTREES & theirs.keys()


def test_the_inventory_is_drydocks(sample):
    site, expected = sample
    ours = [
        {
            "name": name,
            "rack": node.rack,
            "tags": list(node.tags),
            "labels": node.labels,
            "oob": {"type": node.bmc.type, "address": node.bmc.address},
            "boot_mac": node.boot_mac,
        }
        for name, node in sorted(site.nodes.items())
    ]
    assert ours == expected("inventory")["nodes"]


def test_no_secret_is_left_in_the_redacted_site(sample):
    rendered = sample[0].rendered
    secrets = [json.dumps(each.data)[1:-1] for each in rendered.documents if each.is_secret]
    text = documents.dump_documents(rendered.redacted()).decode()
    assert len(secrets) > 100
    assert [secret for secret in secrets if secret in text] == []


def test_corner_cases_render_as_in_deckhand(shared):
    cases = yaml.safe_load((shared / "sites" / "expected" / "render-cases.yaml").read_text())
    assert CORRECTIONS.keys() <= {case["name"] for case in cases}
    for case in cases:
        site = parsing.parse_stream(text_of(*case["documents"]).encode(), case["name"])
        if "error" in case:
            kind = case["error"].partition(":")[0]
            with pytest.raises(DesignError) as caught:
                rendering.render(site)
            assert [each.kind for each in caught.value.problems] == [OUR_KINDS.get(kind, kind)], case["name"]
            continue
        by_name = {key.split()[1]: data for key, data in case["expect"].items()}
        for name, key, value in CORRECTIONS.get(case["name"], ()):
            by_name[name][key] = value
        assert data_by_key(rendering.render(site)) == case["expect"], case["name"]
