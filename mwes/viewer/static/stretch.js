// What can be done with a chosen stretch: adjust it, label it, save it as a clip.

import { subjectOf } from "./address.js";
import { request } from "./api.js";
import { el, icon, iconButton } from "./dom.js";
import { notify } from "./wording.js";

/** `select(stretch)` chooses another, or none; `relabelled()` follows a change of labels. */
export function stretchBar(source, recording, stretch, { select, relabelled }) {
  if (!stretch) {
    const whole = { start: 0, end: recording.duration };
    return [
      el("p.hint", {}, "Drag over a timeline to find that move everywhere."),
      clipButtons(source, recording, whole),
    ];
  }
  const edge = (key, label) => {
    const value = Number(stretch[key].toFixed(2));
    const field = el("input", { type: "number", min: 0, step: 0.1, value, "aria-label": label });
    field.addEventListener("change", () => field.value && select({ ...stretch, [key]: field.valueAsNumber }));
    return field;
  };
  return [
    el(
      ".edges",
      {},
      edge("start", "Start in seconds"),
      "to",
      edge("end", "End in seconds"),
      "s",
      iconButton("close", "Clear the stretch", () => select(null)),
    ),
    !recording.upload && labelling(recording, stretch, relabelled),
    clipButtons(source, recording, stretch),
  ];
}

function labelling({ name, labels }, stretch, relabelled) {
  const change = (method, label, done) =>
    request(method, "labels", { name, ...label }).then(() => (notify(done), relabelled()), notify);
  const isSame = (label) =>
    label.start != null && Math.abs(label.start - stretch.start) + Math.abs(label.end - stretch.end) < 0.002;
  const removals = labels.filter(isSame).map(({ label, start }) => {
    const onclick = () => change("DELETE", { label, start }, `Removed the label “${label}”.`);
    return el(
      "button.remove",
      { type: "button", title: `Remove the label “${label}”`, onclick },
      el("span", {}, label),
      icon("close"),
    );
  });
  const field = el("input", {
    placeholder: "Label this stretch",
    "aria-label": "Label",
    required: true,
    maxlength: 500,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    change("POST", { label: field.value, ...stretch }, `Labelled the stretch “${field.value}”.`);
  };
  return el("form.labelling", { onsubmit }, field, el("button", {}, "Add"), removals);
}

export function clipButtons(source, recording, { start, end }) {
  const formats = source.coordinates ? ["bvh", "npz"] : [];
  const save = async (format) => {
    const lifted = format === "bvh"; // It cannot hold image poses.
    const response = await request("GET", "clip", { ...subjectOf(recording), start, end, format, lifted });
    const href = URL.createObjectURL(await response.blob());
    el("a", {
      href,
      download: `${recording.name.split("/").at(-1)}_${start.toFixed(1)}-${end.toFixed(1)}.${format}`,
    }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  };
  const button = (format) =>
    el(
      "button",
      { title: `Save as a clip (.${format})`, onclick: () => save(format).catch(notify) },
      icon("download"),
      format.toUpperCase(),
    );
  return formats.length > 0 && el(".segments.clips", {}, formats.map(button));
}
