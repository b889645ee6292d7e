"""Reports made by the real engine, of sites that are awkward to show."""

import contextlib
import json

from deployment_strategies import report
from deployment_strategies.nodes import Node
from deployment_strategies.rollout import Rollout
from shipyard_backends.simulator.scenario import Scenario
from shipyard_runtime import view
from shipyard_runtime.prediction import MemoryJournal, predict, simulated_world
from tests.strategies.sites import Killed, group, scope_of

HOSTILE = "</script><!--<script>document.title='owned'</script><img/src=x/onerror=alert(1)>${script}\"'&amp;"
DRAWN = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def feed(page, state):
    """Open the live page with no server behind it. It is sent whatever the returned list then starts with."""
    replies = [{"body": json.dumps(state)}]
    page.route("**/run/", lambda route: route.fulfill(body=view.live_page(), content_type="text/html"))
    page.route("**/run/state", lambda route: route.fulfill(**replies[0]))
    page.goto("http://127.0.0.1/run/")
    return replies


def prediction(scope, **scenario):
    return predict(scope, Scenario(**scenario)) | {"action": "deploy_site", "durations": "assumed", "notices": []}


def hostile_prediction():
    nodes = {name: Node(name, HOSTILE, (HOSTILE,), {HOSTILE: HOSTILE}) for name in (HOSTILE, "__proto__")}
    groups = (
        group(HOSTILE, HOSTILE, critical=True, maximum_failed_nodes=0),
        group("constructor", "__proto__", [HOSTILE]),
    )
    predicted = prediction(scope_of(*groups, nodes=nodes), nodes={HOSTILE: {"fail": "deploy"}})
    predicted["nodes"][HOSTILE]["reason"] = HOSTILE
    return predicted | {"notices": [HOSTILE]}


def large_site(racks=250, size=40):
    """A group for each rack, in five waves. One node in 97 fails."""
    names = [[f"r{rack}n{slot}" for slot in range(size)] for rack in range(racks)]
    nodes = {
        name: Node(name, f"rack{rack}", ("compute",), {"role": "compute"})
        for rack in range(racks)
        for name in names[rack]
    }
    wave = racks // 5
    groups = [
        group(
            f"group{rack}", " ".join(names[rack]), [f"group{rack - wave}"] * (rack >= wave), percent_successful_nodes=90
        )
        for rack in range(racks)
    ]
    scripts = {name: {"prepare": 600 + 300 * (index % 3)} for index, name in enumerate(nodes)}
    return scope_of(*groups, nodes=nodes), {"nodes": scripts | {name: {"fail": "deploy"} for name in list(nodes)[::97]}}


def states_at(moments, scope, scenario):
    """What the tab would be sent at each of these times."""
    world, _ = simulated_world(scope, Scenario(**scenario))
    head = {"result": "running", "action": "deploy_site", "paused": False, "speed": 1, "simulated": True}
    outline, states = report.outline(scope, software_gates=False), []

    class Watched(MemoryJournal):
        def save(self, changed, dropped, story):
            super().save(changed, dropped, story)
            if world.clock.now() >= moments[len(states)]:
                states.append({"steps": [], "rollout": head | report.fill_in(outline, self)})
            if len(states) == len(moments):
                raise Killed

    with contextlib.suppress(Killed):
        Rollout("watched", scope, world, Watched()).run()
    return states


def blocked_drain():
    """A reinstall, ten minutes into a drain that a disruption budget refuses."""
    scope = scope_of(group("workers", "w1 w2"), group("spared", "s1")).reinstalling_groups(["workers"], [])
    pods = [{"name": "database-0", "budgets": ["database"]}]
    [state] = states_at([60], scope, {"deployed": True, "nodes": {"w1": {"pods": pods}}})
    return state | {"rollout": state["rollout"] | {"action": "redeploy_site", "elapsed_s": 600}}
