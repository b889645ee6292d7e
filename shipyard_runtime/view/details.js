// The panel that says everything about one node or group.

const links = (kind, names) => names.map((name, index) => [index > 0 && ", ", link(kind, name)]);
const lines = (texts) => texts.map((text) => h("div", {}, text));

function nodeDetails(node, { running }, now) {
  const history = Object.entries(node.entered_s).sort(([, one], [, other]) => one - other);
  const stageLine = ([stage, start], index) => {
    const end = history[index + 1]?.[1] ?? (running && !hasEnded(node) ? now : start);
    return [sentence(spoken(stage)), soft(` at ${duration(start)}`, end > start && `, for ${duration(end - start)}`)];
  };
  return {
    state: badge(node.tone, node.tone === "outside" ? TONES.outside : sentence(spoken(node.stage))),
    facts: {
      "Failed in": node.phase,
      Reason: node.reason,
      "Waiting for": node.tone === "held" && lines(node.waiting_for),
      Timeout: running && node.deadline_s !== null && timeLeft(node, now),
      Rack: node.rack,
      Groups: links("group", node.groups),
      Tags: node.tags.join(", "),
      Labels: lines(Object.entries(node.labels).map((pair) => pair.join("="))),
      History: lines(history.map(stageLine)),
    },
  };
}

function groupDetails(group, { groups, movesNodes }) {
  const { counts, can_absorb } = group;
  const followers = [...groups.values()].filter((other) => other.depends_on.includes(group.name));
  const gateLine = (gate) => [
    sentence(gateTitle(gate)),
    soft(`: ${spoken(gate.state)}`, gate.detail && "; ", message(gate.detail)),
  ];
  const stages = Object.keys(TONES).filter((tone) => counts[tone]);
  return {
    state: badge(group.tone, group.state),
    facts: {
      Reason: group.reason,
      Criteria: criteriaText(group),
      Tolerance: can_absorb < 0 ? "It cannot meet its criteria" : `It can absorb ${counted(can_absorb, "failed node")}`,
      Critical: group.critical ? "Yes: its failure fails the action" : "No",
      Nodes: movesNodes && [
        lines(stages.map((tone) => `${number(counts[tone])} ${TONES[tone].toLowerCase()}`)),
        button("members", group.name, { class: "link" }, "Show them in the grid"),
      ],
      Canaries: links("node", group.canaries),
      "Depends on": links("group", group.depends_on),
      "Needed by": links(
        "group",
        followers.map(({ name }) => name),
      ),
      Gates: lines(group.gates.map(gateLine)),
      Began: group.start_s !== null && `at ${duration(group.start_s)}`,
      Ended: group.end_s !== null && `at ${duration(group.end_s)}`,
    },
  };
}

function showDetails(model, now, { node, group }) {
  byId("details").hidden = (node ?? group) === undefined;
  if (byId("details").hidden) return;
  const { state, facts } =
    node === undefined ? groupDetails(model.groups.get(group), model) : nodeDetails(model.nodes.get(node), model, now);
  const known = Object.entries(facts).filter(([, value]) => value?.length);
  show(
    byId("details"),
    h("div", { class: "bar" }, h("h2", {}, node ?? group), state, button("close", "", { "aria-label": "Close" }, "✕")),
    h(
      "dl",
      {},
      known.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
    ),
  );
}
