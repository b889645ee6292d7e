// The lists of what is waiting and what has failed.

const FIRST_ROWS = 50;

const row = (subject, text, aside) => h("li", {}, h("b", {}, subject), soft(aside), h("p", {}, text));

function waitingRows({ waitingGates, heldNodes }, now) {
  const gateRow = (gate) =>
    row(sentence(gateTitle(gate)), gate.kind !== "sleep" && message(sentence(gate.detail)), timeLeft(gate, now));
  const nodeRow = (node) =>
    row([link("node", node.name), ` is ${spoken(node.stage)}`], listing(node.waiting_for, 5), timeLeft(node, now));
  return [...lazily(waitingGates, gateRow), ...lazily(heldNodes, nodeRow)];
}

function failureRows({ rollout, steps, failedGroups, failedNodes }) {
  const at = (seconds) => Number.isFinite(seconds) && `at ${duration(seconds)}`;
  const stepRow = (step) => row(`Step ${step.name}`, step.failure);
  const groupRow = (group) =>
    row([group.critical ? "Critical group " : "Group ", link("group", group.name)], group.reason, at(group.end_s));
  const gateRow = (gate) => row(sentence(gateTitle(gate)), gate.detail, at(gate.end_s));
  const nodeRow = (node) =>
    row([link("node", node.name), ` failed in ${node.phase}`], node.reason, at(node.entered_s.FAILED));
  // A group that only fell with its dependency explains nothing, so it comes after the nodes.
  const ran = (group) => group.start_s !== null;
  return [
    ...lazily(rollout.blockers ?? [], (blocker) => row("Refused", blocker)),
    ...lazily(
      steps.filter(({ state }) => state === "failed"),
      stepRow,
    ),
    ...lazily(failedGroups.filter(ran), groupRow),
    ...lazily(
      rollout.gates.filter(({ state }) => state === "FAILED"),
      gateRow,
    ),
    ...lazily(failedNodes, nodeRow),
    ...lazily(
      failedGroups.filter((group) => !ran(group)),
      groupRow,
    ),
  ];
}

// Of thousands of rows, only those on show are built.
const lazily = (items, build) => items.map((item) => () => build(item));

function panel(id, tone, title, rows, extraRows) {
  const limit = FIRST_ROWS + (extraRows.get(id) ?? 0);
  return h(
    "section",
    { id, "data-tone": tone, hidden: rows.length === 0, "aria-label": title },
    h("h2", {}, mark(tone), title, " ", soft(number(rows.length))),
    h(
      "ul",
      { class: "scroller" },
      rows.slice(0, limit).map((build) => build()),
      rows.length > limit && h("li", {}, button("more", id, { class: "link" }, "Show more")),
    ),
  );
}

function showAttention(model, now, extraRows) {
  const notices = lazily(model.rollout.notices ?? [], (notice) => h("li", {}, h("p", {}, notice)));
  show(
    byId("attention"),
    panel("waiting", "held", "Waiting", waitingRows(model, now), extraRows),
    panel("failures", "failed", "Failures", failureRows(model), extraRows),
    panel("notices", "idle", "Notices", notices, extraRows),
  );
}
