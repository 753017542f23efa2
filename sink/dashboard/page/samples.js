// The latest samples: who was heard, and what was made of it.

import { $, classes, html, redraw, set, slots, svg, write } from "./dom.js";
import { spacing } from "./map.js";
import { abbreviate, age, duration, list, plural, sure, when } from "./words.js";

// The strip has this many samples. A sample lists so many different answers of the nodes, and up to so many names.
const stripLength = 8, mostOpinions = 4, mostNames = 24;

// layPatches gives each node its part of the one image that all share, or in a large mesh a square where
// it stands. It returns null for a mesh whose nodes are better told by name.
function layPatches({ places, own_rows }) {
  const corners = new Set(places.map(({ patch }) => patch && `${patch.X} ${patch.Y}`));
  const shareImage = !corners.has(undefined) && corners.size === places.length && places.length > 1;
  if (own_rows || (!shareImage && places.length <= mostNames)) return null;
  const side = spacing(places);
  const boxes = places.map(({ slot, at, patch }) => shareImage
    ? { slot, x: patch.X, y: patch.Y, width: patch.Width, height: patch.Height }
    : { slot, x: at.X, y: at.Y, width: side, height: side });
  const left = Math.min(...boxes.map(box => box.x)), right = Math.max(...boxes.map(box => box.x + box.width));
  const top = Math.min(...boxes.map(box => box.y)), bottom = Math.max(...boxes.map(box => box.y + box.height));
  const outlines = boxes.map(box => [box.slot, outline(box)]);
  return { viewBox: `${left} ${top} ${right - left} ${bottom - top}`, outlines };
}

function outline({ x, y, width, height }) {
  const gap = Math.min(width, height) * 0.07, r = 2.5 * gap, w = width - 2 * (gap + r), h = height - 2 * (gap + r);
  return `M${x + gap + r} ${y + gap}h${w}q${r} 0 ${r} ${r}v${h}q0 ${r} ${-r} ${r}`
    + `h${-w}q${-r} 0 ${-r} ${-r}v${-h}q0 ${-r} ${r} ${-r}z`;
}

export function meter(share) {
  const bar = html("div", {});
  bar.style.width = `${100 * share}%`;
  return html("div", { class: "meter" }, bar);
}

export class Samples {
  // The strip's buttons last, and each takes the sample that it showed when it was pressed.
  // A click is then not lost while the samples move on.
  constructor(mesh, hold) {
    Object.assign(this, { mesh, layout: layPatches(mesh), latest: [] });
    this.buttons = Array.from({ length: stripLength }, (_, i) => {
      const button = html("button", {});
      let pressed;
      button.addEventListener("pointerdown", () => { pressed = this.latest[i]; });
      button.addEventListener("click", event => hold(event.detail > 0 ? pressed : this.latest[i]));
      return button;
    });
    $("strip").replaceChildren(...this.buttons);
    write($("samples-name"), `Latest answers: ${mesh.target}`);
  }

  // draw shows one sample in full, above a button for each of the latest.
  draw(state, { sample, held }) {
    const { mesh } = this, ms = sample ? age(mesh, state.now, sample) : null, old = !held && ms > mesh.overdue;
    this.latest = state.answers.latest ?? [];
    const about = sample ? [when(sample), ms !== null && `${duration(ms / 1000)} ago`] : [];
    if (old) about.push("and nothing since");
    if (state.pass > 0) about.push(`on pass ${state.pass + 1} through the test rows`);
    write(set($("sample-name"), { class: classes({ wrong: old }) }), about.filter(Boolean).join(", "));
    $("hold").hidden = !sample;
    write(set($("hold"), { class: classes({ primary: held }) }), held ? "Let go" : "Hold");
    redraw(set($("sample"), { class: classes({ old }) }), [mesh.manifest, sample], () =>
      sample ? this.describe(sample) : [html("p", { class: "empty" }, "No answers have been collected yet.")]);
    this.drawStrip(sample);
  }

