from dataclasses import fields

import pytest

from deployment_strategies.configuration import Configuration
from deployment_strategies.groups import ALL_NODES, Criteria
from deployment_strategies.policy import Approval, GroupPolicy, Policy, Share, Sleep, WaitCondition
from shipyard_design.problems import Level
from shipyard_design.site import load_site
from tests.design.building import (
    data_schema,
    deployment,
    doc,
    errors_of,
    group,
    line_at,
    node,
    only_error,
    parsed,
    profile,
    take,
)

NODES = [
    node("a", rack="r1", tags=["master"], owner_data={"role": "x", "url": "http://h"}),
    node("b", rack="r1", tags=["worker"], owner_data={"role": "y"}),
    node("c", rack="r2", tags=["worker"]),
]
NUMBERS = [
    (section.name, key.name) for section in fields(Configuration) for key in fields(section.default) if key.type is int
]


def load(*mappings):
    return load_site(parsed(*mappings))


def configured(section, **keys):
    return deployment(**{section: {"manifest": "full-site", **keys} if section == "armada" else keys})


def test_a_site_without_a_strategy_is_one_critical_group():
    version = doc("deployment-version", {"version": 3}, "pegleg/DeploymentData/v1")
    site = load(*NODES, *deployment(), version, doc("genesis", {"hostname": "g"}, "promenade/Genesis/v1"))
    assert (site.groups, site.members, site.policy) == ((ALL_NODES,), {"default": ("a", "b", "c")}, Policy())
    assert [(each.kind, each.level) for each in site.notices] == [("DeploymentStrategyNotSpecified", Level.INFO)]
    assert (site.genesis_host, site.version) == ("g", {"version": 3})


@pytest.mark.parametrize(("section", "key"), NUMBERS)
def test_every_number_of_the_configuration_is_read_and_checked(section, key):
    assert getattr(getattr(load(*configured(section, **{key: 7})).configuration, section), key) == 7
    for wrong in (-1, True, "7", 1.5, None, *([] if key == "join_wait" else [0])):
        site = configured(section, **{key: wrong})
        assert line_at(only_error(load, *site), *site).startswith(f"{key}:")


def test_join_wait_may_be_zero():
    assert load(*configured("physical_provisioner", join_wait=0)).configuration.physical_provisioner.join_wait == 0


@pytest.mark.parametrize(
    ("site", "words"),
    [
        ([], "needs a shipyard/DeploymentConfiguration/v1 document"),
        (configured("physical_provisioner", deploy_timout=1), "did you mean 'deploy_timeout'?"),
        (configured("physical_provisioner", deployment_strategy="gone"), "no such shipyard/DeploymentStrategy/v1"),
        (configured("armada", update_manifest="ful-site"), "did you mean 'full-site'?"),
        (deployment(armada={}), "armada.manifest is required"),
        (deployment(armada={"manifets": "full-site"}), "did you mean 'manifest'?"),
        (deployment([group("g"), group("g")]), "is a duplicate"),
        (
            deployment([group("first"), group("g", depends_on=["frist"])]),
            "unknown group 'frist'; did you mean 'first'?",
        ),
        (deployment([group("g", depends_on=["h"]), group("h", depends_on=["g"])]), "cycle: g -> h -> g"),
        (deployment([group("g", depends_on=["g"])]), "cycle: g -> g"),
        (deployment([group("g", selectors=[{"node_tag": ["x"]}])]), "did you mean 'node_tags'?"),
        (deployment([group("g", selectors=[{"node_names": "a"}])]), "must be a list, not text"),
        (deployment([group("g", selectors=[{"node_names": None}])]), "must be a list, not null"),
        (deployment([group("g", selectors=[{"node_labels": ["role"]}])]), 'must be "key: value"'),
        (deployment([group("g", selectors=[{"node_labels": [{}]}])]), 'must be "key: value"'),
        (deployment([group("g", selectors=[{"node_labels": [{"on": True}]}])]), "put it in quotes"),
        (deployment([group("g", success_criteria={"percent_successful_nodes": 101})]), "from 0 to 100"),
        (deployment([group("g", critical="yes")]), "true or false"),
        (deployment(["g"]), "must be a map"),
        ([*deployment(), node("n", profile="gone")], "no such drydock/HostProfile/v1"),
        ([*deployment(), profile("p", profile="q"), profile("q", profile="p"), node("n", profile="p")], "p -> q -> p"),
        ([*deployment(), node("n", owner_data={"ssd": True})], "owner_data.ssd must be text"),
        ([*deployment(), node("n", racks="r")], "did you mean 'rack'?"),
        ([*deployment(), doc("leaf", {}, parent={"role": "typo"})], "no parent found"),
        (deployment([group("workers")], {"groups": {"worker": {}}}), "did you mean 'workers'?"),
        (deployment(policy={"max_parallel_nodes": 0}), "at least 1"),
        (deployment(policy={"groups": {"default": {"max_unavailable": "0%"}}}), "from 1% to 100%"),
        (deployment(policy={"after_software": [{"slep": {}}]}), "not a known gate; did you mean 'sleep'?"),
        (deployment(policy={"after_software": ["sleep"]}), "a map with one key"),
        (deployment(policy={"after_software": [{"sleep": {"create_duration": 1801}}]}), "from 0 to 1800"),
        (deployment(policy={"after_software": [{"approval": {"name": "../x"}}]}), "letters, digits"),
        (
            deployment(policy={"after_software": [{"approval": {"name": "x"}}, {"wait_condition": {"name": "x"}}]}),
            "duplicate",
        ),
        (deployment(policy={"after_software": [{"stack": "gone"}]}), "no such shipyard/Stack/v1"),
        ([*deployment(policy={}), doc("second", {}, "shipyard/RolloutPolicy/v1")], "at most one"),
    ],
)
def test_one_mistake_is_one_error(site, words):
    assert words in only_error(load, *NODES, *site).message


