// The groups as cards, each to the right of those it depends on.

const ROOMY = { width: 216, height: 84, gapX: 40, gapY: 12, top: 8, rows: 6 };
const COMPACT = { width: 164, height: 42, gapX: 20, gapY: 8, top: 30, rows: 8 };
const MOST_ROOMY_GROUPS = 24;
const MOST_ARROWS = 40;

function waves(groups) {
  const depths = new Map();
  const depth = (group) => {
    if (!depths.has(group)) {
      depths.set(group, Math.max(-1, ...group.depends_on.map((name) => depth(groups.get(name)))) + 1);
    }
    return depths.get(group);
  };
  const found = [];
  for (const group of groups.values()) (found[depth(group)] ??= []).push(group);
  return found;
}

// A wave too tall for the box goes on in further columns.
function placeGroups(groups, size) {
  const [places, captions] = [new Map(), []];
  const pull = ({ depends_on }) =>
    depends_on.reduce((sum, name) => sum + places.get(name).order, 0) / (depends_on.length || 1);
  let firstColumn = 0;
  for (const wave of waves(groups)) {
    wave.sort((one, other) => pull(one) - pull(other));
    wave.forEach((group, index) => {
      const column = firstColumn + Math.floor(index / size.rows);
      const y = size.top + (index % size.rows) * (size.height + size.gapY);
      places.set(group.name, { x: column * (size.width + size.gapX), y, order: index });
    });
    const columns = Math.ceil(wave.length / size.rows);
    const [left, width] = [firstColumn, columns].map((count) => count * (size.width + size.gapX));
    const text = `Wave ${captions.length + 1}: ${counted(wave.length, "group")}`;
    captions.push(h("div", { class: "wave", style: `left: ${left}px; width: ${width - size.gapX}px` }, soft(text)));
    firstColumn += columns;
  }
  return [places, captions];
}

// An arrow that crosses columns runs between the rows: through a card, it would look like that card's own.
function arrow(from, to, { width, height, gapX, gapY }) {
  const bend = (x, y, endY, reach) => `C${x + reach / 2} ${y} ${x + reach / 2} ${endY} ${x + reach} ${endY}`;
  const [x, y, endY, lane] = [from.x + width, from.y + height / 2, to.y + height / 2, to.y - gapY / 2];
  const way =
    to.x - x > gapX
      ? `${bend(x, y, lane, gapX)}H${to.x - gapX}${bend(to.x - gapX, lane, endY, gapX - 6)}`
      : bend(x, y, endY, gapX - 6);
  return `M${x} ${y}${way}h5m-4 -4l4 4l-4 4`;
}

function groupCard(group, { x, y }, size, chosen) {
  const { name, counts, members, state, critical } = group;
  const share = `${number(counts.done)}/${number(members.length)}`;
  const failed = counts.failed ? `, ${number(counts.failed)} failed` : "";
  const summary = `${name}: ${state}, ${share} deployed${failed}. ${criteriaText(group)}${critical ? ". Critical" : ""}`;
  const attributes = {
    class: "card",
    "data-tone": group.tone,
    "aria-label": summary,
    "aria-current": name === chosen && "true",
    title: summary,
    style: `left: ${x}px; top: ${y}px; width: ${size.width}px; height: ${size.height}px`,
  };
  const line = (...children) => h("span", { class: "line" }, children);
  const roomy = size === ROOMY;
  return button(
    "group",
    name,
    attributes,
    line(mark(group.tone), h("b", {}, name), roomy ? critical && h("small", {}, "critical") : soft(share)),
    roomy && line(h("span", {}, state), soft(share + failed)),
    progressBar(counts),
    roomy && line(soft(criteriaText(group))),
  );
}

function showGraph({ groups, rollout }, chosen) {
  const size = groups.size > MOST_ROOMY_GROUPS ? COMPACT : ROOMY;
  const [places, captions] = placeGroups(groups, size);
  const next = new Map(rollout.critical_path.map((name, index, path) => [name, path[index + 1]]));
  const edges = [...groups.values()].flatMap(({ name, depends_on }) => depends_on.map((before) => [before, name]));
  const arrows = (kind, wanted) =>
    svg("path", {
      class: kind,
      d: edges
        .filter(wanted)
        .map(([from, to]) => arrow(places.get(from), places.get(to), size))
        .join(""),
    });
  const extent = (axis) => Math.max(0, ...[...places.values()].map((place) => place[axis]));
  // A chain of any length stays readable.
  const crowded = edges.length > MOST_ARROWS + captions.length;
  show(
    byId("graph"),
    svg(
      "svg",
      { width: extent("x") + size.width + 2, height: extent("y") + size.height + size.gapY, "aria-hidden": "true" },
      arrows("plain", () => !crowded),
      arrows("longest", ([from, to]) => next.get(from) === to),
      arrows("chosen", (ends) => ends.includes(chosen)),
    ),
    size === COMPACT && captions,
    [...places].map(([name, place]) => groupCard(groups.get(name), place, size, chosen)),
  );
  const note = crowded
    ? "Select one to see its criteria and arrows."
    : "Each starts once those that point to it are deployed.";
  show(byId("graph-note"), note);
}

function scrollToActiveGroup() {
  const graph = byId("graph");
  const card = graph.querySelector(".card:not([data-tone=done], [data-tone=idle])");
  if (card && card.offsetLeft + card.offsetWidth > graph.clientWidth)
    graph.scrollLeft = card.offsetLeft - card.offsetWidth;
}
