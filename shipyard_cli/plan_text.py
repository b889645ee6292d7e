"""A prediction as text for the terminal."""

from collections.abc import Iterator

from deployment_strategies.progress import Stage
from deployment_strategies.report import Report
from deployment_strategies.wording import counted, duration, listing
from shipyard_backends.simulator.scenario import Scenario

BAR_WIDTH = 44
MOST_FAILURES = 50


def describe_plan(report: Report, scenario: Scenario) -> str:
    parts = [
        report["notices"],
        _groups(report),
        _timeline(report),
        _gates(report),
        _trouble(report),
        _verdict(report, scenario),
    ]
    text = "\n\n".join(filter(None, map("\n".join, parts)))
    # Names come from documents, and may hold what would steer a terminal.
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def _groups(report: Report) -> Iterator[str]:
    yield f"Plan for {report['action']} (simulated)"
    for name, group in report["groups"].items():
        absorb = group["can_absorb"]
        facts = [
            counted(len(group["nodes"]), "node"),
            *["critical"] * group["critical"],
            *[f"after {listing(group['depends_on'])}"] * bool(group["depends_on"]),
            f"can absorb {counted(absorb, 'failure')}" if absorb >= 0 else "cannot meet its criteria",
            *[f"canaries {listing(group['canaries'])}"] * bool(group["canaries"]),
        ]
        yield f"  {name}: {'; '.join(facts)}"
        if group["nodes"]:
            yield f"      {listing(group['nodes'], 100)}"


def _timeline(report: Report) -> Iterator[str]:
    groups, total = report["groups"], max(report["makespan_s"], 1)
    width = max(map(len, groups), default=0)
    yield "Timeline (* and # mark the critical path)"
    for name, group in sorted(groups.items(), key=lambda item: (item[1]["start_s"] is None, item[1]["start_s"])):
        bar, span, critical = "", "never starts", name in report["critical_path"]
        if group["start_s"] is not None:
            begin = min(BAR_WIDTH - 1, group["start_s"] * BAR_WIDTH // total)
            bar = " " * begin + ("#" if critical else "=") * max(1, group["end_s"] * BAR_WIDTH // total - begin)
            span = f"{duration(group['start_s'])} to {duration(group['end_s'])}"
        yield f"{'*' if critical else ' '} {name:{width}} |{bar:{BAR_WIDTH}}| {span}  {group['stage']}"


def _gates(report: Report) -> Iterator[str]:
    if report["gates"]:
        yield "Gates (people and outside scripts are assumed to answer at once)"
    for gate in report["gates"]:
        title = (
            " ".join(filter(None, (gate["position"], gate["group"])))
            + ": "
            + " ".join(filter(None, (gate["kind"], gate["name"])))
        )
        if gate["end_s"] is None:
            yield f"  {title}: not reached"
        else:
            yield f"  {title}: {gate['state']} after {duration(gate['end_s'] - gate['start_s'])} ({gate['detail']})"


def _trouble(report: Report) -> Iterator[str]:
    yield from (f"Blocked: {blocker}" for blocker in report["blockers"])
    yield from (f"Group {name} fails: {group['reason']}" for name, group in report["groups"].items() if group["reason"])
    failed = [(name, node) for name, node in report["nodes"].items() if node["stage"] == Stage.FAILED]
    yield from (f"Node {name} fails in {node['phase']}: {node['reason']}" for name, node in failed[:MOST_FAILURES])
    if len(failed) > MOST_FAILURES:
        yield f"...and {len(failed) - MOST_FAILURES} more; --json lists them all"


def _verdict(report: Report, scenario: Scenario) -> Iterator[str]:
    if not report["kubernetes"]:
        yield "The site declares that it has no Kubernetes: a node is done once it is installed."
    if not report["software"]:
        yield "The site declares that it has no software: no chart is applied."
    deployed = sum(node["stage"] == Stage.DEPLOYED for node in report["nodes"].values())
    targets = {name for group in report["groups"].values() for name in group["nodes"]}
    yield f"Expected result: {report['result']}; {deployed} of {counted(len(targets), 'node')} deployed"
    yield f"Expected duration: {duration(report['makespan_s'])} ({report['makespan_s']} s), not counting software"
    defaults = scenario.defaults
    yield {
        "assumed": f"Durations are assumed, not measured: prepare {defaults.prepare:g} s, "
        f"deploy {defaults.deploy:g} s, join {defaults.join:g} s. Give your own with --scenario.",
        "scenario": "Durations are the scenario's, where it gives them.",
        "learnt": "Durations are learnt from this site's earlier runs.",
    }[report["durations"]]
