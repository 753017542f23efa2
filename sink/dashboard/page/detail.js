// All that is known of the node that the viewer has picked.

import { $, html, redraw, set, slots, write } from "./dom.js";
import { delay, duration, gain, islandName, percent, plural, rate, score, size, sure, unit, worth } from "./words.js";

export function drawDetail(mesh, state, { chosen, sample, impact, confirming, pending }) {
  const index = mesh.places.findIndex(place => place.name === chosen);
  $("detail").hidden = index < 0;
  if (index < 0) return;
  const place = mesh.places[index], node = state.nodes[index];
  write($("detail-name"), place.name);
  write(set($("switch"), { class: node.running ? "kill" : "revive" }), node.running ? "Kill" : "Revive");
  $("switch").hidden = !(state.controls && node.switch);
  $("switch").disabled = pending.has("switch");
  $("confirm").hidden = !(confirming && node.running);

  const facts = [
    ["State", describeState(state, place, node)],
    ...node.warnings.map(warning => ["Warning", `${warning.code}: ${warning.cause}`]),
    ["Sees", describeView(place)],
    ["Readings", node.alive && node.readings !== undefined && describeReadings(node)],
    ["Hears", node.alive && `${slots(node.hears).size} of ${plural(node.links, "neighbour")}`],
    [mesh.sensors ? "Latest" : "Own answer", describeAnswer(mesh, sample?.own[place.slot])],
    ["Model", node.alive && (node.trained ? `${node.model}, run ${node.run}` : "not trained")],
    ["Traffic", node.alive && `${size(node.bytes_sent)} sent, ${size(node.store_bytes)} stored`],
    ...impactFacts(mesh, impact?.nodes.find(other => other.name === chosen)),
    ["Last call", node.error],
  ].filter(([, text]) => text);
  redraw($("facts"), facts, () => facts.flatMap(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]));
  drawLinks(node.link_measures ?? []);
}

function describeState(state, place, node) {
  const islands = (state.islands ?? []).map(slots), at = islands.findIndex(members => members.has(place.slot));
  const island = at >= 0 && `on island ${islandName(at)} of ${plural(islands[at].size, "node")}`;
  return [node.state, node.done && percent(node.done), island].filter(Boolean).join(", ");
}

function describeView({ patch, columns }) {
  if (patch) return `${patch.Width}×${patch.Height} pixels at ${patch.X}, ${patch.Y}`;
  return columns?.join(", ") ?? "nothing of its own";
}

function describeReadings({ readings, bad_readings, last_reading_age_seconds: age }) {
  const taken = age === undefined ? "none since it started" : `${readings}, the last ${duration(age)} ago`;
  return taken + (bad_readings > 0 ? `; ${bad_readings} refused` : "");
}

function describeAnswer(mesh, own) {
  if (!own) return null;
  if (mesh.sensors) return own.doubt ? `a stand-in of ${own.text}, ${own.interval}` : `a reading of ${own.text}`;
  const certainty = mesh.numeric ? own.interval : sure(own.confidence);
  return [own.text, certainty, `from ${plural(own.count, "node")}`].filter(Boolean).join(", ");
}

function impactFacts(mesh, value) {
  if (!value) return [];
  const gains = () => `${gain(mesh, value.gain)} at the sink and ${gain(mesh, value.own_gain)} at a node`;
  return [
    ["Shapley value", `${worth(mesh, value.shapley)} ${unit(mesh)}`],
    ["Expect", value.own !== undefined && `${score(mesh, value.own)} from its own answers`],
    ["If repaired", value.gain !== undefined && gains() + (value.alive ? "" : `, linking to ${plural(value.joins, "island")}`)],
  ];
}

function drawLinks(links) {
  const rows = links.map(link => [
    link.neighbour, link.state, link.round_trip_ms ? delay(link.delay_ms) : "–",
    link.rate_kbit ? rate(link.rate_kbit) : "–", size(link.bytes_a_day),
  ]);
  $("links").hidden = rows.length === 0;
  redraw($("link-rows"), rows, () => rows.map(row => html("tr", {}, ...row.map(cell => html("td", {}, cell)))));
}
