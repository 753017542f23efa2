// Coverage and accuracy over the latest samples, for the sink and for the average node.

import { $, classes, html, redraw, svg, write } from "./dom.js";
import { meter } from "./samples.js";
import { count, plural, score, when } from "./words.js";

const top = 8, below = 20, left = 44, height = 112, bottom = height - below;

// shown has the points that the charts show, and dragged the first and last of those that the viewer has chosen.
let shown = [], dragged = null;

export function drawCharts(mesh, { points, answered }) {
  shown = points ?? [];
  write($("coverage-name"), mesh.own_rows ? "Test rows answered, by node" : "Nodes heard");
  $("coverage").hidden = $("lines-key").hidden = mesh.own_rows;
  $("own-key").hidden = Boolean(mesh.sensors);
  $("shares").hidden = !mesh.own_rows;
  if (mesh.own_rows) drawShares(mesh, answered ?? {});
  else chart($("coverage"), {
    sink: "heard", own: "own_heard", low: 0, high: mesh.places.length,
    spell: value => String(Number(value.toFixed(1))), empty: "No answers",
  });
  $("accuracy").hidden = $("accuracy-name").parentNode.hidden = Boolean(mesh.sensors);
  const lowest = Math.min(0.8, ...shown.flatMap(point => [point.score ?? 1, point.own_score ?? 1]));
  chart($("accuracy"), {
    sink: "score", own: mesh.own_rows ? "" : "own_score", low: Math.max(-1, Math.floor(5 * lowest) / 5), high: 1,
    spell: value => score(mesh, value, 0), empty: "No labelled answers",
  });
}

function drawShares(mesh, answered) {
  redraw($("shares"), [mesh.manifest, answered], () => mesh.places.flatMap(({ slot, name, rows = 0 }) => [
    html("dt", {}, name), html("dd", {}, meter((answered[slot] ?? 0) / Math.max(1, rows))),
    html("dd", {}, `${count(answered[slot] ?? 0)} of ${count(rows)}`),
  ]));
}

// onDrag reports the stretch of time that the viewer drags across in either chart.
export function onDrag(choose) {
  for (const box of [$("coverage"), $("accuracy")]) {
    let anchor;
    const drag = event => {
      const { x, width } = box.getBoundingClientRect(), share = (event.clientX - x - left) / (width - left);
      const point = shown[Math.max(0, Math.min(shown.length - 1, Math.floor(share * shown.length)))];
      if (!point?.first.live || $("drag-hint").hidden) return;
      if (event.type === "pointerdown") {
        anchor = point;
        box.setPointerCapture(event.pointerId);
      }
      const [first, last] = [anchor, point].sort((a, b) => a.first.sample - b.first.sample);
      dragged = [first.first.sample, last.first.sample].map(Number);
      choose({ from: first.first, to: last.end });
    };
    box.addEventListener("pointerdown", drag);
    box.addEventListener("pointermove", event => box.hasPointerCapture(event.pointerId) && drag(event));
  }
}

// runs splits a series at its gaps, which are the places that have no value.
export const runs = places => places
  .reduce((found, place) => place ? [...found.slice(0, -1), [...found.at(-1), place]] : [...found, []], [[]])
  .filter(run => run.length > 0);

// frame returns a chart's grid and the labels of its axes, and the function that gives a value's height.
export function frame({ left, width, height }, { low, high, spell, first, last }) {
  const bottom = height - below;
  const y = value => bottom - (bottom - top) * (Math.max(value, low) - low) / (high - low);
  return [y, [
    ...[low, (low + high) / 2, high].flatMap(value => [
      svg("path", { class: "grid", d: `M${left} ${y(value)}H${width}` }),
      svg("text", { x: left - 7, y: y(value), "text-anchor": "end" }, spell(value)),
    ]),
    svg("text", { x: left, y: height - 7 }, first), svg("text", { x: width, y: height - 7, "text-anchor": "end" }, last),
  ]];
}

function chart(box, { sink, own, low, high, spell, empty }) {
  const width = Math.max(box.clientWidth, 2 * left), points = shown;
  redraw(box, [points, width, high, dragged], () => {
    if (!points.some(point => point[sink] !== null)) return [html("small", {}, `${empty} yet.`)];
    const last = points[0].first.live ? "now" : "latest";
    const [y, grid] = frame({ left, width, height }, { low, high, spell, first: when(points[0].first), last });
    const step = (width - left) / points.length, x = i => left + step * i;
    // A point stands in the middle of its stretch, and a line runs on to the edges of its first and last.
    const lines = key => runs(points.map((point, i) => typeof point[key] === "number" && [x(i + 0.5), y(point[key])]))
      .map(run => [[run[0][0] - step / 2, run[0][1]], ...run, [run.at(-1)[0] + step / 2, run.at(-1)[1]]]);
    const line = key => lines(key).map(run => `M${run.join("L")}`).join("");
    const area = lines(sink).map(run => `M${run[0][0]} ${bottom}L${run.join("L")}V${bottom}z`).join("");
    const tell = point => point[sink] === null ? empty
      : `the sink ${spell(point[sink])}` + (typeof point[own] === "number" ? `, a node ${spell(point[own])}` : "");
    const stretch = (point, i) => {
      const chosen = point.first.sample >= dragged?.[0] && point.first.sample <= dragged[1];
      const kinds = classes({ stretch: true, gap: point.samples === 0, chosen });
      return svg("rect", { class: kinds, x: x(i), y: top, width: step, height: bottom - top },
        svg("title", {}, `${plural(point.samples, "sample")} from ${when(point.first)}: ${tell(point)}`));
    };
    return [svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Lately: ${tell(points.at(-1))}` },
      ...grid, svg("path", { class: "area", d: area }), svg("path", { class: "sink", d: line(sink) }),
      svg("path", { class: "own", d: line(own) }), ...points.map(stretch))];
  });
}
