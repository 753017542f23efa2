// Coverage and accuracy over the latest samples, for the sink and for the average node.

import { $, html, redraw, score, svg, when } from "./dom.js";

const height = 112, top = 8, bottom = 92, left = 40;

export function drawCharts(mesh, points) {
  const members = mesh.places.length;
  chart($("coverage"), points, {
    sink: "heard", own: "own_heard", low: 0, high: members, spell: value => String(Number(value.toFixed(1))), empty: "Nothing has been collected yet.",
  });
  const lowest = Math.min(0.8, ...points.flatMap(point => [point.score ?? 1, point.own_score ?? 1]));
  chart($("accuracy"), points, {
    sink: "score", own: "own_score", low: Math.max(-1, Math.floor(5 * lowest) / 5), high: 1, spell: value => score(mesh, value, 0), empty: "No labels are known for these samples.",
  });
}

function chart(box, points, { sink, own, low, high, spell, empty }) {
  const width = Math.max(box.clientWidth, 2 * left);
  redraw(box, [points, width, high], () => {
    if (!points.some(point => point[sink] !== null)) return [html("small", {}, empty)];
    // A point stands in the middle of its stretch of samples, and the line runs on to both edges.
    const step = (width - left) / points.length, x = i => left + step * i;
    const y = value => bottom - (bottom - top) * (Math.max(value, low) - low) / (high - low);
    const runs = key => points.reduce((found, point, i) => {
      if (point[key] === null) return [...found, []];
      const start = i === 0 ? 0 : i + 0.5, end = i === points.length - 1 ? i + 1 : i + 0.5;
      found.at(-1).push([x(start), y(point[key])], [x(end), y(point[key])]);
      return found;
    }, [[]]).filter(run => run.length > 0);
    const line = key => runs(key).map(run => `M${run.join("L")}`).join("");
    const area = runs(sink).map(run => `M${run[0][0]} ${bottom}L${run.join("L")}V${bottom}z`).join("");
    const tell = point => point[sink] === null ? empty : `the sink ${spell(point[sink])}` + (point[own] === null ? "" : `, a node ${spell(point[own])}`);
    return [svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Lately: ${tell(points.at(-1))}` },
      ...[low, (low + high) / 2, high].flatMap(value => [
        svg("path", { class: "grid", d: `M${left} ${y(value)}H${width}` }),
        svg("text", { x: left - 7, y: y(value), "text-anchor": "end" }, spell(value)),
      ]),
      svg("path", { class: "area", d: area }), svg("path", { class: "sink", d: line(sink) }), svg("path", { class: "own", d: line(own) }),
      svg("text", { x: left, y: height - 7 }, when(points[0].first)), svg("text", { x: width, y: height - 7, "text-anchor": "end" }, "latest"),
      ...points.map((point, i) => svg("rect", { class: "stretch", x: x(i), y: top, width: step, height: bottom - top },
        svg("title", {}, `${point.samples} samples from ${when(point.first)}: ${tell(point)}`))))];
  });
}
