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
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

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
