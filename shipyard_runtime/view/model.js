// What the report means, worked out once for each version of it. Names are keys of Maps, since any name may occur.

// A tone is a colour and a sign (theme.css). In the order of the legend and of the progress bars.
const TONES = {
  done: "Deployed",
  joining: "Joining",
  deploying: "Deploying",
  prepared: "Prepared",
  preparing: "Preparing",
  wiping: "Wiping",
  leaving: "Leaving service",
  restoring: "Restoring",
  held: "Held up",
  failed: "Failed",
  idle: "Not started",
  outside: "Not in this rollout",
};
const STAGE_TONES = {
  NOT_STARTED: "idle",
  DRAINING: "leaving",
  DETACHING: "leaving",
  UNLABELLING: "leaving",
  LEAVING_ETCD: "leaving",
  ETCD_SETTLING: "leaving",
  WITHDRAWN: "leaving",
  DESTROYING: "wiping",
  DELETING: "wiping",
  WIPED: "wiping",
  PREPARING: "preparing",
  PREPARED: "prepared",
  DEPLOYING: "deploying",
  JOINING: "joining",
  REJOINING_ETCD: "joining",
  RESTORING: "restoring",
  DEPLOYED: "done",
  FAILED: "failed",
};
const GROUP_STATES = {
  NOT_STARTED: ["idle", "Not started"],
  BEFORE_GATES: ["held", "At a gate"],
  QUEUED: ["idle", "Queued"],
  RUNNING: ["deploying", "Running"],
  AFTER_GATES: ["held", "At a gate"],
  DEPLOYED: ["done", "Deployed"],
  FAILED: ["failed", "Failed"],
};
const GATE_TONES = { NOT_STARTED: "idle", WAITING: "held", PASSED: "done", FAILED: "failed" };
const CRITERIA = {
  percent_successful_nodes: (value) => `${value}% deployed`,
  minimum_successful_nodes: (value) => `at least ${number(value)} deployed`,
  maximum_failed_nodes: (value) => `at most ${number(value)} failed`,
};

const hasEnded = ({ stage }) => stage === "DEPLOYED" || stage === "FAILED";

function tally(nodes) {
  const counts = Object.fromEntries(Object.keys(TONES).map((tone) => [tone, 0]));
  for (const node of nodes) counts[node.tone] += 1;
  return counts;
}

function buildModel({ id, rollout, steps, predicted = false }) {
  const running = rollout.result === "running";
  const nodes = new Map(Object.entries(rollout.nodes).map(([name, node]) => [name, { ...node, name, groups: [] }]));
  const groups = new Map(Object.entries(rollout.groups).map(([name, group]) => [name, { ...group, name, gates: [] }]));
  for (const group of groups.values()) {
    group.members = group.nodes.map((name) => nodes.get(name));
    for (const node of group.members) node.groups.push(group.name);
  }
  for (const node of nodes.values()) {
    if (running && node.waiting_for.length && !hasEnded(node)) node.tone = "held";
    else node.tone = node.groups.length ? STAGE_TONES[node.stage] : "outside";
  }
  for (const group of groups.values()) {
    const cutShort = !running && !hasEnded(group) && group.stage !== "NOT_STARTED";
    [group.tone, group.state] = cutShort ? ["idle", "Stopped"] : GROUP_STATES[group.stage];
    const canaryPending = group.canaries.some((name) => !hasEnded(nodes.get(name)));
    if (group.tone === "deploying" && canaryPending) group.state = "Canaries first";
    group.counts = tally(group.members);
  }
  for (const gate of rollout.gates) groups.get(gate.group)?.gates.push(gate);
  const members = [...nodes.values()].filter((node) => node.groups.length);
  const hasBegun = rollout.elapsed_s > 0 || [...groups.values()].some(({ stage }) => stage !== "NOT_STARTED");
  const receivedAt = Date.now();
  return {
    id,
    rollout,
    steps,
    predicted,
    running,
    nodes,
    groups,
    members,
    counts: tally(members),
    movesNodes: members.length > 0,
    waitingGates: running ? rollout.gates.filter((gate) => gate.state === "WAITING") : [],
    heldNodes: members.filter((node) => node.tone === "held"),
    failedNodes: members.filter((node) => node.tone === "failed"),
    failedGroups: [...groups.values()].filter((group) => group.stage === "FAILED"),
    // Seconds into the rollout. Its clock runs between polls, but not before anything has begun.
    timeAt: (moment) =>
      rollout.elapsed_s + (running && hasBegun ? (Math.max(0, moment - receivedAt) / 1000) * rollout.speed : 0),
  };
}

function criteriaText(group) {
  const parts = Object.entries(group.criteria).map(([name, value]) => CRITERIA[name](value));
  return parts.length ? `Needs ${parts.join(", ")}` : "No success criteria";
}

function gateTitle(gate) {
  const place = gate.group ? `${gate.position} ${gate.group}` : "after the software";
  return [spoken(gate.kind), gate.name, place].filter(Boolean).join(" ");
}

const timeLeft = ({ deadline_s }, now) =>
  deadline_s === null ? "no time limit" : `${duration(deadline_s - now)} left`;

function progressBar(counts) {
  const parts = Object.keys(TONES).filter((tone) => counts[tone]);
  return h(
    "span",
    { class: "progress", "aria-hidden": "true" },
    parts.map((tone) =>
      h("span", { "data-tone": tone, style: `flex-grow: ${counts[tone]}`, title: `${TONES[tone]}: ${counts[tone]}` }),
    ),
  );
}
