"""Every key of the deployment configuration changes what an action does."""

from dataclasses import dataclass, field, fields

import pytest

from deployment_strategies.configuration import Configuration
from deployment_strategies.errors import Unavailable
from shipyard_backends.simulator.software import SimulatedSoftware
from shipyard_runtime.steps import site
from tests.design.building import document
from tests.runtime.engine_room import example, failure

ONE_GROUP = document(
    "shipyard/DeploymentStrategy/v1",
    "other",
    {"groups": [{"name": "all", "critical": True, "depends_on": [], "selectors": []}]},
)
EMPTY_MANIFEST = document("armada/Manifest/v1", "other", {"release_prefix": "demo", "chart_groups": []})
WORKER, MEMBER = {"target_nodes": "cmp11"}, {"target_nodes": "ctl01"}


@dataclass
class Case:
    value: object
    action: str = "deploy_site"
    scenario: dict = field(default_factory=dict)
    parameters: dict = field(default_factory=dict)
    node: str = ""  # that a timeout's message must name
    outage: tuple = ()  # a call that is never answered


def on(node, **script):
    return {"nodes": {node: script}}


TABLE = {
    "deployment_strategy": Case("other"),
    "verify_interval": Case(50, scenario={"site": {"verify": 5}}),
    "verify_timeout": Case(7, scenario={"site": {"hang": "verify"}}),
    "prepare_site_interval": Case(50, scenario={"site": {"prepare": 5}}),
    "prepare_site_timeout": Case(7, scenario={"site": {"hang": "prepare"}}),
    "prepare_node_interval": Case(700),
    "prepare_node_timeout": Case(599, node="ntp01"),
    "deploy_interval": Case(700),
    "deploy_timeout": Case(1199, node="ntp01"),
    "destroy_interval": Case(700, "redeploy_server", parameters=WORKER),
    "destroy_timeout": Case(299, "redeploy_server", parameters=WORKER, node="cmp11"),
    "relabel_nodes_interval": Case(50, "relabel_nodes", on("cmp11", relabel=5), WORKER),
    "relabel_nodes_timeout": Case(7, "relabel_nodes", on("cmp11", hang="relabel"), WORKER, "cmp11"),
    "join_wait": Case(700),
    "node_status_interval": Case(700),
    "node_status_timeout": Case(7, node="ntp01"),
    "drain_timeout": Case(7, "redeploy_server", parameters=WORKER, node="cmp11"),
    "drain_grace_period": Case(7, "redeploy_server", parameters=WORKER),
    "clear_labels_timeout": Case(7, "redeploy_server", on("cmp11", hang="labels"), WORKER, "cmp11"),
    "remove_etcd_timeout": Case(17, "redeploy_server", on("ctl01", hang="etcd"), MEMBER, "ctl01"),
    "etcd_ready_timeout": Case(7, "redeploy_server", on("ctl01", hang="rejoin"), MEMBER, "ctl01"),
    "manifest": Case("other"),
    "update_manifest": Case("other", "update_software"),
    "get_releases_timeout": Case(77, "update_software", outage=(SimulatedSoftware, "releases")),
    "get_status_timeout": Case(77, "update_software", outage=(SimulatedSoftware, "check")),
    "post_apply_timeout": Case(77, "update_software", {"site": {"apply": 1000}}),
    "validate_design_timeout": Case(77, "update_software", outage=(site, "ask_backends")),
}
SECTIONS = {key.name: name for name, section in vars(Configuration()).items() for key in fields(section)}


def test_no_key_is_missing_from_the_table():
    assert TABLE.keys() == SECTIONS.keys()


def no_answer(*_):
    raise Unavailable("no answer")


@pytest.mark.parametrize("key", TABLE)
def test_changing_the_value_changes_the_action(key, new_room, monkeypatch):
    case = TABLE[key]
    if case.outage:
        monkeypatch.setattr(*case.outage, no_answer)

    def observe(values):
        room = new_room()
        room.script(**case.scenario, deployed=case.action != "deploy_site")
        room.commit(example(extra=[ONE_GROUP, EMPTY_MANIFEST], **{SECTIONS[key]: values}))
        action = room.run(case.action, **case.parameters)
        return room.clock.now(), [note for note in room.notes(action) if note.startswith("Software")], failure(action)

    usual, changed = observe({}), observe({key: case.value})
    if key.endswith("timeout"):
        assert f"{key} ({case.value} s)" in changed[2]
        assert case.node in changed[2]
        assert changed[0] < usual[0]
    elif key.endswith(("interval", "wait")):
        assert changed[0] > usual[0]
    else:
        assert changed[:2] != usual[:2]
