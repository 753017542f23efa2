// The card that labels a stretch of time and starts training.

import { $, html, notice, redraw, write } from "./dom.js";

export function adoptTarget(mesh) {
  write($("target-name"), `${mesh.target} was`);
  $("class").replaceChildren(
    ...mesh.classes.map(name => html("option", { value: name }, name)),
    html("option", { value: "" }, "(withdraw the label)"));
  $("class").hidden = mesh.numeric;
  $("value").hidden = !mesh.numeric;
  $("value").required = mesh.numeric;
  for (const id of ["from", "to"]) $(id).placeholder = `date and time, ${mesh.zone}`;
}

// chooseTime fills in either end of the label, or both.
export function chooseTime(moments) {
  for (const [id, moment] of Object.entries(moments)) $(id).value = moment.time?.replace(/\.\d+/, "") ?? "";
}

export const typedLabel = mesh =>
  ({ from: $("from").value, to: $("to").value, label: $(mesh.numeric ? "value" : "class").value });

export function drawTeaching(mesh, state, { pending }) {
  const mayLabel = state.controls && mesh.may_write && mesh.window > 0 && !mesh.sensors;
  const hasData = mesh.window === 0 || mesh.rows > 0 || Boolean(state.labels);
  const mayTrain = state.controls && mesh.may_train && Boolean(mayLabel || (state.advice && hasData) || state.training);
  $("teach").hidden = Boolean(state.story) || !(mayLabel || mayTrain || state.advice || state.taught);
  $("label").hidden = $("drag-hint").hidden = !mayLabel;
  $("give").disabled = pending.has("label");
  $("train").hidden = !mayTrain;
  $("train").disabled = state.training || !hasData;
  write($("train"), state.training ? "Training…" : "Train");
  notice($("advice"), state.training ? "" : state.advice);
  notice($("taught"), state.taught);
  $("labels").hidden = !state.labels;
  redraw($("label-list"), state.labels, () =>
    (state.labels ?? []).map(label => html("li", {}, `${label.text}, from ${label.from.time} to ${label.to.time}`)));
}
