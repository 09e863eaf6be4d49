// A small stage with a recording's name under it.

import { clamp, el } from "./dom.js";
import { Stage } from "./stage.js";
import { clockTime, duration, shortening } from "./wording.js";

const MOST_LABELS = 4;

/** `frame` is the link or button to fill. A `badge` goes in the corner. */
export function card(frame, source, recording, cue, badge) {
  const texts = [...new Set(telling(recording).map((each) => each.label))];
  const time = recording.start == null ? duration(recording.duration) : `at ${clockTime(recording.start)}`;
  const chips = el(
    ".chips",
    {},
    texts.slice(0, MOST_LABELS).map((text) => el("span.chip", {}, text)),
  );
  frame.classList.add("card", source.coordinates ? "poses" : "words");
  frame.title = [recording.name, texts.join(", ")].filter(Boolean).join("\n");
  frame.append(
    new Stage(source).play(recording, cue).element,
    el(".about", {}, el(".name", {}, shortening(recording.name)), el(".facts", {}, time, chips)),
  );
  if (badge) frame.append(el("span.badge", {}, badge));
  return frame;
}

/** A card that links to `href`, loops by `clock`, and scrubs under the mouse. */
export function loopingCard(source, recording, clock, href, badge) {
  let held = null;
  const cursor = el(".cursor");
  const link = el(
    "a",
    {
      href,
      onpointermove(event) {
        if (event.pointerType !== "mouse") return;
        const { left, width } = link.getBoundingClientRect();
        held = clamp((event.clientX - left) / width, 0, 1);
        cursor.style.scale = `${held} 1`;
      },
      onpointerleave: () => (held = null),
    },
    cursor,
  );
  const cue = (ahead) => ({
    time: held === null ? (clock.time + ahead) % recording.duration : held * recording.duration,
  });
  return card(link, source, recording, cue, badge);
}

/** The labels that say most come first: of a match, those that cover most of it. */
function telling({ labels, start, end }) {
  const whole = labels.filter((label) => label.start == null);
  const stretches = labels.filter((label) => label.start != null);
  if (start == null) return [...whole, ...stretches];
  const covers = (label) => Math.min(end, label.end) - Math.max(start, label.start) > (end - start) / 2;
  return [...stretches.filter(covers), ...whole];
}
