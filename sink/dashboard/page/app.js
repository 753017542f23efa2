// Polls the server's state, draws it, and sends the viewer's orders.

import { drawCharts, onDrag } from "./charts.js";
import { drawDetail } from "./detail.js";
import { $, html, notice, redraw, set, write } from "./dom.js";
import { FieldMap } from "./map.js";
import { Samples } from "./samples.js";
import { adoptSensors, drawSensor, pickSensorOf } from "./sensor.js";
import { caption, drawFigures } from "./summary.js";
import { adoptTarget, chooseTime, drawTeaching, typedLabel } from "./teach.js";
import { plural } from "./words.js";

// Milliseconds between polls, after which a poll has failed, and for which a refused order stays on the page.
const idlePoll = 500, flightPoll = 150, pollTimeout = 4000, refusalShown = 8000;

let mesh, map, samples, state;
// What the viewer has picked: a node's name, a sample to hold on to, and the map's layer.
let chosen = null, held = null, wantsImpact = false;
// confirming is whether the viewer has pressed Kill once, and pending has the orders that are under way.
let confirming = false;
const pending = new Set();
// outOfDate says why the last poll failed, and refusal why the last order did.
let outOfDate = "", refusal = "", refusalTimer;

// The server answers only requests that carry the token in the page's address.
const token = new URLSearchParams(location.search).get("token");
const headers = { "Authorization": `Bearer ${token}`, "Content-Type": "application/json" };

async function call(path, options) {
  const response = await fetch(path, { headers, ...options });
  if (!response.ok) throw new Error((await response.text()).trim(), { cause: response.status });
  return response;
}

const get = async path => (await call(path, { signal: AbortSignal.timeout(pollTimeout) })).json();

async function refresh() {
  const query = new URLSearchParams({ node: chosen ?? "", sensor: $("sensor").value, ...wantsImpact && { impact: "" } });
  try {
    const next = await get(`state?${query}`);
    if (next.nodes && next.manifest !== mesh?.manifest) adopt(await get("mesh"));
    if (next.nodes && next.manifest === mesh.manifest) state = next;
    outOfDate = "";
  } catch (error) {
    outOfDate = error.cause === 403
      ? "This page is out of date: another dashboard now runs here. Open the address that it printed."
      : "This page is out of date: the dashboard does not answer.";
  }
  draw();
}

function adopt(described) {
  mesh = { ...described, classes: described.classes ?? [], edges: described.edges ?? [] };
  [state, held] = [null, null];
  map = new FieldMap(mesh, choose);
  samples = new Samples(mesh, hold);
  adoptTarget(mesh);
  adoptSensors(mesh);
  document.title = `${mesh.name} · Patchwork`;
  write($("about"), `${mesh.name} · ${plural(mesh.places.length, "node")} · ${mesh.method}`);
  for (const id of ["score-name", "accuracy-name"]) write($(id), mesh.numeric ? "R²" : "Accuracy");
  if (mesh.sensors) write($("score-name"), "Stand-ins");
  write($("differs-name"), mesh.sensors ? "suspect" : "differs from the sink");
  $("layers").hidden = Boolean(mesh.sensors || mesh.own_rows);
  $("play-label").hidden = mesh.rows === 0 || !mesh.may_write;
  $("silent-key").hidden = mesh.window === 0;
}

function draw() {
  const alerts = (outOfDate ? [outOfDate] : [refusal, ...state?.alerts ?? []]).filter(Boolean);
  redraw($("trouble"), alerts, () => alerts.map(text => html("li", {}, text)));
  $("trouble").hidden = alerts.length === 0;
  document.body.classList.toggle("out-of-date", Boolean(outOfDate));
  if (!state) return;

  const latest = state.answers.latest ?? [];
  held = latest.find(sample => sample.sample === held?.sample) ?? held;
  const view = {
    chosen, wantsImpact, confirming, pending, held: Boolean(held), sample: held ?? latest[0],
    impact: wantsImpact ? state.impact : undefined,
  };
  notice($("story"), state.story);
  $("controls").hidden = !state.controls;
  if (!pending.has("play")) $("play").checked = state.playing;
  if (!pending.has("collect")) $("collect").checked = state.collecting;
  $("fly").disabled = isFlying();
  set($("show-answers"), { "aria-pressed": !wantsImpact });
  set($("show-impact"), { "aria-pressed": wantsImpact });
  write($("caption"), caption(mesh, state, view));
  drawFigures(mesh, state);
  drawTeaching(mesh, state, view);
  drawDetail(mesh, state, view);
  drawCharts(mesh, state.answers);
  samples.draw(state, view);
  drawSensor(mesh, state);
  map.draw(state, view);
}

const isFlying = () => Boolean(state?.flight && !state.flight.outcome);

// choose picks a node, or with null none. The focus follows, so a node's switch is one Tab away.
function choose(name) {
  const before = chosen;
  [chosen, confirming] = [name, false];
  pickSensorOf(mesh, name);
  draw();
  if (name === null) map.focus(before);
  else $("detail-name").focus({ preventScroll: true });
}

function hold(sample) {
  held = sample?.sample === held?.sample ? null : sample;
  draw();
}

async function order(path, body) {
  pending.add(path);
  refusal = "";
  draw();
  try {
    await call(path, { method: "POST", body: JSON.stringify(body) });
  } catch (error) {
    refusal = error.message;
    clearTimeout(refusalTimer);
    refusalTimer = setTimeout(() => { refusal = ""; }, refusalShown);
  }
  pending.delete(path);
  await refresh();
}

function on(id, type, react) {
  $(id).addEventListener(type, event => {
    if (type === "submit") event.preventDefault();
    react(event);
    draw();
  });
}

on("play", "change", event => order("play", { on: event.target.checked }));
on("collect", "change", event => order("collect", { on: event.target.checked }));
on("controls", "submit", () => order("fly", { range: $("range").valueAsNumber }));
on("label", "submit", () => order("label", typedLabel(mesh)));
on("from-now", "click", () => chooseTime({ from: state.now }));
on("to-now", "click", () => chooseTime({ to: state.now }));
on("train", "click", () => order("train", {}));
on("hold", "click", () => hold(held ?? state.answers.latest[0]));
on("zoom-in", "click", () => map.zoom(1));
on("zoom-out", "click", () => map.zoom(-1));
on("show-answers", "click", () => { wantsImpact = false; });
on("show-impact", "click", () => { wantsImpact = true; });
on("sensor", "change", refresh);
on("close", "click", () => choose(null));
// Killing takes a second button, so that a stray tap does no harm.
on("switch", "click", () => {
  if (state.nodes.find(node => node.name === chosen).running) confirming = !confirming;
  else order("switch", { node: chosen, on: true });
});
on("kill", "click", () => {
  choose(chosen);
  order("switch", { node: chosen, on: false });
});
onDrag(chooseTime);
addEventListener("resize", draw);
addEventListener("keydown", event => {
  if (event.key !== "Escape") return;
  held = null;
  choose(null);
});

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise(resolve => setTimeout(resolve, isFlying() ? flightPoll : idlePoll));
}
