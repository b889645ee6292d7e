// Where the rollout stands, and what holds it up.

const STEP_TONES = { running: "deploying", up_for_retry: "held", success: "done", skipped: "done", failed: "failed" };
const DURATION_SOURCES = {
  assumed: "Durations are assumed, not measured.",
  scenario: "Durations are the scenario's, where it gives them.",
  learnt: "Durations are learnt from this site's earlier runs.",
};

function verdict({ rollout, running, predicted, counts, failedGroups, waitingGates, heldNodes }) {
  if (running && rollout.paused) return ["held", "Paused"];
  if (running) return waitingGates.length || heldNodes.length ? ["held", "Waiting"] : ["deploying", "Running"];
  if (rollout.result === "failed") return ["failed", predicted ? "Would fail" : "Failed"];
  const complete = predicted ? "Would complete" : "Complete";
  return counts.failed || failedGroups.length ? ["held", `${complete}, with failures`] : ["done", complete];
}

function presentCause({ id, rollout, steps, groups, counts, waitingGates, heldNodes }) {
  if (rollout.paused) return `No new work starts until \`shipyard unpause action/${id}\`. Work under way goes on.`;
  const holds = [...waitingGates.map(gateTitle), ...heldNodes.map((node) => `${node.name} (${spoken(node.stage)})`)];
  const step = steps.find(({ state }) => state === "running" || state === "up_for_retry");
  if (step?.state === "up_for_retry") return `Step ${step.name} was interrupted, and Airflow will run it again.`;
  const active = [...groups.values()].filter((group) => group.stage === "RUNNING").map((group) => group.name);
  const work = Object.keys(TONES)
    .filter((tone) => counts[tone] && !["done", "failed", "held", "idle"].includes(tone))
    .map((tone) => `${number(counts[tone])} ${TONES[tone].toLowerCase()}`);
  const causes = [
    holds.length && `Held up by ${listing(holds, 2)}.`,
    active.length && `Working on ${listing(active, 3)}${work.length ? ": " : ""}${work.join(", ")}.`,
  ].filter(Boolean);
  if (causes.length) return causes.join(" ");
  return step ? `Running step ${step.name}.` : "Waiting for Airflow to start the next step.";
}

function finalCause({ rollout, steps, failedGroups, failedNodes }) {
  const step = steps.find(({ state }) => state === "failed");
  const critical = failedGroups.find((group) => group.critical);
  const gate = rollout.gates.find(({ state, group }) => state === "FAILED" && !group);
  if (rollout.blockers?.length) return `Refused before any node is touched: ${rollout.blockers[0]}`;
  if (step) return `Step ${step.name} failed: ${step.failure}`;
  if (critical) return `Critical group ${critical.name} failed: ${critical.reason}`;
  if (gate) return `${sentence(gateTitle(gate))} failed: ${gate.detail}`;
  const failed = Object.entries({ groups: failedGroups, nodes: failedNodes }).filter(([, all]) => all.length);
  return failed
    .map(
      ([kind, all]) =>
        `Failed ${kind}: ${listing(
          all.map(({ name }) => name),
          3,
        )}.`,
    )
    .join(" ");
}

function provenance({ rollout, predicted }) {
  if (predicted) {
    const basis = `${DURATION_SOURCES[rollout.durations]} People answer at once, and software is not counted.`;
    return [h("b", { class: "stamp" }, "PREDICTION"), soft(`Nothing was deployed. ${basis}`)];
  }
  const pace = rollout.speed === 1 ? "" : ` Time runs ${number(rollout.speed)} times as fast.`;
  return rollout.simulated && [h("b", { class: "stamp" }, "SIMULATED"), soft(`No real server is touched.${pace}`)];
}

function figures({ rollout, groups, counts, predicted }, now) {
  const figure = (value, label) => h("div", {}, h("dt", {}, label), h("dd", {}, value));
  const done = [...groups.values()].filter((group) => group.stage === "DEPLOYED").length;
  return h(
    "dl",
    { class: "figures" },
    figure(`${done}/${groups.size}`, "groups done"),
    figure(number(counts.failed), "nodes failed"),
    figure(duration(predicted ? rollout.makespan_s : now), predicted ? "expected" : "elapsed"),
  );
}

function stepItem({ name, state }) {
  const words = spoken(state ?? "not started");
  return h(
    "li",
    { title: words },
    mark(STEP_TONES[state] ?? "idle"),
    name,
    h("span", { class: "unseen" }, `: ${words}`),
  );
}

function showHeadline(model, now) {
  const { rollout, counts, members, groups, steps } = model;
  const [tone, state] = verdict(model);
  const verb = rollout.purpose === "reinstall" ? "reinstalled" : "deployed";
  const standing = model.movesNodes
    ? `${number(counts.done)} of ${counted(members.length, "node")} ${verb}`
    : "This action installs no nodes";
  document.title = `${state}: ${rollout.action}`;
  show(
    byId("headline"),
    h("p", { class: "origin" }, h("b", {}, rollout.action), provenance(model)),
    h(
      "div",
      { class: "standing" },
      h(
        "div",
        { role: "status" },
        h("h1", {}, badge(tone, state), " ", standing),
        h("p", { id: "cause" }, model.running ? message(presentCause(model)) : finalCause(model)),
      ),
      groups.size > 0 && figures(model, now),
    ),
    model.movesNodes && progressBar(counts),
    steps.length > 0 && h("ol", { class: "steps", "aria-label": "Steps" }, steps.map(stepItem)),
  );
}