def test_a_data_schema_does_not_repeat_our_own_error():
    schema = data_schema(
        {"properties": {"armada": {}}, "additionalProperties": False}, "shipyard/DeploymentConfiguration/v1"
    )
    assert only_error(load, schema, *deployment(kubernets={})).kind == "InvalidDeploymentConfiguration"


def test_checks_go_on_past_documents_that_do_not_render():
    lost = doc("p", {}, "drydock/HostProfile/v1", substitutions=[take("gone", ".", ".a")])
    groups = [group("g", depends_on=["nothing"], success_criteria={"minimum_successful_nodes": 1})]
    site = [lost, node("n", profile="p"), *deployment(groups, kubernetes={"node_status_timeout": 0})]
    assert [line_at(each, *site) for each in errors_of(load, *site)] == [
        "name: gone",
        "- nothing",
        "node_status_timeout: 0",
    ]


@pytest.mark.parametrize(
    ("selectors", "members"),
    [
        ([{"node_labels": ["role:x", {"role": "y"}]}], "ab"),
        ([{"node_labels": [" url : http://h"]}], "a"),
        ([{"node_tags": ["worker"], "rack_names": ["r1"]}, {"node_names": ["a"]}], "ab"),
        ([{"node_names": ["a"]}, {}], "abc"),
    ],
)
def test_selectors(selectors, members):
    assert load(*NODES, *deployment([group("g", selectors=selectors)])).members == {"g": tuple(members)}


def test_a_strategy_that_does_not_fit_the_inventory_is_warned_of():
    selectors = [{"node_names": ["a", "z"]}, {"node_tags": ["none"]}]
    groups = [group("g", critical=False, selectors=selectors, success_criteria={"minimum_successful_nodes": 2})]
    site = load(*NODES, *deployment(groups))
    assert [each.kind for each in site.notices] == [
        "NodesInNoGroup",
        "UnknownNodeName",
        "SelectorMatchesNothing",
        "UnreachableMinimum",
    ]
    assert site.notices[0].message.endswith(": b, c")


def test_warnings_are_bounded():
    site = load(*deployment([group(f"g{n}", selectors=[{"node_tags": ["none"]}]) for n in range(100)]))
    assert len(site.notices) == 26
    assert "75 more selectors" in site.notices[0].message


def test_an_unreachable_minimum_is_refused_unless_tolerated():
    site = parsed(*NODES, *deployment([group("g", success_criteria={"minimum_successful_nodes": 4})]))
    assert only_error(load_site, site).kind == "UnreachableMinimum"
    tolerated = load_site(site, tolerate={"UnreachableMinimum"})
    assert tolerated.groups[0].criteria == Criteria(minimum_successful_nodes=4)
    assert [each.level for each in tolerated.notices] == [Level.WARNING]