  drawStrip(shown) {
    const { mesh, latest } = this, short = abbreviate([...mesh.classes, ...latest.map(sample => sample.text)], 9);
    this.buttons.forEach((button, i) => {
      const sample = latest[i];
      button.hidden = !sample;
      if (!sample) return;
      const wrong = this.isWrong(sample), long = !this.layout || mesh.numeric || sample.text.length > 2;
      set(button, { title: `${when(sample)}: ${sample.text}`, "aria-pressed": sample.sample === shown.sample });
      redraw(button, [sample.text, sample.heard, wrong], () => [
        this.patches(sample),
        html("span", { class: classes({ wrong, long }) }, (wrong ? "✗ " : "") + short.get(sample.text)),
        !this.layout && html("small", {}, this.source(sample)),
      ]);
    });
  }

  isWrong(sample) { return !this.mesh.numeric && sample.truth !== null && sample.truth !== sample.text; }

  // named returns the names of the nodes that a sample heard, or of those that it did not.
  named(sample, wanted) {
    const heard = slots(sample.heard);
    return this.mesh.places.filter(place => heard.has(place.slot) === wanted).map(place => place.name);
  }

  source(sample) {
    return this.mesh.own_rows ? `by ${list(this.named(sample, true))}` : `${sample.count} of ${this.mesh.places.length}`;
  }

  patches(sample) {
    if (!this.layout) return null;
    const { outlines, viewBox } = this.layout, heard = slots(sample.heard);
    const d = wanted => outlines.filter(([slot]) => heard.has(slot) === wanted).map(([, path]) => path).join("");
    return svg("svg", { class: "patches", viewBox, role: "img", "aria-label": `${plural(heard.size, "node")} heard` },
      svg("path", { class: "heard", d: d(true) }), svg("path", { class: "unheard", d: d(false) }));
  }

  describe(sample) {
    const { mesh, layout } = this, heard = slots(sample.heard), unheard = this.named(sample, false);
    const source = mesh.own_rows
      ? `answered ${this.source(sample)}`
      : `from ${sample.count} of ${plural(mesh.places.length, "node")}`;
    const name = place => html("li", { class: classes({ unheard: !heard.has(place.slot) }) }, place.name);
    return [this.patches(sample), html("div", {},
      html("p", { class: "verdict" },
        html("strong", { class: classes({ long: sample.text.length > 8 }) }, sample.text), this.verdict(sample)),
      !mesh.numeric && meter(sample.confidence),
      html("p", {}, [mesh.numeric ? sample.interval : sure(sample.confidence), source].filter(Boolean).join(", ")),
      !mesh.own_rows && !layout && html("ul", { class: "names" }, ...mesh.places.map(name)),
      !mesh.own_rows && html("small", {},
        unheard.length > 0 && `Not heard: ${list(unheard)}. `, this.opinions(sample)))];
  }

  verdict(sample) {
    if (sample.truth === null) return null;
    if (this.mesh.numeric) return html("small", {}, `truly ${sample.truth}`);
    if (this.isWrong(sample)) return html("span", { class: "wrong" }, `✗ truly ${sample.truth}`);
    return html("span", { class: "right" }, "✓ right");
  }

  opinions(sample) {
    const texts = Object.values(sample.own).map(own => own.text);
    if (texts.length === 0) return "No node's own answer has been collected.";
    if (this.mesh.numeric) {
      const sorted = texts.toSorted((a, b) => a - b);
      return `The nodes say ${[...new Set([sorted[0], sorted.at(-1)])].join(" to ")}.`;
    }
    const groups = [...Map.groupBy(texts, text => text)].sort((a, b) => b[1].length - a[1].length);
    const opinions = groups.map(([text, all]) => `${all.length} ${all.length === 1 ? "says" : "say"} “${text}”`);
    return `Of the nodes, ${list(opinions, mostOpinions)}.`;
  }
}
