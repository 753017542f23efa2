// The map. Its elements are made once for a manifest and then only changed, and all
// links share two paths, so that hundreds of nodes cost little.

import { $, classes, gain, islandName, redraw, said, set, shorten, slots, svg, worth, write } from "./dom.js";
import { Drone } from "./drone.js";

// Near neighbours are drawn this far apart, whatever the mesh's own unit.
const pitch = 100;
const margin = 56;
// Beyond these, names would be too small to read and links would hide each other.
const mostNamed = 64, mostLinksPerNode = 5;
const hues = 5;

const square = (side, rx, more) => svg("rect", { x: -side / 2, y: -side / 2, width: side, height: side, rx, ...more });

// spacing returns the usual distance from a node to its nearest.
export function spacing(places) {
  const nearest = places.map(a => Math.min(...places.map(b => Math.hypot(a.at.X - b.at.X, a.at.Y - b.at.Y) || Infinity)));
  return nearest.filter(Number.isFinite).sort((a, b) => a - b)[places.length >> 2] ?? 1;
}

export class FieldMap {
  constructor(mesh, choose) {
    this.mesh = mesh;
    const scale = pitch / spacing(mesh.places);
    this.points = new Map(mesh.places.map(place => [place.slot, [place.at.X * scale, place.at.Y * scale]]));
    this.tiles = mesh.places.map(place => new Tile(place, this.points.get(place.slot), choose));
    this.shores = svg("g", {});
    this.broken = svg("path", { class: "broken" });
    this.links = svg("path", { class: "links" });

    const span = axis => {
      const values = [...this.points.values()].map(point => point[axis]);
      return [Math.min(...values) - margin, Math.max(...values) - Math.min(...values) + 2 * margin];
    };
    const [[left, width], [top, height]] = [span(0), span(1)];
    this.drone = new Drone(scale, this.points, Math.max(1, width / 600));
    set($("map"), {
      viewBox: `${left} ${top} ${width} ${height}`,
      class: classes({ crowded: Math.max(width, height) ** 2 > mostNamed * 1.2 * pitch ** 2, dense: mesh.edges.length > mostLinksPerNode * mesh.places.length }),
    }).replaceChildren(this.shores, this.broken, this.links, this.drone.below, ...this.tiles.map(tile => tile.element), this.drone.above);
  }

  // draw shows a sample's own answers, or with an impact report, that.
  draw(state, { sample, impact, chosen }) {
    const shape = JSON.stringify([state.islands, state.nodes.map(node => node.hears)]);
    if (shape !== this.shape) this.drawLinks(state);
    this.shape = shape;

    const values = new Map(impact?.nodes.map((value, rank) => [value.name, { ...value, rank }]));
    const drained = slots(state.flight?.outcome ? "" : state.flight?.drained);
    this.mesh.places.forEach((place, i) => {
      const node = state.nodes[i], own = !impact && sample?.own[place.slot], value = values.get(place.name);
      let says = own ? said(this.mesh, own.text) : "";
      if (value) says = value.alive ? worth(this.mesh, value.shapley) : gain(this.mesh, value.gain + value.own_gain);
      else if (!node.alive) says = "×";
      this.tiles[i].draw(node, {
        says, small: Boolean(value), chosen: place.name === chosen, drained: drained.has(place.slot),
        differs: node.alive && own && !this.mesh.numeric && own.text !== sample.text,
        rank: value && !value.alive ? value.rank + 1 : 0,
      });
    });
    this.drone.draw(state.flight);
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

class Tile {
  constructor(place, point, choose) {
    const name = shorten(place.name, 14), plate = 5.2 * [...name].length + 8;
    this.says = svg("text", {});
    this.progress = square(55, 15, { class: "progress", pathLength: 1 });
    this.badges = svg("g", {});
    this.title = svg("title", {});
    this.element = svg("g", { transform: `translate(${point})`, tabindex: 0, role: "button", "data-slot": place.slot },
      this.title, square(62, 19, { class: "halo" }), square(46, 11, { class: "tile" }), this.progress, this.says,
      svg("rect", { class: "plate", x: -plate / 2, y: 27, width: plate, height: 13, rx: 6.5 }), svg("text", { class: "name", y: 33.5 }, name), this.badges);
    this.element.addEventListener("click", () => choose(place.name));
    this.element.addEventListener("keydown", event => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      choose(place.name);
    });
  }

  draw(node, { says, small, chosen, drained, differs, rank }) {
    const warned = node.warnings.length > 0;
    set(this.element, { class: classes({ node: true, down: !node.alive, far: node.alive && !node.reachable, valued: rank, first: rank === 1, chosen, differs }) });
    write(this.title, [node.name, node.state, node.alive && says, warned && "warning"].filter(Boolean).join(", "));
    write(set(this.says, { class: classes({ says: true, long: small || [...says].length > 2 }) }), shorten(says, 6));
    set(this.progress, { "stroke-dasharray": `${node.phase ? node.done ?? 0 : 0} 1` });
    const badge = (kind, x, text) => svg("g", { class: `badge ${kind}`, transform: `translate(${x} -22)` }, svg("circle", { r: 8.5 }), svg("text", {}, text));
    redraw(this.badges, [warned, drained, rank], () => [
      warned && badge("warned", -22, "!"), drained && badge("drained", 22, "✓"), rank > 0 && rank <= 3 && badge("rank", 22, String(rank)),
    ]);
  }
}