def test_the_policy_is_read_in_full():
    before = [
        {"sleep": {"create_duration": 60, "triggers": {"image": "v2"}}},
        {"wait_condition": {"name": "ready", "count": 3}},
        {"approval": {"name": "go"}},
    ]
    limits = {"max_parallel_groups": 4, "max_parallel_nodes": 100, "prepare_ahead": True, "kubernetes": False}
    groups = {"g": {"canary": 2, "max_unavailable": "10%", "before": before}, "h": {"max_unavailable": 3}}
    site = load(*deployment([group("g"), group("h")], {**limits, "groups": groups}))
    gates = (Sleep(create_duration=60, triggers={"image": "v2"}), WaitCondition("ready", count=3), Approval("go"))
    expected = {"g": GroupPolicy(None, 2, Share(10, percent=True), gates), "h": GroupPolicy(max_unavailable=Share(3))}
    assert site.policy == Policy(**limits, groups=expected)


def test_a_site_without_software_needs_no_manifest():
    site = load(*deployment(policy={"software": False}, armada={})[1:])
    assert (site.policy.software, site.configuration.armada.manifest) == (False, "")


def test_nodes_inherit_from_profiles():
    oob = {"type": "ipmi", "network": "oob", "account": "root", "credential": "pw"}
    addressing = [{"network": "oob", "address": "192.0.2.1"}, {"network": "pxe", "address": "dhcp"}]
    nodes = load(
        *deployment(),
        profile(
            "root",
            rack="r",
            tags=["x", "y", "z", "!q"],
            owner_data={"k": "1", "j": "1"},
            boot_mac="m",
            data={"oob": oob},
        ),
        profile("mid", profile="root", tags=["!y"], owner_data={"j": "!"}),
        node(
            "a",
            profile="mid",
            tags=["w", "w", "x", "!x"],
            owner_data={"!k": ""},
            data={"addressing": addressing, "oob": {"!account": ""}},
        ),
        node("b", profile="root", rack="!", boot_mac="own", data={"oob": {"type": "!"}}),
    ).nodes
    a, b = nodes["a"], nodes["b"]
    assert (a.rack, a.tags, a.labels, a.profiles) == ("r", ("w", "w", "x", "z", "!q"), {"j": "!"}, ("mid", "root"))
    assert (a.addresses, a.boot_mac) == ({"oob": "192.0.2.1"}, None)
    assert (a.bmc.type, a.bmc.address, a.bmc.settings) == ("ipmi", "192.0.2.1", {"network": "oob", "credential": "pw"})
    assert (b.rack, b.bmc, b.boot_mac) == (None, None, "own")


def test_two_nodes_with_one_bmc_are_warned_of():
    data = {"oob": {"type": "ipmi", "network": "oob"}, "addressing": [{"network": "oob", "address": "192.0.2.1"}]}
    site = load(node("a", data=data), node("b", data=data), *deployment([group("g")]))
    assert [(each.name, each.message) for each in site.notices] == [("a", "has the same BMC address as b")]


def test_a_stack_gate_holds_its_document():
    template = {"heat_template_version": "2018-08-31"}
    stack = doc("smoke", {"template": template}, "shipyard/Stack/v1")
    (gate,) = load(stack, *deployment(policy={"after_software": [{"stack": "smoke"}]})).policy.after_software
    assert (gate.name, gate.template) == ("smoke", template)


def test_charts_images_and_stacks_are_checked_too():
    manifest, configuration = deployment()
    manifest["data"]["chart_groups"] = ["gone"]
    broken = [doc("image", {}, "shipyard/NodeImage/v1"), doc("stack", {}, "shipyard/Stack/v1")]
    assert {each.name for each in errors_of(load, manifest, configuration, *broken)} == {"full-site", "image", "stack"}


@pytest.mark.parametrize(
    "document",
    [
        doc("creds", {"password": "<redacted>"}, storagePolicy="encrypted", abstract=True),
        profile("p", data={"oob": {"credential": "<redacted>"}}),
    ],
)
def test_no_secret_of_any_kind_may_be_the_placeholder(document):
    assert only_error(load, document, *deployment()).kind == "RedactedSecret"
