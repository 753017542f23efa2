// Polls the server's state, draws it, and sends the viewer's orders.

import { drawCharts } from "./charts.js";
import { $, notice, plural, set, write } from "./dom.js";
import { FieldMap } from "./map.js";
import { drawSamples, layPatches } from "./samples.js";
import { caption, drawDetail, drawFigures } from "./summary.js";

// Milliseconds between polls, and for which a refused order stays on the page.
const idlePoll = 500, flightPoll = 150, refusalShown = 8000;

let mesh, map, layout, state;
// What the viewer has picked: a node's name, a sample to hold on to, and the map's layer.
let chosen = null, pinned = null, wantsImpact = false;
// switching is the order to a node that the state has yet to show.
let switching = null;
let refusal = "", refusalTimer;

// The server answers only requests that carry the token in the page's address.
const headers = { "Authorization": `Bearer ${new URLSearchParams(location.search).get("token")}`, "Content-Type": "application/json" };

async function call(path, body) {
  const response = await fetch(path, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function refresh() {
  const query = new URLSearchParams({ ...wantsImpact && { impact: "" }, ...chosen && { node: chosen } });
  const next = await (await call(`state?${query}`)).json();
  if (next.version !== mesh?.version) {
    adopt(await (await call("mesh")).json());
    state = null;
  }
  if (next.version === mesh.version && next.nodes) state = next;
  draw();
}

function adopt(described) {
  mesh = { ...described, edges: described.edges ?? [] };
  map = new FieldMap(mesh, choose);
  layout = layPatches(mesh);
  document.title = `${mesh.name} · Patchwork`;
  write($("about"), `${mesh.name} · ${plural(mesh.places.length, "node")} · ${mesh.method}`);
  for (const id of ["score-name", "accuracy-name"]) write($(id), mesh.numeric ? "R²" : "Accuracy");
  $("play-label").hidden = mesh.rows === 0;
}

function draw() {
  if (!state) return;
  const latest = state.answers.latest ?? [];
  pinned = latest.find(sample => sample.sample === pinned?.sample) ?? pinned;
  if (state.nodes.some(node => node.name === switching?.node && node.running === switching.on)) switching = null;
  const view = { chosen, wantsImpact, switching: Boolean(switching), sample: pinned ?? latest[0], impact: wantsImpact ? state.impact : undefined };

  notice($("story"), state.story);
  notice($("trouble"), refusal || state.trouble || state.stale || (state.story ? "" : state.silence));
  $("controls").hidden = !state.controls;
  $("play").checked = state.playing;
  $("collect").checked = state.collecting;
  $("fly").disabled = isFlying();
  set($("show-answers"), { "aria-pressed": !wantsImpact });
  set($("show-impact"), { "aria-pressed": wantsImpact });
  write($("caption"), caption(mesh, state, view));
  drawFigures(mesh, state);
  drawDetail(mesh, state, view);
  drawSamples(mesh, layout, latest, view.sample, pinned, pin);
  drawCharts(mesh, state.answers.points ?? []);
  map.draw(state, view);
}

const isFlying = () => Boolean(state?.flight && !state.flight.outcome);

function choose(name) {
  chosen = name === chosen ? null : name;
  draw();
}

function pin(sample) {
  pinned = sample.sample === pinned?.sample ? null : sample;
  draw();
}

async function order(path, body) {
  try {
    await call(path, body);
    await refresh();
  } catch (error) {
    [refusal, switching] = [error.message, null];
    clearTimeout(refusalTimer);
    refusalTimer = setTimeout(() => { refusal = ""; }, refusalShown);
    draw();
  }
}

$("play").addEventListener("change", event => order("play", { on: event.target.checked }));
$("collect").addEventListener("change", event => order("collect", { on: event.target.checked }));
$("controls").addEventListener("submit", event => {
  event.preventDefault();
  order("fly", { range: $("range").valueAsNumber });
});
$("switch").addEventListener("click", () => {
  switching = { node: chosen, on: !state.nodes.find(node => node.name === chosen).running };
  order("switch", switching);
  draw();
});
$("close").addEventListener("click", () => choose(null));
addEventListener("keydown", event => event.key === "Escape" && choose(null));
addEventListener("resize", draw);
for (const id of ["show-answers", "show-impact"]) {
  $(id).addEventListener("click", () => {
    wantsImpact = id === "show-impact";
    draw();
  });
}

for (;;) {
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    notice($("trouble"), `This page is out of date, because it cannot reach the dashboard (${error.message.trim()}).`);
  }
  await new Promise(resolve => setTimeout(resolve, isFlying() ? flightPoll : idlePoll));
}
