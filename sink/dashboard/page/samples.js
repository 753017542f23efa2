// The latest samples: which patches were heard, and what was made of them.

import { $, classes, html, percent, plural, redraw, said, shorten, slots, svg, when, write } from "./dom.js";
import { spacing } from "./map.js";

// mostOpinions is how many different answers of the nodes are listed.
const mostOpinions = 4;

// layPatches gives each node its part of the image, or with no image a square where it stands.
export function layPatches(mesh) {
  const seeing = mesh.places.filter(place => place.patch), side = spacing(mesh.places);
  const boxes = seeing.length > 0
    ? seeing.map(({ slot, patch }) => ({ slot, x: patch.X, y: patch.Y, width: patch.Width, height: patch.Height }))
    : mesh.places.map(({ slot, at }) => ({ slot, x: at.X, y: at.Y, width: side, height: side }));
  const left = Math.min(...boxes.map(box => box.x)), top = Math.min(...boxes.map(box => box.y));
  const right = Math.max(...boxes.map(box => box.x + box.width)), bottom = Math.max(...boxes.map(box => box.y + box.height));
  return { viewBox: `${left} ${top} ${right - left} ${bottom - top}`, outlines: boxes.map(box => [box.slot, outline(box)]) };
}

function outline({ x, y, width, height }) {
  const gap = Math.min(width, height) * 0.07, r = 2.5 * gap, w = width - 2 * (gap + r), h = height - 2 * (gap + r);
  return `M${x + gap + r} ${y + gap}h${w}q${r} 0 ${r} ${r}v${h}q0 ${r} ${-r} ${r}h${-w}q${-r} 0 ${-r} ${-r}v${-h}q0 ${-r} ${r} ${-r}z`;
}

function patches(layout, sample) {
  const heard = slots(sample.heard);
  const d = wanted => layout.outlines.filter(([slot]) => heard.has(slot) === wanted).map(([, path]) => path).join("");
  return svg("svg", { class: "patches", viewBox: layout.viewBox, role: "img", "aria-label": `${plural(heard.size, "node")} heard` },
    svg("path", { class: "heard", d: d(true) }), svg("path", { class: "unheard", d: d(false) }));
}

const isWrong = (mesh, sample) => !mesh.numeric && sample.truth !== null && sample.truth !== sample.text;

function verdict(mesh, sample) {
  if (sample.truth === null) return null;
  if (mesh.numeric) return html("small", {}, `truly ${said(mesh, sample.truth)}`);
  return isWrong(mesh, sample) ? html("span", { class: "wrong" }, `✗ truly ${sample.truth}`) : html("span", { class: "right" }, "✓ right");
}

function opinions(mesh, sample) {
  const texts = Object.values(sample.own).map(own => own.text);
  if (texts.length === 0) return "No node's own answer has been collected.";
  if (mesh.numeric) return `The nodes say ${[...new Set([Math.min(...texts), Math.max(...texts)].map(value => said(mesh, value)))].join(" to ")}.`;
  const groups = [...Map.groupBy(texts, text => text)].sort((a, b) => b[1].length - a[1].length);
  const listed = groups.slice(0, mostOpinions).map(([text, all]) => `${all.length} ${all.length === 1 ? "says" : "say"} “${shorten(text, 24)}”`);
  return `Of the nodes, ${listed.join(", ")}${groups.length > mostOpinions ? ", …" : "."}`;
}

function describe(mesh, layout, sample) {
  const text = said(mesh, sample.text), bar = html("div", {});
  bar.style.width = percent(sample.confidence);
  return [patches(layout, sample), html("div", {},
    html("p", { class: "verdict" }, html("strong", { class: text.length > 6 ? "long" : "" }, text), verdict(mesh, sample)),
    !mesh.numeric && html("div", { class: "meter" }, bar),
    html("p", {}, `${mesh.numeric ? "From" : `${percent(sample.confidence)} sure, from`} ${sample.count} of ${plural(mesh.places.length, "node")}`),
    html("small", {}, opinions(mesh, sample)))];
}

// drawSamples shows one sample in full, above a button for each of the latest.
export function drawSamples(mesh, layout, latest, shown, pinned, pin) {
  write($("sample-name"), shown ? when(shown) + (pinned ? ", held: pick it again to let go" : "") : "");
  redraw($("sample"), [mesh.version, shown], () => shown ? describe(mesh, layout, shown) : [html("p", { class: "empty" }, "No answers have been collected yet.")]);
  const hadFocus = [...$("strip").children].indexOf(document.activeElement);
  redraw($("strip"), [mesh.version, shown?.sample, latest.map(sample => [sample.sample, sample.text, sample.heard])], () => latest.map(sample => {
    const wrong = isWrong(mesh, sample);
    const button = html("button", { title: `${when(sample)}: ${sample.text}`, "aria-pressed": sample.sample === shown.sample },
      patches(layout, sample), html("span", { class: classes({ wrong, long: mesh.numeric || sample.text.length > 2 }) }, (wrong ? "✗ " : "") + said(mesh, sample.text)));
    button.addEventListener("click", () => pin(sample));
    return button;
  }));
  $("strip").children[hadFocus]?.focus({ preventScroll: true });
}
