// Holds what the reader has chosen, and redraws when that or the rollout changes.

let model, grid, opener;
let chosen = {}; // a `node` or a `group`
let staleSince = null; // while polls fail, the clocks stand still
const tones = new Set();
const extraRows = new Map();

function drawClocks() {
  const now = model.timeAt(staleSince ?? Date.now());
  showHeadline(model, now);
  showAttention(model, now, extraRows);
  showTimeline(model, now);
  showDetails(model, now, chosen);
}

const drawNodes = () => grid.update(model, tones);

function accept(state) {
  const first = !model;
  model = buildModel(state);
  grid ??= new NodeGrid(model);
  document.querySelector("main").hidden = false;
  byId("rollout").hidden = model.groups.size === 0;
  byId("nodes").hidden = !model.movesNodes;
  drawClocks();
  showGraph(model, chosen.group);
  drawNodes();
  if (first) scrollToActiveGroup();
}

function reportPoll(problem) {
  staleSince = problem ? (staleSince ?? Date.now()) : null;
  const age = problem && model && ` This view has not been updated since ${new Date(staleSince).toLocaleTimeString()}.`;
  byId("banner").hidden = !problem;
  show(byId("banner"), problem, age);
}

function choose(choice) {
  if (!byId("details").contains(document.activeElement)) opener = document.activeElement;
  chosen = choice;
  grid.choose(chosen.node);
  showGraph(model, chosen.group);
  drawClocks();
  (byId("details").hidden ? opener : byId("details")).focus({ preventScroll: true });
}

const HANDLERS = {
  node: (node) => choose({ node }),
  group: (group) => choose({ group }),
  close: () => choose({}),
  skip: () => byId("search").focus(),
  tone(tone) {
    if (!tones.delete(tone)) tones.add(tone);
    drawNodes();
  },
  members(group) {
    choose({});
    tones.clear();
    byId("search").value = "";
    byId("group").value = group;
    drawNodes();
    byId("group").focus();
    byId("nodes").scrollIntoView({ block: "nearest" });
  },
  more(panel) {
    extraRows.set(panel, (extraRows.get(panel) ?? 0) + 4 * FIRST_ROWS);
    drawClocks();
  },
};

document.addEventListener("click", ({ target }) => {
  const { act, name } = target.closest("[data-act]")?.dataset ?? {};
  HANDLERS[act]?.(name);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && !byId("details").hidden && choose({}));
byId("search").addEventListener("input", drawNodes);
byId("group").addEventListener("change", drawNodes);

const embedded = JSON.parse(byId("data").textContent);
if (embedded) {
  accept(embedded);
} else {
  followAirflowTheme();
  follow(accept, reportPoll);
  setInterval(() => model?.running && !document.hidden && drawClocks(), 1000);
}
