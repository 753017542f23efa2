// The figures at the top of the page, and the map's caption.

import { $, html, redraw, slots, write } from "./dom.js";
import { count, duration, gain, list, plural, score, unit, when } from "./words.js";

// The phases of training, earliest first, and what the nodes do in each.
const phases = {
  fitting: "preparing", gathering: "gathering latents", training: "training", waiting: "waiting for the model",
};

const sum = numbers => numbers.reduce((total, number) => total + number, 0);

function figure(id, value, suffix, note) {
  redraw($(id), [value, suffix], () => [value, suffix && html("span", {}, suffix)]);
  write($(`${id}-note`), note);
}

export function drawFigures(mesh, state) {
  const alive = state.nodes.filter(node => node.alive), { total } = state.answers;
  const islands = alive.length > 0 ? `on ${plural(state.islands.length, "island")}` : "no node answers";
  figure("alive", String(alive.length), `of ${mesh.places.length}`, islands);
  $("readings-card").hidden = mesh.window === 0;
  drawReadings(mesh, state, alive);
  drawModel(alive);
  drawCoverage(mesh, state.answers);
  if (mesh.sensors) {
    const doubts = Object.values(state.answers.doubts ?? {}), suspect = doubts.filter(why => why === "suspect").length;
    figure("score", total.samples > 0 ? String(doubts.length) : "–", `of ${plural(mesh.sensors.length, "sensor")}`,
      total.samples > 0 ? `${doubts.length - suspect} not heard, ${suspect} suspect` : "no answers yet");
  } else if (total.score === null) {
    figure("score", "–", "", total.samples > 0 ? "no labels that the model has not learned" : "no answers yet");
  } else {
    const own = total.own_score === null || mesh.own_rows ? "" : `a node: ${score(mesh, total.own_score)}`;
    figure("score", score(mesh, total.score), own, `on ${plural(total.labelled, "labelled sample")}`);
  }
}

function drawReadings(mesh, state, alive) {
  const sensors = state.nodes.filter((_, i) => mesh.places[i].patch || mesh.places[i].columns);
  const youngest = Math.min(...alive.map(node => node.last_reading_age_seconds ?? Infinity));
  const taken = plural(sum(alive.map(node => node.readings ?? 0)), "reading");
  figure("readings", String(sensors.filter(node => node.alive && !node.silent).length), `of ${sensors.length}`,
    Number.isFinite(youngest) ? `${taken}, the last ${duration(youngest)} ago` : "no readings");
}

function drawModel(alive) {
  const phase = Object.keys(phases).find(name => alive.some(node => node.phase === name));
  const trained = alive.filter(node => node.trained), models = new Set(trained.map(node => node.model)).size;
  $("training").hidden = !phase;
  if (phase) {
    const busy = alive.filter(node => node.phase === phase), done = sum(busy.map(node => node.done ?? 0));
    $("training").value = phase === "training" ? done / busy.length : 1 - (busy.length - done) / alive.length;
    figure("model", "Training", "", `${plural(busy.length, "node")} ${phases[phase]}`);
  } else if (trained.length > 0) {
    figure("model", "Trained", `run ${Math.max(...trained.map(node => node.run ?? 0))}`,
      `on ${trained.length} of the ${alive.length} alive` + (models > 1 ? `, with ${models} different models` : ""));
  } else {
    figure("model", alive.length > 0 ? "Untrained" : "–", "", alive.length > 0 ? "so it gives no answers" : "not known");
  }
}

// Where each row belongs to one node, every answer hears one. What can go missing there is rows.
function drawCoverage(mesh, { total, answered }) {
  write($("heard-name"), mesh.own_rows ? "Test rows answered" : "Heard per answer");
  if (mesh.own_rows) {
    const rows = sum(Object.values(answered ?? {})), left = mesh.rows - rows;
    figure("heard", count(rows), `of ${count(mesh.rows)}`, `${count(left)} ${left === 1 ? "has" : "have"} no answer`);
  } else if (total.samples > 0) {
    figure("heard", total.heard.toFixed(1), `of ${mesh.places.length}`, `over ${plural(total.samples, "sample")}`);
  } else {
    figure("heard", "–", "", "no answers yet");
  }
}

export function caption(mesh, state, { sample, impact, wantsImpact }) {
  if (wantsImpact && !impact) return state.no_impact ?? "Scoring the validation rows with nodes left out…";
  if (impact) return impactCaption(mesh, state, impact);
  if (state.flight && !state.flight.outcome) {
    const linked = plural(slots(state.flight.linked).size, "node");
    return `The drone is in the air: linked to ${linked}, ${slots(state.flight.drained).size} drained so far.`;
  }
  const counts = state.nodes.some(node => node.alive && !node.trained && node.readings !== undefined);
  let shows = "Each node shows its own answer to";
  if (mesh.own_rows) shows = "The node that has the row shows its answer to";
  if (mesh.sensors) shows = "Each node shows a reading, or after ≈ the mesh's stand-in, for";
  return [
    sample && `${shows} ${when(sample)}.`,
    counts && "A node with no model shows how many readings it has taken.",
    "Pick a node for its details and links.", state.flight?.outcome,
  ].filter(Boolean).join(" ");
}

function impactCaption(mesh, state, impact) {
  const [first] = impact.nodes, silent = state.nodes.filter(node => node.silent).map(node => node.name);
  const range = `${score(mesh, impact.fused_range.low)} to ${score(mesh, impact.fused_range.high)}`;
  const expect = `Expect ${range} at the sink and about ${score(mesh, impact.own)} at a node`;
  const legend = `Sound nodes show their Shapley value in ${unit(mesh)}`;
  if (first.gain !== undefined) {
    const gains = `${gain(mesh, first.gain)} at the sink, ${gain(mesh, first.own_gain)} at a node`;
    return `Repair ${first.name} first: ${gains}. ${expect}. ${legend}, broken ones the sum of those two gains.`;
  }
  if (silent.length > 0) return `Check the sensor of ${list(silent)}. ${expect} once it is back. ${legend}.`;
  return `Nothing needs repair. ${expect}. ${legend}.`;
}
