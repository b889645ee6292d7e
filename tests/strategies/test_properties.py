"""What holds for every rollout, on random graphs, overlaps, limits and faults."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from deployment_strategies.groups import Criteria, Group, Selector
from deployment_strategies.policy import GroupPolicy, Policy, Share
from tests.strategies.sites import Trial, scope_of

NAMES = [f"n{number}" for number in range(9)]


def limits(most):
    return st.none() | st.integers(1, most)


@st.composite
def sites(draw, faults=("prepare", "deploy", "join")):
    groups, policies = [], {}
    for number in range(draw(st.integers(1, 5))):
        earlier = [group.name for group in groups]
        criteria = Criteria(draw(limits(100)), draw(limits(3)), draw(st.none() | st.integers(0, 2)))
        names = draw(st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
        depends_on = draw(st.lists(st.sampled_from(earlier), unique=True)) if earlier else []
        groups.append(Group(f"g{number}", draw(st.booleans()), tuple(depends_on), (Selector(tuple(names)),), criteria))
        policies[f"g{number}"] = GroupPolicy(draw(limits(3)), draw(st.integers(0, 2)), Share(draw(st.integers(1, 3))))
    policy = Policy(draw(limits(3)), draw(limits(5)), draw(st.booleans()), policies)
    script = st.fixed_dictionaries(
        {}, optional={phase: st.integers(0, 1500) for phase in ("prepare", "deploy", "join")}
    ) | st.dictionaries(st.sampled_from(["fail", "hang"]), st.sampled_from(faults), max_size=1)
    scenario = {
        "provisioner": {"max_tasks": draw(limits(2)), "max_nodes": draw(limits(6))},
        "nodes": draw(st.dictionaries(st.sampled_from(NAMES), script)),
    }
    return scope_of(*draw(st.permutations(groups)), policy=policy), scenario


def most_at_once(spans):
    edges = sorted((moment, step) for begin, end in spans if end > begin for moment, step in ((begin, 1), (end, -1)))
    level = peak = 0
    for _, step in edges:
        level += step
        peak = max(peak, level)
    return peak


def work_spans(trial, names):
    requests = (request for request in trial.requests() if "job" in request and request["node"] in names)
    return [(r["start"], r["start"] + r["timeout"] if r["end"] is None else r["end"]) for r in requests]


def check_common_rules(trial, scenario):
    scope, groups = trial.scope, trial.report["groups"]
    assert set(trial.stages("groups").values()) <= {"DEPLOYED", "FAILED"}
    assert set(trial.stages().values()) <= {"NOT_STARTED", "PREPARED", "DEPLOYED", "FAILED"}
    for op in "prepare", "deploy", "destroy":
        assert set(trial.counts(op).values()) <= {1}
    for group in groups.values():
        if group["start_s"] is not None:
            assert all(groups[name]["stage"] == "DEPLOYED" for name in group["depends_on"])
            assert all(groups[name]["end_s"] <= group["start_s"] for name in group["depends_on"])
    early = {"prepare"} if scope.policy.prepare_ahead else set()
    for request in (request for request in trial.requests() if request["op"] not in early):
        starts = [group["start_s"] for group in groups.values() if request["node"] in group["nodes"]]
        assert any(start is not None and start <= request["start"] for start in starts)
    ran = [(group["start_s"], group["end_s"]) for group in groups.values() if group["start_s"] is not None]
    assert most_at_once(ran) <= (scope.policy.max_parallel_groups or len(groups))
    for limit in scope.policy.max_parallel_nodes, scenario["provisioner"]["max_nodes"]:
        assert most_at_once(work_spans(trial, NAMES)) <= (limit or len(NAMES))
    for name, group in groups.items():
        limit = scope.policy.groups[name].max_parallel_nodes
        assert most_at_once(work_spans(trial, group["nodes"])) <= (limit or len(NAMES))
    assert all(node["phase"] and node["reason"] for node in trial.report["nodes"].values() if node["stage"] == "FAILED")


@settings(max_examples=200)
@given(sites())
def test_every_deployment_ends_within_the_rules(site):
    scope, scenario = site
    trial = Trial(scope, **scenario).run()
    check_common_rules(trial, scenario)
    for group in scope.groups:
        stages = [trial.stages()[name] for name in scope.members[group.name]]
        if trial.stages("groups")[group.name] == "DEPLOYED":
            assert not group.criteria.unmet(len(stages), stages.count("DEPLOYED"))
    # The engine keeps to the provisioner's limits itself, so nothing that it sends has to queue.
    for request in trial.requests("prepare"):
        assert request["start"] == trial.report["nodes"][request["node"]]["entered_s"]["PREPARING"]


@settings(max_examples=200)
@given(sites(faults=("prepare", "deploy", "join", "destroy")), st.sets(st.sampled_from(NAMES), max_size=2))
def test_every_rolling_reinstall_ends_within_max_unavailable(site, undrainable):
    scope, scenario = site
    scenario["nodes"] |= {name: {"hang": "drain"} for name in undrainable}
    scope = replace(scope, policy=replace(scope.policy, prepare_ahead=False)).reinstalling_groups(None, ())
    trial = Trial(scope, **scenario, deployed=True).run()
    check_common_rules(trial, scenario)
    assert not undrainable & trial.counts("destroy").keys()
    for name, group in trial.report["groups"].items():
        times = [trial.report["nodes"][node]["entered_s"] for node in group["nodes"]]
        down = [(t["DRAINING"], t.get("DEPLOYED", t.get("NOT_STARTED", 1e9))) for t in times if "DRAINING" in t]
        assert most_at_once(down) <= scope.policy.groups[name].max_unavailable.amount
    for name in trial.stages().keys() - trial.counts("destroy").keys():
        assert not trial.world.cluster.node(name).cordoned
