import pytest

from deployment_strategies.protocols.software import Release
from shipyard_design.charts import Selection, Wait, check_charts, load_manifest
from shipyard_design.parsing import read_paths
from shipyard_design.problems import DesignError, Level
from shipyard_design.rendering import render
from tests.design.chart_documents import chart, group, site


def only_chart(*documents):
    return load_manifest(site(*documents), "main")[0].charts[0]


def problems(rendered):
    return [(problem.kind, problem.name, problem.message) for problem in check_charts(rendered, ["main", "main"])]


@pytest.mark.parametrize("name", ["airsloop", "seaworthy"])
def test_the_faults_of_the_sample_sites_warn_and_stop_only_an_apply(shared, name):
    rendered = render(read_paths([shared / "sites" / f"{name}.yaml"]))
    found = check_charts(rendered, ["full-site", "cluster-bootstrap"])
    assert [(problem.kind, problem.name, problem.level) for problem in found] == [
        ("UnknownSourceType", "kubernetes-calico", Level.WARNING),
        ("SubchartNotFound", "osh-infra-ceph-config", Level.WARNING),
        ("SubchartNotFound", "openstack-ceph-config", Level.WARNING),
    ]
    with pytest.raises(DesignError, match="ceph-htk"):
        load_manifest(rendered, "full-site")


def test_a_manifest_may_be_empty_but_not_missing():
    assert problems(site(groups=[])) == []
    with pytest.raises(DesignError, match="no armada/Manifest named other"):
        load_manifest(site(groups=[]), "other")


def test_defaults_differ_between_versions():
    common = {"wait": {"labels": {"a": "b"}}, "upgrade": {"pre": {"delete": [{"type": "job"}]}}}
    old, new = only_chart(chart("c", version="v1", timeout=60, **common)), only_chart(chart("c", **common))
    assert (old.release, old.native_wait, old.timeout_s) == (Release("apps", "t-c"), True, 60)
    assert old.waits == (Wait("job", {"a": "b"}, required=False), Wait("pod", {"a": "b"}))
    assert old.pre_upgrade_deletes == (Selection("job", {}), Selection("cronjob", {}))
    assert (new.native_wait, new.timeout_s, new.pre_upgrade_deletes) == (False, 900, (Selection("job", {}),))
    assert [(wait.required, wait.owned_pods) for wait in new.waits] == [(False, False)] * 5


def test_a_map_of_waits_overrides_single_types():
    resources = {"job": False, "pod": False, "deployment": [{"min_ready": 2}, {"labels": {"c": "d"}}]}
    waits = only_chart(chart("c", wait={"labels": {"a": "b"}, "resources": resources})).waits
    assert [(wait.type, wait.required, wait.min_ready, len(wait.labels)) for wait in waits] == [
        ("daemonset", False, "100%", 1),
        ("statefulset", False, "100%", 1),
        ("deployment", True, "2", 1),
        ("deployment", True, "100%", 2),
    ]
    assert only_chart(chart("c", wait={"resources": []})).waits == ()


@pytest.mark.parametrize(
    ("in_group", "in_chart", "expected"),
    [(None, None, True), (False, None, False), (False, True, True), (True, {"enabled": False}, False)],
)
def test_the_chart_overrides_its_group_on_tests(in_group, in_chart, expected):
    assert only_chart(chart("c", version="v1", test=in_chart), group("g", "c", test_charts=in_group)).test is expected


def test_every_dangling_reference_is_reported_with_its_line():
    rendered = site(chart("c", dependencies=["no-subchart"]), group("g", "c", "no-chart"), groups=["g", "no-group"])
    found = check_charts(rendered, ["main"])
    assert {(problem.kind, problem.name) for problem in found} == {
        ("ChartGroupNotFound", "main"),
        ("ChartNotFound", "g"),
        ("SubchartNotFound", "c"),
    }
    assert all(problem.file and problem.line for problem in found)


def test_a_cycle_of_subcharts_is_spelled_out():
    rendered = site(chart("a", dependencies=["b"]), chart("b", dependencies=["c"]), chart("c", dependencies=["b"]))
    assert problems(rendered) == [
        ("SubchartCycle", "c", "data.dependencies[0] makes a chart its own subchart: b -> c -> b")
    ]


@pytest.mark.parametrize(("depth", "copies", "words"), [(2000, 1, "more than 20 deep"), (19, 2, "more than 1000")])
def test_subcharts_are_bounded(depth, copies, words):
    chain = [chart(f"c{level}", dependencies=[f"c{level + 1}"] * copies) for level in range(depth)]
    assert words in problems(site(*chain, chart(f"c{depth}")))[0][2]


def test_a_release_has_one_chart():
    twins = chart("a"), chart("b", release="a")
    assert [kind for kind, *_ in problems(site(*twins, group("g", "a"), group("h", "b")))] == ["DuplicateRelease"]
    assert [kind for kind, *_ in problems(site(chart("a"), group("g", "a", "a")))] == ["DuplicateRelease"]
    assert problems(site(chart("a"), group("g", "a"), group("h", "a"))) == []
    assert problems(site(chart("a"), chart("b", release="a", namespace="other"), group("g", "a", "b"))) == []
    assert problems(site(chart("a"), chart("a", version="v1")))[0][0] == "AmbiguousChartDocument"


@pytest.mark.parametrize(
    ("data", "place"),
    [
        ({"release": "x" * 52}, "data.release"),
        ({"namespace": "--all"}, "data.namespace"),
        ({"namespace": None}, "data.namespace"),
        ({"values": ["a"]}, "data.values"),
        ({"source": {"location": "x"}}, "data.source.type"),
        ({"source": {"type": "git", "location": "--quiet"}}, "data.source.location"),
        ({"source": {"type": "git", "location": "x", "reference": "--all"}}, "data.source.reference"),
        ({"wait": "soon"}, "data.wait"),
        ({"wait": {"timeout": True}}, "data.wait.timeout"),
        ({"wait": {"timeout": 0}}, "data.wait.timeout"),
        ({"wait": {"labels": {"a": "b,c"}}}, "data.wait.labels.a"),
        ({"wait": {"resources": {"service": {}}}}, "data.wait.resources.service"),
        ({"wait": {"resources": [{"type": "pod", "min_ready": "half"}]}}, "data.wait.resources[0].min_ready"),
        ({"upgrade": {"pre": {"delete": [{"type": "secret"}]}}}, "data.upgrade.pre.delete[0].type"),
    ],
)
def test_a_wrong_field_is_named_once(data, place):
    [(kind, name, message)] = problems(site(chart("c", **data)))
    assert (kind, name, message.split()[0]) == ("InvalidChartDocument", "c", place)
