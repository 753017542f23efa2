// The map. Its elements are made once for a manifest and then only changed, and all
// links share two paths, so that hundreds of nodes cost little.

import { $, classes, redraw, set, slots, svg, write } from "./dom.js";
import { Drone } from "./drone.js";
import { abbreviate, count, gain, islandName, worth } from "./words.js";

// In the map's units, near neighbours are drawn pitch apart, and a tile has this side unless its text needs more.
const pitch = 100, margin = 60, side = 46, widestTile = 84;
// In pixels: the pitch at which text still fits, the largest that is drawn unasked, and a letter's width.
const readablePitch = 36, largestPitch = 170, letter = 7.4;
// A map is no taller than this many pixels, unless it needs more for its names.
const usualHeight = 480;
// A larger mesh opens whole, though its names may not fit. More links would hide each other.
const mostNamed = 64, mostLinksPerNode = 5;
const zoomStep = 1.5, mostZoom = 3, hues = 5;

const box = (width, height) => ({ x: -width / 2, y: -height / 2, width, height });

// spacing returns the usual distance from a node to its nearest.
export function spacing(places) {
  const apart = (a, b) => Math.hypot(a.at.X - b.at.X, a.at.Y - b.at.Y) || Infinity;
  const nearest = places.map(a => Math.min(...places.map(b => apart(a, b))));
  return nearest.filter(Number.isFinite).sort((a, b) => a - b)[places.length >> 2] ?? 1;
}

export class FieldMap {
  constructor(mesh, choose) {
    this.mesh = mesh;
    const scale = pitch / spacing(mesh.places);
    this.points = new Map(mesh.places.map(place => [place.slot, [place.at.X * scale, place.at.Y * scale]]));
    this.tiles = mesh.places.map((place, i) => {
      const step = by => this.focus(mesh.places.at((i + by) % mesh.places.length).name);
      return new Tile(place, this.points.get(place.slot), () => choose(place.name), step);
    });
    this.tiles[0].element.tabIndex = 0;
    this.shores = svg("g", {});
    this.broken = svg("path", { class: "broken" });
    this.links = svg("path", { class: "links" });

    const span = axis => {
      const values = [...this.points.values()].map(point => point[axis]);
      return [Math.min(...values) - margin, Math.max(...values) - Math.min(...values) + 2 * margin];
    };
    const [[left, width], [top, height]] = [span(0), span(1)];
    Object.assign(this, { width, height });
    this.drone = new Drone(scale, this.points, Math.max(1, width / 600));
    $("viewport").style.aspectRatio = Math.max(width, 3 * pitch) / height;
    const tallest = Math.max(usualHeight, 1.5 * height * readablePitch / pitch);
    $("viewport").style.maxHeight = `min(78vh, ${Math.min(height * largestPitch / pitch, tallest)}px)`;
    const dense = mesh.edges.length > mostLinksPerNode * mesh.places.length;
    set($("map"), { viewBox: `${left} ${top} ${width} ${height}`, class: classes({ dense }) }).replaceChildren(
      this.shores, this.broken, this.links, this.drone.below, ...this.tiles.map(tile => tile.element), this.drone.above);
  }

  // focus makes a node the map's one stop for the Tab key, and goes there.
  focus(name) {
    const at = this.mesh.places.findIndex(place => place.name === name);
    if (at < 0) return;
    this.tiles.forEach((tile, i) => { tile.element.tabIndex = i === at ? 0 : -1; });
    this.tiles[at].element.focus();
  }

  // zoom goes in or out by steps, and keeps the middle of the view where it is.
  zoom(steps) {
    const view = $("viewport"), before = this.scale;
    const middle = [view.scrollLeft + view.clientWidth / 2, view.scrollTop + view.clientHeight / 2];
    this.wantedScale = Math.min(mostZoom, before * zoomStep ** steps);
    this.resize();
    const [x, y] = middle.map(at => at * this.scale / before);
    view.scrollTo(x - view.clientWidth / 2, y - view.clientHeight / 2);
  }

  // resize sets the scale, in pixels to the map's unit. A map that is larger than its viewport scrolls.
  resize() {
    const view = $("viewport");
    const whole = Math.min((view.offsetWidth - 1) / this.width, (view.offsetHeight - 1) / this.height);
    const readable = this.tiles.length <= mostNamed ? readablePitch / pitch : 0;
    const scale = Math.max(whole, this.wantedScale ?? readable);
    if (scale === this.scale) return;
    this.scale = scale;
    set($("map"), { width: this.width * scale, height: this.height * scale });
    $("map").style.setProperty("--pixel", `${1 / scale}px`);
    const names = abbreviate(this.mesh.places.map(place => place.name), this.room(pitch));
    this.mesh.places.forEach((place, i) => write(this.tiles[i].name, this.room(pitch) < 4 ? "" : names.get(place.name)));
  }

  // room returns how many letters fit a width.
  room(width) { return Math.floor(width * this.scale / letter); }

