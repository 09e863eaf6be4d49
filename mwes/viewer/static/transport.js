// The controls of a clock: play, scrub and speed.

import { animate } from "./clock.js";
import { el, fill, icon, iconButton } from "./dom.js";
import { clockTime } from "./wording.js";

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4];
const FRAME_SECONDS = 1 / 30;

export function playButton(clock) {
  const button = iconButton("play", "Play", () => clock.toggle());
  let shown = null;
  animate(button, () => {
    if (shown === clock.playing) return;
    shown = clock.playing;
    button.ariaLabel = button.title = shown ? "Pause" : "Play";
    fill(button, icon(shown ? "pause" : "play"));
  });
  return button;
}

export function transport(clock, ...extras) {
  const slider = el("input", {
    type: "range",
    step: "any",
    "aria-label": "Time",
    oninput: () => clock.seek(slider.valueAsNumber),
  });
  slider.addEventListener("pointerdown", () => (clock.playing = false));
  const [now, end] = [el("span"), el("span.wide-only")];
  const readout = el("span.readout", {}, now, end);
  const choices = SPEEDS.map((value) =>
    el("option", { value, selected: value === clock.speed }, `${value}×`),
  );
  const speed = el(
    "select",
    { "aria-label": "Speed", onchange: () => (clock.speed = Number(speed.value)) },
    choices,
  );
  animate(slider, () => {
    const texts = [clockTime(clock.time), ` / ${clockTime(clock.end)}`];
    if (readout.textContent === texts.join("")) return;
    [now.textContent, end.textContent] = texts;
    Object.assign(slider, { min: clock.start, max: clock.end, value: clock.time });
  });
  return el(".transport", {}, playButton(clock), slider, readout, speed, extras);
}

export function transportKeys(clock) {
  const step = (direction) => (event) => {
    clock.playing = false;
    clock.seek(clock.time + direction * (event.shiftKey ? 1 : FRAME_SECONDS));
  };
  return { " ": () => clock.toggle(), arrowleft: step(-1), arrowright: step(1) };
}
