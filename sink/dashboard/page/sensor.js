// One sensor of a mesh that predicts its own: its readings, its stand-in and its forecast.

import { frame, runs } from "./charts.js";
import { $, classes, html, redraw, set, svg, write } from "./dom.js";
import { age, duration, when } from "./words.js";

const height = 220, letter = 7;
// The forecast takes at most this share of the chart's width, however far it reaches.
const mostAhead = 0.3;

// Until the viewer picks a sensor, the chart turns to the first that has a stand-in.
let picked = false;
$("sensor").addEventListener("change", () => { picked = true; });

export function adoptSensors({ sensors }) {
  $("sensor-card").hidden = !sensors;
  $("samples").hidden = Boolean(sensors);
  $("sensor").replaceChildren(...(sensors ?? []).map(({ number, name }) => html("option", { value: number }, name)));
}

// pickSensorOf turns the chart to a node's first sensor.
export function pickSensorOf(mesh, name) {
  const slot = mesh.places.find(place => place.name === name)?.slot;
  const first = mesh.sensors?.find(sensor => sensor.slot === slot);
  if (first) [$("sensor").value, picked] = [first.number, true];
}

export function drawSensor(mesh, { sensor, now, answers }) {
  if (!mesh.sensors) return;
  const [doubted] = Object.keys(answers.doubts ?? {});
  if (!picked && doubted) $("sensor").value = doubted;
  const ms = sensor ? age(mesh, now, sensor.last) : null, old = ms > mesh.overdue;
  const text = sensor ? describe(sensor) + (old ? ` That was ${duration(ms / 1000)} ago, and nothing since.` : "") : "";
  write(set($("sensor-now"), { class: classes({ wrong: old }) }), text);
  const width = $("sensor-chart").clientWidth;
  redraw($("sensor-chart"), [sensor, width], () =>
    [sensor ? chart(sensor, width) : html("small", {}, "Nothing has been collected of this sensor yet.")]);
}

function describe({ now, furthest, seconds, last }) {
  const standIn = `The stand-in is ${now.text}, ${now.interval}.`;
  const present = { dead: `it was not heard. ${standIn}`, suspect: `its peers dispute it. ${standIn}` }[now.doubt];
  return `At ${when(last)} ${present ?? `it read ${now.text}.`} `
    + `For ${duration(seconds)} later the forecast is ${furthest.text}, ${furthest.interval}.`;
}

function chart(sensor, width) {
  const { past, ahead } = sensor;
  const values = [...past, ...ahead].flatMap(point => [point.low, point.high, point.reading ?? point.value]);
  const spread = Math.max(...values) - Math.min(...values) || 1;
  const low = Math.min(...values) - spread / 20, high = Math.max(...values) + spread / 20;
  const spell = value => value.toFixed(Math.min(12, Math.max(0, 1 - Math.floor(Math.log10(spread)))));
  const left = letter * Math.max(spell(low).length, spell(high).length) + 10;
  const [y, grid] = frame({ left, width, height },
    { low, high, spell, first: when(sensor.first), last: `+${duration(sensor.seconds)}` });

  const back = Math.max(1, -past[0].at), forward = ahead.at(-1).at;
  const present = width - (width - left) * Math.min(mostAhead, forward / (back + forward));
  const x = at => present + (at < 0 ? (present - left) * at / back : (width - present) * at / forward);
  // A line breaks where a window is missing. A lone point shows as a dot.
  const stretches = wanted => runs(past.flatMap((point, i) =>
    [...point.at - past[i - 1]?.at > 1 ? [null] : [], wanted(point) && point]));
  const trace = (points, key) => points.map(point => [x(point.at), y(point[key])]).join("L");
  const line = (kind, all, key) => svg("path", { class: kind, d: all.map(run => `M${trace(run, key)}h0`).join("") });
  const band = (kind, all) =>
    svg("path", { class: kind, d: all.map(run => `M${trace(run, "high")}L${trace(run.toReversed(), "low")}z`).join("") });
  const doubted = stretches(point => point.doubt);
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": describe(sensor) },
    ...grid, svg("path", { class: "grid", d: `M${present} ${y(low)}V${y(high)}` }),
    band("band", doubted), band("band later", [ahead]),
    line("sink", stretches(point => !point.doubt), "reading"),
    line("suspect", stretches(point => point.doubt === "suspect"), "reading"),
    line("own", doubted, "value"), line("ahead", [ahead], "value"));
}
