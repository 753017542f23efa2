// The page's words: the four figures, the map's caption and a node's detail.

import { $, delay, gain, html, islandName, percent, plural, rate, redraw, said, score, set, size, slots, unit, when, worth, write } from "./dom.js";

// The phases of training, earliest first, and what the nodes do in each.
const phases = { fitting: "fitting their encoders", gathering: "gathering latents", training: "training", waiting: "waiting for the head", starved: "without labelled readings" };

function figure(id, value, suffix, note) {
  redraw($(id), [value, suffix], () => [value, suffix && html("span", {}, suffix)]);
  write($(`${id}-note`), note);
}

export function drawFigures(mesh, state) {
  const members = mesh.places.length, alive = state.nodes.filter(node => node.alive), total = state.answers.total;
  const warned = state.nodes.filter(node => node.warnings.length > 0).length;
  figure("alive", String(alive.length), `of ${members}`, `on ${plural(state.islands?.length ?? 0, "island")}` + (warned ? `, ${warned} with warnings` : ""));

  const phase = Object.keys(phases).find(name => alive.some(node => node.phase === name)), busy = alive.filter(node => phase && node.phase === phase);
  const run = Math.max(0, ...alive.map(node => node.run ?? 0)), trained = alive.filter(node => node.trained);
  const models = new Set(trained.map(node => node.model)).size;
  $("training").hidden = !phase || phase === "starved";
  if (phase) {
    const sum = busy.reduce((done, node) => done + (node.done ?? 0), 0);
    $("training").value = phase === "training" ? sum / busy.length : 1 - (busy.length - sum) / alive.length;
    figure("model", phase === "starved" ? "Starved" : "Training", "", `${plural(busy.length, "node")} ${phases[phase]}`);
  } else if (trained.length > 0) {
    figure("model", "Trained", `run ${run}`, `on ${trained.length} of the ${alive.length} alive` + (models > 1 ? `, with ${models} different models` : ""));
  } else {
    figure("model", alive.length > 0 ? "Untrained" : "–", "", alive.length > 0 ? "run patchwork train" : "no node answers");
  }

  if (total.samples > 0) figure("heard", total.heard.toFixed(1), `of ${members}`, `over the last ${plural(total.samples, "sample")}`);
  else figure("heard", "–", "", "nothing collected yet");
  if (total.score === null) figure("score", "–", "", "no labels known");
  else figure("score", score(mesh, total.score), total.own_score === null ? "" : `a node: ${score(mesh, total.own_score)}`, `on ${plural(total.labelled, "labelled sample")}`);
}

export function caption(mesh, state, { sample, impact, wantsImpact }) {
  if (wantsImpact && !impact) return state.no_impact ?? "Scoring the validation rows with nodes left out…";
  if (impact) {
    const [first] = impact.nodes;
    const expect = `Expect ${score(mesh, impact.fused)} at the sink and ${score(mesh, impact.own)} at a node. Living nodes show their Shapley value in ${unit(mesh)}`;
    if (first.alive) return `Nothing needs repair. ${expect}.`;
    return `Repair ${first.name} first: ${gain(mesh, first.gain)} at the sink, ${gain(mesh, first.own_gain)} at a node. ${expect}, dead ones the sum of those two gains.`;
  }
  if (state.flight && !state.flight.outcome) {
    return `The drone is in the air: linked to ${plural(slots(state.flight.linked).size, "node")}, ${slots(state.flight.drained).size} drained so far.`;
  }
  return [sample && `Each node shows its own answer to ${when(sample)}.`, "Pick a node for its details and links.", state.flight?.outcome].filter(Boolean).join(" ");
}

export function drawDetail(mesh, state, { chosen, sample, impact, switching }) {
  const index = mesh.places.findIndex(place => place.name === chosen);
  $("detail").hidden = index < 0;
  if (index < 0) return;
  const place = mesh.places[index], node = state.nodes[index], own = sample?.own[place.slot];
  write($("detail-name"), place.name);
  write(set($("switch"), { class: node.running ? "kill" : "revive" }), node.running ? "Kill" : "Revive");
  $("switch").hidden = !(state.controls && node.switch);
  $("switch").disabled = switching;

  const island = (state.islands ?? []).map(slots), at = island.findIndex(members => members.has(place.slot));
  const value = impact?.nodes.find(other => other.name === chosen), { patch } = place;
  const facts = [
    ["State", node.state + (node.done ? `, ${percent(node.done)}` : "") + (at < 0 ? "" : `, on island ${islandName(at)} of ${plural(island[at].size, "node")}`)],
    ...node.warnings.map(warning => ["Warning", `${warning.code}: ${warning.cause}`]),
    ["Sees", patch ? `${patch.Width}×${patch.Height} pixels at ${patch.X}, ${patch.Y}` : place.columns?.join(", ") ?? "nothing of its own"],
    ["Hears", node.alive && `${slots(node.hears).size} of ${plural(node.links, "neighbour")}`],
    ["Own answer", own && `${said(mesh, own.text)}${mesh.numeric ? "" : `, ${percent(own.confidence)} sure`}, from ${plural(own.count, "node")}`],
    ["Model", node.alive && (node.trained ? `${node.model}, run ${node.run}` : "not trained")],
    ["Last reading", node.last_reading_age_seconds !== undefined && `${node.last_reading_age_seconds.toFixed(0)} s ago`],
    ["Traffic", node.alive && `${size(node.bytes_sent)} sent, ${size(node.store_bytes)} stored`],
    ["Shapley value", value && `${worth(mesh, value.shapley)} ${unit(mesh)}`],
    ["Expect", value?.alive && `${score(mesh, value.own)} from its own answers`],
    ["If repaired", value && !value.alive && `${gain(mesh, value.gain)} at the sink and ${gain(mesh, value.own_gain)} at a node, linking to ${plural(value.joins, "island")}`],
    ["Last call", node.error],
  ].filter(([, text]) => text);
  redraw($("facts"), facts, () => facts.flatMap(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]));
  drawLinks(node.link_measures ?? []);
}

function drawLinks(links) {
  const rows = links.map(link => [
    link.neighbour, link.state, link.round_trip_ms ? delay(link.delay_ms) : "–", link.rate_kbit ? rate(link.rate_kbit) : "–", size(link.bytes_a_day),
  ]);
  $("links").hidden = rows.length === 0;
  redraw($("link-rows"), rows, () => rows.map(row => html("tr", {}, ...row.map(cell => html("td", {}, cell)))));
}
