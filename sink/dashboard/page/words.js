// How numbers, times and names are spelled.

export const count = number => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

// percent never rounds up to 100%, which would claim a certainty that is not there.
export function percent(share, digits = 0) {
  const text = (100 * share).toFixed(digits);
  if (Number(text) < 100 || share >= 1) return `${text}%`;
  return digits === 0 ? percent(share, 1) : "over 99.9%";
}

// sure spells a confidence. One that is 1 has only been rounded to that.
export const sure = confidence => `${percent(Math.min(confidence, 0.9999))} sure`;

export function size(bytes) {
  const [scale, name] = [[1e9, "GB"], [1e6, "MB"]].find(([scale]) => bytes >= scale) ?? [1e3, "kB"];
  return `${(bytes / scale).toFixed(1)} ${name}`;
}

// A link that is too fast to measure reports 100 Mbit/s.
export function rate(kbit) {
  if (kbit >= 1e5) return "100+ Mbit/s";
  return kbit >= 1e3 ? `${(kbit / 1e3).toFixed(1)} Mbit/s` : `${kbit.toFixed(1)} kbit/s`;
}

export const delay = ms => ms < 1 ? "<1 ms" : `${ms.toFixed(0)} ms`;

export function duration(seconds) {
  const [scale, name] = [[86400, "days"], [3600, "h"], [60, "min"]].find(([scale]) => seconds >= 2 * scale) ?? [1, "s"];
  return `${Math.round(seconds / scale)} ${name}`;
}

// The server spells a moment's time, in the mesh's zone.
export const when = moment => moment.time ?? (moment.undated ? "an unknown date" : `sample ${moment.sample}`);

// age returns the milliseconds since a live sample's window ended, or null if there is no telling.
export function age(mesh, now, sample) {
  const comparable = sample.live && now.undated === sample.undated;
  return comparable ? Math.max(0, Number(BigInt(now.sample) - BigInt(sample.sample)) - mesh.window) : null;
}

export function list(names, most = 6) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

// abbreviate maps texts to forms of at most so many characters, no two of which are alike.
// It cuts all of them at the same place, and failing that numbers them.
export function abbreviate(texts, most) {
  const all = [...new Set(texts)].map(text => [...text]), kept = Math.max(1, most - 1);
  const long = all.filter(text => text.length > most);
  const differsAt = long[0]?.findIndex((letter, i) => long.some(other => other[i] !== letter)) ?? 0;
  const cuts = [
    text => [...text.slice(0, kept), "…"],
    text => ["…", ...text.slice(-kept)],
    text => [...text.slice(0, kept >> 1), "…", ...text.slice(-((kept + 1) >> 1))],
    text => ["…", ...text.slice(differsAt, differsAt + kept - 1), "…"],
    (_, i) => [`#${i + 1}`],
  ];
  const forms = cuts.map(cut => all.map((text, i) => (text.length > most ? cut(text, i) : text).join("")));
  const distinct = forms.find(form => new Set(form).size === all.length) ?? forms.at(-1);
  return new Map(all.map((text, i) => [text.join(""), distinct[i]]));
}

// A score is an accuracy, or for a numeric target R². A gain is a difference of two.
export const score = (mesh, value, digits = 1) => mesh.numeric ? value.toFixed(digits + 2) : percent(value, digits);
export const worth = (mesh, value) => mesh.numeric ? value.toFixed(3) : (100 * value).toFixed(1);
export const gain = (mesh, value) => (value < 0 ? "" : "+") + worth(mesh, value);
export const unit = mesh => mesh.numeric ? "R²" : "points";

// islandName counts A to Z, then AA.
export const islandName = index =>
  (index >= 26 ? islandName(Math.floor(index / 26) - 1) : "") + String.fromCharCode(65 + index % 26);
