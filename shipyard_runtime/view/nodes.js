// The nodes by rack. An action's inventory never changes, so each cell is built once and then only restyled.

const MOST_NAMED_CELLS = 160;

class NodeGrid {
  #racks = [];
  #cells = new Map();
  #searchText = new Map();
  #tabStop = null;
  #chosen = null;

  constructor({ nodes, groups }) {
    const natural = new Intl.Collator("en", { numeric: true }).compare;
    const byRack = Map.groupBy(nodes.values(), (node) => node.rack ?? "No rack");
    for (const rack of [...byRack.keys()].sort(natural)) {
      const names = byRack
        .get(rack)
        .map((node) => node.name)
        .sort(natural);
      const count = soft();
      const cells = h(
        "div",
        { class: "cells" },
        names.map((name) => this.#newCell(nodes.get(name))),
      );
      const box = h("div", { class: "rack" }, h("h3", {}, h("span", { title: rack }, rack), count), cells);
      this.#racks.push({ box, count, names });
    }
    show(
      byId("racks"),
      this.#racks.map(({ box }) => box),
    );
    const options = [...groups.keys()].map((name) => h("option", { value: name }, name));
    show(byId("group"), new Option("All groups", ""), options);
    byId("racks").addEventListener("keydown", (event) => this.#move(event));
    byId("racks").addEventListener("focusin", ({ target }) => target.dataset.act && this.#setTabStop(target));
  }

  #newCell({ name, rack, tags, labels }) {
    const cell = button("node", name, { class: "cell", tabindex: -1 }, h("span", {}, name));
    const words = [name, rack, ...tags, ...Object.entries(labels).map((pair) => pair.join("="))];
    this.#cells.set(name, cell);
    this.#searchText.set(name, words.join(" ").toLowerCase());
    return cell;
  }

  update({ nodes }, tones) {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const group = byId("group").value;
    const found = [...nodes.values()].filter(
      ({ name, groups }) =>
        (!group || groups.includes(group)) && words.every((word) => this.#searchText.get(name).includes(word)),
    );
    const shown = new Set(found.filter((node) => !tones.size || tones.has(node.tone)));
    for (const { box, count, names } of this.#racks) {
      const members = names.map((name) => nodes.get(name));
      for (const node of members) this.#restyle(node, shown.has(node));
      const { done, outside } = tally(members);
      show(count, outside < names.length && `${done}/${names.length - outside}`);
      box.toggleAttribute("hidden", !members.some((node) => shown.has(node)));
    }
    byId("racks").classList.toggle("named", shown.size <= MOST_NAMED_CELLS);
    if (!this.#tabStop || this.#tabStop.hidden) this.#setTabStop(this.#visible()[0]);
    show(byId("shown"), shown.size < nodes.size && `${number(shown.size)} of `, number(nodes.size));
    showLegend(tally(found), tones);
  }

  #restyle({ name, tone, stage }, visible) {
    const cell = this.#cells.get(name);
    const title = `${name}: ${spoken(tone === "outside" ? TONES.outside : stage)}${tone === "held" ? ", held up" : ""}`;
    if (cell.title !== title) {
      cell.title = cell.ariaLabel = title;
      cell.dataset.tone = tone;
    }
    // The focused cell outlasts the filter, or a change of its stage would drop the keyboard's place.
    cell.toggleAttribute("hidden", !visible && cell !== document.activeElement);
  }

  choose(name) {
    this.#chosen?.removeAttribute("aria-current");
    this.#chosen = this.#cells.get(name);
    this.#chosen?.setAttribute("aria-current", "true");
  }

  #visible() {
    return [...this.#cells.values()].filter((cell) => !cell.hidden);
  }

  // The grid is one stop for the Tab key, however many nodes it holds.
  #setTabStop(cell) {
    this.#tabStop?.setAttribute("tabindex", -1);
    this.#tabStop = cell;
    cell?.setAttribute("tabindex", 0);
  }

  #move(event) {
    const { key, target } = event;
    const cells = this.#visible();
    const at = cells.indexOf(target);
    const inOtherRack = (cell) => cell.parentNode !== target.parentNode;
    const destination = {
      ArrowLeft: () => cells[at - 1],
      ArrowRight: () => cells[at + 1],
      ArrowUp: () => cells.slice(0, at).findLast(inOtherRack)?.parentNode.querySelector(":not([hidden]).cell"),
      ArrowDown: () => cells.slice(at).find(inOtherRack),
      Home: () => cells[0],
      End: () => cells.at(-1),
    }[key];
    if (!destination || event.altKey) return;
    event.preventDefault();
    destination()?.focus();
  }
}

function showLegend(counts, tones) {
  const entry = (tone) =>
    button(
      "tone",
      tone,
      { "aria-pressed": String(tones.has(tone)) },
      mark(tone),
      TONES[tone],
      " ",
      h("b", {}, number(counts[tone])),
    );
  show(
    byId("legend"),
    Object.keys(TONES)
      .filter((tone) => counts[tone] || tones.has(tone))
      .map(entry),
  );
}
