// The drone on the map. The server says how far along its route it is, and it glides there.

import { classes, set, slots, svg } from "./dom.js";

// The drone closes most of the distance to its reported place in this many milliseconds.
const glide = 220;

export class Drone {
  constructor(scale, points, size) {
    Object.assign(this, { scale, points });
    this.route = svg("path", { class: "route" });
    this.flown = svg("path", { class: "flown" });
    this.beams = svg("path", { class: "beams" });
    this.reach = svg("circle", { class: "reach" });
    const rotors = [[-9, -9], [9, -9], [-9, 9], [9, 9]].map(([cx, cy]) => svg("circle", { cx, cy, r: 5.5 }));
    this.body = svg("g", {}, svg("g", { class: "drone", transform: `scale(${size})` },
      svg("path", { d: "M-9-9L9 9M9-9L-9 9" }), ...rotors, svg("rect", { x: -4.5, y: -4.5, width: 9, height: 9, rx: 3 })));
    this.below = svg("g", {}, this.route, this.flown, this.reach, this.beams);
    this.above = svg("g", {}, this.body);
  }

  draw(flight) {
    for (const layer of [this.below, this.above]) set(layer, { class: classes({ flight: true, landed: !flight || flight.outcome }) });
    if (!flight) return;
    if (flight.number !== this.flight?.number) {
      const d = `M${flight.route.map(at => [at.X * this.scale, at.Y * this.scale]).join("L")}`;
      set(this.route, { d });
      set(this.flown, { d });
      set(this.reach, { r: flight.range * this.scale });
      this.along = flight.along * this.scale;
    }
    this.flight = flight;
    this.linked = [...slots(flight.linked)].filter(slot => this.points.has(slot));
    cancelAnimationFrame(this.request);
    this.move(performance.now());
  }

  move(now) {
    const left = this.flight.along * this.scale - this.along;
    this.along += left * (1 - Math.exp(-Math.max(0, now - (this.moved ?? now)) / glide));
    this.moved = now;
    const { x, y } = this.route.getPointAtLength(this.along);
    set(this.body, { transform: `translate(${x} ${y})` });
    set(this.reach, { cx: x, cy: y });
    set(this.flown, { "stroke-dasharray": `${this.along} 1000000` });
    set(this.beams, { d: this.linked.map(slot => `M${x} ${y}L${this.points.get(slot)}`).join("") });
    if (Math.abs(left) > 0.1) this.request = requestAnimationFrame(time => this.move(time));
  }
}
