// Building blocks. Names and labels are the user's own text, and reach the page only
// through append and textContent. The server's policy makes any other way an error.

export const $ = id => document.getElementById(id);

export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
  return element;
}

function fill(element, attributes, children) {
  set(element, attributes).append(...children.filter(Boolean));
  return element;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// write leaves equal text alone, so that it stays selected and is not read out again.
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// notice shows text in an element that is hidden without any.
export function notice(element, text) {
  write(element, text ?? "");
  element.hidden = !text;
}

const drawnFrom = new WeakMap();

// redraw replaces an element's children, unless it was last drawn from the same data.
export function redraw(element, data, children) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(element) === key) return;
  drawnFrom.set(element, key);
  element.replaceChildren(...children().filter(Boolean));
}

// classes joins the names whose conditions hold.
export const classes = conditions => Object.keys(conditions).filter(name => conditions[name]).join(" ");

// slots reads a set of slots, which the server sends as a bitset in base64.
export function slots(bits) {
  const bytes = atob(bits ?? ""), found = new Set();
  for (let slot = 0; slot < 8 * bytes.length; slot++) {
    if (bytes.charCodeAt(slot >> 3) & 1 << (slot & 7)) found.add(slot);
  }
  return found;
}

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export function size(bytes) {
  const [scale, name] = [[1e9, "GB"], [1e6, "MB"]].find(([scale]) => bytes >= scale) ?? [1e3, "kB"];
  return `${(bytes / scale).toFixed(1)} ${name}`;
}

// A link that is too fast to measure reports 100 Mbit/s.
export function rate(kbit) {
  if (kbit >= 1e5) return "100+ Mbit/s";
  return kbit >= 1e3 ? `${(kbit / 1e3).toFixed(1)} Mbit/s` : `${kbit.toFixed(1)} kbit/s`;
}

export const delay = ms => ms < 1 ? "<1 ms" : `${ms.toFixed(0)} ms`;
export const when = moment => moment.time ? new Date(moment.time).toLocaleString([], { dateStyle: "short", timeStyle: "medium" }) : `sample ${moment.sample}`;
export const shorten = (text, most) => [...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;

// A score is an accuracy, or for a numeric target R². A gain is a difference of two.
export const score = (mesh, value, digits = 1) => mesh.numeric ? value.toFixed(digits + 2) : percent(value, digits);
export const worth = (mesh, value) => mesh.numeric ? value.toFixed(3) : (100 * value).toFixed(1);
export const gain = (mesh, value) => (value < 0 ? "" : "+") + worth(mesh, value);
export const unit = mesh => mesh.numeric ? "R²" : "points";

// said spells an answer, and rounds a number.
export const said = (mesh, text) => mesh.numeric ? String(Number(Number(text).toPrecision(4))) : text;

// islandName counts A to Z, then AA.
export const islandName = index => (index >= 26 ? islandName(Math.floor(index / 26) - 1) : "") + String.fromCharCode(65 + index % 26);
