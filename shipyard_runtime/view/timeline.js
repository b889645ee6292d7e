// A bar for each group, with its gates and its nodes' failures on it.

const TICK_STEPS_S = [1, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 28800, 43200, 86400];
const MOST_TICKS = 7;
const LANES_IN_SIGHT = 16;

function ticks(total) {
  const step = TICK_STEPS_S.find((each) => total / each < MOST_TICKS) ?? Math.ceil(total / MOST_TICKS / 86400) * 86400;
  return Array.from({ length: Math.floor((total * 0.95) / step) + 1 }, (_, index) => index * step);
}

function showTimeline({ groups, rollout, running }, now) {
  const total = Math.max(now, 1);
  const percent = (seconds) => `${((Math.max(0, seconds) / total) * 100).toFixed(1)}%`;
  const length = ({ start_s, end_s }) => (end_s ?? now) - start_s;
  const hasBegun = ({ start_s }) => start_s !== null;
  const span = (kind, tone, period, title) =>
    h("span", {
      class: kind,
      "data-tone": tone,
      title,
      style: `left: ${percent(period.start_s)}; width: ${percent(length(period))}`,
    });
  const gateSpan = (gate) =>
    span("gate", gate.state === "FAILED" ? "failed" : "held", gate, `${gateTitle(gate)}: ${spoken(gate.state)}`);
  const lane = (kind, label, track, note) =>
    h(
      "div",
      { class: `lane ${kind}` },
      h("span", { class: "line" }, label),
      h("span", { class: "track" }, track),
      soft(note),
    );
  const path = new Set(rollout.critical_path);

  function groupLane(group) {
    const failures = group.counts.failed
      ? group.members.map((node) => node.entered_s.FAILED).filter(Number.isFinite)
      : [];
    const longest = path.has(group.name);
    return lane(
      longest ? "longest" : "",
      [
        mark(group.tone),
        link("group", group.name),
        longest && h("span", { role: "img", "aria-label": "on the critical path" }, "◆"),
      ],
      [
        hasBegun(group) && span("span", group.tone, group, `${group.state}; began at ${duration(group.start_s)}`),
        group.gates.filter(hasBegun).map(gateSpan),
        [...new Set(failures.map(percent))].map((left) => fill(mark("failed"), { style: `left: ${left}` }, [])),
      ],
      hasBegun(group) ? duration(length(group)) : group.state.toLowerCase(),
    );
  }

  const gateLane = (gate) =>
    lane(
      "",
      [mark(GATE_TONES[gate.state]), h("span", { title: gateTitle(gate) }, `${spoken(gate.kind)} ${gate.name ?? ""}`)],
      hasBegun(gate) && gateSpan(gate),
      hasBegun(gate) ? duration(length(gate)) : "not started",
    );
  const begin = (group) => group.start_s ?? group.gates[0]?.start_s ?? Number.MAX_VALUE;
  // When not all fit, those that matter come first.
  const rank = (group) => (path.has(group.name) ? 0 : hasBegun(group) && group.tone !== "done" ? 1 : 2);
  const order = (one, other) => (groups.size > LANES_IN_SIGHT && rank(one) - rank(other)) || begin(one) - begin(other);
  show(
    byId("timeline"),
    lane(
      "axis",
      "",
      ticks(total).map((tick) => h("span", { style: `left: ${percent(tick)}` }, duration(tick).replace(/00[ms]$/, ""))),
      "",
    ),
    [...groups.values()].sort(order).map(groupLane),
    rollout.gates.filter((gate) => !gate.group).map(gateLane),
  );
  show(
    byId("timeline-note"),
    path.size > 0 && `◆ Critical path${running ? " so far" : ""}: ${listing(rollout.critical_path, 5)}. `,
    "Stripes are gates, and crosses are failed nodes.",
  );
}