  // draw shows a sample's own answers, or with an impact report, that.
  draw(state, { sample, impact, chosen }) {
    this.resize();
    const shape = JSON.stringify([state.islands, state.nodes.map(node => node.hears)]);
    if (shape !== this.shape) this.drawLinks(state);
    this.shape = shape;

    const values = new Map(impact?.nodes.map((value, rank) => [value.name, { ...value, rank }]));
    const drained = slots(state.flight?.outcome ? "" : state.flight?.drained);
    const owns = this.mesh.places.map(place => impact ? undefined : sample?.own[place.slot]);
    const texts = state.nodes.map((node, i) => this.says(node, owns[i], values.get(node.name)));
    const room = this.room(widestTile - 8), short = abbreviate([...this.mesh.classes, ...texts], room);
    this.mesh.places.forEach((place, i) => {
      const node = state.nodes[i], value = values.get(place.name), says = room < 2 ? "" : short.get(texts[i]);
      this.tiles[i].draw(node, {
        says, inFull: texts[i], width: Math.min(widestTile, [...says].length * letter / this.scale + 14),
        chosen: place.name === chosen, drained: drained.has(place.slot),
        differs: node.alive && owns[i] && (this.mesh.numeric ? owns[i].doubt === "suspect" : owns[i].text !== sample.text),
        rank: value?.gain === undefined ? 0 : value.rank + 1,
      });
    });
    this.drone.draw(state.flight);
  }

  // says returns what a node's tile shows. Until a live node has a model, that is how many readings it has taken.
  says(node, own, value) {
    if (value?.gain !== undefined) return gain(this.mesh, value.gain + value.own_gain);
    if (value) return worth(this.mesh, value.shapley);
    if (own?.doubt) return `≈${own.text}`;
    if (!node.alive) return "×";
    return own?.text ?? (node.trained || node.readings === undefined ? "" : count(node.readings));
  }

  drawLinks(state) {
    const hears = new Map(this.mesh.places.map((place, i) => [place.slot, state.nodes[i].alive ? slots(state.nodes[i].hears) : null]));
    const works = ([a, b]) => hears.get(a) && hears.get(b) && (hears.get(a).has(b) || hears.get(b).has(a));
    const path = edges => edges.map(([a, b]) => `M${this.points.get(a)}L${this.points.get(b)}`).join("");
    const length = ([a, b]) => Math.hypot(...[0, 1].map(axis => this.points.get(a)[axis] - this.points.get(b)[axis]));
    const working = this.mesh.edges.filter(works), short = working.filter(edge => length(edge) < 2.5 * pitch);
    set(this.links, { d: path(working) });
    set(this.broken, { d: path(this.mesh.edges.filter(edge => !works(edge))) });

    const islands = (state.islands ?? []).map(slots);
    this.shores.replaceChildren(...islands.flatMap((island, i) => {
      const [x, y] = this.points.get([...island][0]);
      const d = path([...island].map(slot => [slot, slot])) + path(short.filter(([a]) => island.has(a)));
      return [svg("path", { class: `shore hue${i % hues}`, d }), islands.length > 1 && svg("text", { class: "letter", x: x - 30, y: y - 30 }, islandName(i))];
    }).filter(Boolean));
  }
}

const arrows = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

class Tile {
  constructor(place, point, choose, step) {
    this.halo = svg("rect", { class: "halo", rx: 19 });
    this.tile = svg("rect", { class: "tile", rx: 11 });
    this.progress = svg("rect", { class: "progress", rx: 15, pathLength: 1 });
    this.says = svg("text", {});
    this.name = svg("text", { class: "name" });
    this.badges = svg("g", {});
    this.title = svg("title", {});
    this.element = svg("g", { transform: `translate(${point})`, tabindex: -1, role: "button", "data-slot": place.slot },
      this.title, this.halo, this.tile, this.progress, this.says, this.name, this.badges);
    this.element.addEventListener("click", choose);
    this.element.addEventListener("keydown", event => {
      if (event.key in arrows) step(arrows[event.key]);
      else if (event.key === "Enter" || event.key === " ") choose();
      else return;
      event.preventDefault();
    });
  }

  draw(node, { says, inFull, width, chosen, drained, differs, rank }) {
    const warned = node.warnings.length > 0, long = [...says].length > 2, { silent } = node;
    const across = long ? Math.max(side, width) : side, far = node.alive && !node.reachable;
    const kinds = { node: true, down: !node.alive, far, silent, valued: rank, first: rank === 1, chosen, differs };
    set(this.element, { class: classes(kinds) });
    const title = [node.name, node.state, node.alive && inFull, silent && "sensor silent", warned && "warning"];
    write(this.title, title.filter(Boolean).join(", "));
    write(set(this.says, { class: classes({ says: true, long }) }), says);
    set(this.tile, box(across, side));
    set(this.halo, box(across + 16, side + 16));
    set(this.progress, { ...box(across + 9, side + 9), "stroke-dasharray": `${node.phase ? node.done ?? 0 : 0} 1` });
    const badge = (kind, x, text) => svg("g", { class: `badge ${kind}`, transform: `translate(${x * across / 2} -22)` },
      svg("circle", { r: 8.5 }), svg("text", {}, text));
    redraw(this.badges, [warned, drained, rank, across], () => [
      warned && badge("warned", -1, "!"), drained && badge("drained", 1, "✓"),
      rank > 0 && rank <= 3 && badge("rank", 1, String(rank)),
    ]);
  }
}
