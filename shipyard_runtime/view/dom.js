// Building and updating elements. Strings only ever become text nodes or attribute values, never markup.

const byId = (id) => document.getElementById(id);
const isContent = (child) => child !== null && child !== undefined && child !== false && child !== "";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (isContent(value)) setAttribute(element, name, value);
  }
  for (const child of children.flat(Infinity).filter(isContent)) element.append(child);
  return element;
}

function setAttribute(element, name, value) {
  // The content policy forbids the style attribute, but not the style object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Changes only what differs, so that scrolling, selected text and focus outlive an update.
function show(target, ...children) {
  const focused = target.contains(document.activeElement) ? document.activeElement.dataset : {};
  const { act, name } = focused;
  patchChildren(target, h("div", {}, children));
  if (!act) return;
  const isSame = ({ dataset }) => dataset.act === act && dataset.name === name;
  if (!isSame(document.activeElement)) {
    [...target.querySelectorAll("[data-act]")].find(isSame)?.focus({ preventScroll: true });
  }
}

function patchChildren(target, wanted) {
  const [present, children] = [[...target.childNodes], [...wanted.childNodes]];
  children.forEach((child, index) => (present[index] ? patch(present[index], child) : target.append(child)));
  for (const extra of present.slice(children.length)) extra.remove();
}

function patch(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName || node.nodeType === Node.TEXT_NODE) return node.replaceWith(wanted);
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) setAttribute(node, name, value);
  }
  patchChildren(node, wanted);
}

// main.js runs the handler that `act` names.
const button = (act, name, attributes, ...children) =>
  h("button", { "data-act": act, "data-name": name, ...attributes }, children);
const link = (kind, name) => button(kind, name, { class: "link" }, name);
const mark = (tone) => h("i", { class: "mark", "data-tone": tone, "aria-hidden": "true" });
const badge = (tone, text) => h("span", { class: "badge", "data-tone": tone }, text);
const soft = (...children) => h("span", { class: "soft" }, children);
// Messages put commands in backquotes.
const message = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

const number = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const spoken = (name) => name.toLowerCase().replaceAll("_", " ");
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const listing = (names, most) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");

function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const padded = (value) => String(value).padStart(2, "0");
  if (hours) return `${hours}h${padded(minutes)}m`;
  return minutes ? `${minutes}m${padded(whole % 60)}s` : `${whole}s`;
}
