// A small stage with a recording's name under it.

import { clamp, el, percent } from "./dom.js";
import { Stage } from "./stage.js";
import { duration, interval } from "./wording.js";

const SHOWN_LABELS = 2;

/** `frame` is the link or button to fill. A `badge` goes in the corner. */
export function card(frame, source, recording, cue, badge) {
  const texts = [...new Set([...recording.labels].sort((a, b) => (a.start != null) - (b.start != null)).filter(within(recording)).map((each) => each.label))];
  const chips = texts.slice(0, SHOWN_LABELS).map((text) => el("span.chip", {}, text));
  const [, folder, last] = recording.name.match(/^(.*\/)?(.*)$/s);
  frame.classList.add("card", source.coordinates ? "poses" : "words");
  frame.title = [recording.name, texts.join(", ")].filter(Boolean).join("\n");
  frame.append(
    new Stage(source).play(recording, cue).element,
    el(".about", {},
      el(".name", {}, folder && el("span.folder", {}, folder), el("span.last", {}, last)),
      el(".facts", {}, el("span.time", {}, recording.start == null ? duration(recording.duration) : interval(recording)), chips, texts.length > SHOWN_LABELS && `+${texts.length - SHOWN_LABELS}`),
    ),
  );
  if (badge) frame.append(el("span.badge", {}, badge));
  return frame;
}

/** A card that links to `href`, loops by `clock`, and scrubs under the mouse. */
export function loopingCard(source, recording, clock, href, badge) {
  let held = null;
  const cursor = el(".cursor");
  const link = el("a", {
    href,
    onpointermove(event) {
      if (event.pointerType !== "mouse") return;
      const { left, width } = link.getBoundingClientRect();
      held = clamp((event.clientX - left) / width, 0, 1);
      cursor.style.width = percent(held);
    },
    onpointerleave: () => (held = null),
  }, cursor);
  const cue = (ahead) => ({ time: held === null ? (clock.time + ahead) % recording.duration : held * recording.duration });
  return card(link, source, recording, cue, badge);
}

/** Of a match, only the labels that cover most of it tell what it is. */
function within({ start, end }) {
  return (label) => start == null || label.start == null || Math.min(end, label.end) - Math.max(start, label.start) > (end - start) / 2;
}
