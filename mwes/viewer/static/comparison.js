// The player: a query beside one result, in step, above their timelines.

import { follow, inStep, reversed } from "./alignment.js";
import { animate, Clock } from "./clock.js";
import { el, fill, iconButton } from "./dom.js";
import { Ribbons } from "./ribbons.js";
import { CAMERA_KEYS, Stage } from "./stage.js";
import { keyOf, takeOf } from "./take.js";
import { Timeline } from "./timeline.js";
import { transport, transportKeys } from "./transport.js";
import { duration, interval, notify, shortening } from "./wording.js";

const NO_STRETCHES = [];

export class Comparison {
  element = el("section.comparison", { "aria-label": "Player" });
  clock = new Clock(this.element);
  query = null;
  result = null;
  #captions = { query: el(".caption"), result: el(".caption") };

  /** `onSelect({ start, end }, recording)` where stretches may be chosen; `actions(result)` for its caption. */
  constructor(source, { onSelect, actions } = {}) {
    Object.assign(this, { source, actions });
    this.above = new Timeline("query", { onSelect, onSeek: (time) => (this.clock.time = time) });
    this.below = new Timeline("result", { onSelect, onSeek: (time) => this.#seekInResult(time) });
    const ribbons = new Ribbons(this.above, this.below, (stretch) => this.clock.seek(stretch.query_start));
    this.stages = source.coordinates ? [0, 1].map(() => new Stage(source, { large: true })) : [];
    const zoom = (factor) => () =>
      [this.above, this.result && this.below].forEach((line) => line?.zoom(factor, line.time));
    const sides = ["query", "result"].map((side, index) =>
      el(`.side.${side}`, {}, this.stages[index]?.element, this.#captions[side]),
    );
    this.element.classList.toggle("words", !source.coordinates);
    fill(
      this.element,
      el(".sides", {}, sides),
      transport(
        this.clock,
        iconButton("minus", "Zoom out", zoom(0.5)),
        iconButton("plus", "Zoom in", zoom(2)),
      ),
      el(".timelines", {}, this.above.element, ribbons.element, this.below.element),
    );
    this.keys = { ...transportKeys(this.clock), ...CAMERA_KEYS, "+": zoom(2), "=": zoom(2), "-": zoom(0.5) };
    animate(this.element, () => {
      if (!this.query) return;
      const stretches = this.result?.stretches ?? NO_STRETCHES;
      const cue = follow(stretches, this.clock.time);
      this.above.moveTo(this.clock.time);
      this.below.moveTo(cue.time);
      ribbons.draw(stretches, this.clock.time, cue);
      sides[1].classList.toggle("unmatched", Boolean(this.result && cue.faded));
    });
  }

  /** `query` has its strip. With a `stretch`, only that plays. */
  setQuery(query, stretch = null) {
    const { clock } = this;
    const { start, end } = stretch ?? { start: 0, end: query.duration };
    if (keyOf(query) !== keyOf(this.query) || start !== clock.start || end !== clock.end)
      clock.loop(start, end);
    this.query = query;
    this.above.show(query, stretch ? [{ ...stretch, kind: "chosen" }] : []);
    if (stretch) this.above.reveal(stretch);
    const heading = () => takeOf(this.source, query).heading(start);
    this.stages[0]?.play(query, (ahead) => ({ time: clock.time + ahead, heading }));
    fill(this.#captions.query, caption(query.upload ? "Your file" : "Query", query, stretch));
  }

  /** `siblings` are further matches in the same recording. */
  setResult(result, siblings = []) {
    this.result = result;
    this.stages[1]?.play(result, result && inStep(this.source, this.query, result, this.clock));
    const stretch = result?.start == null ? null : result;
    const marks = stretch
      ? [...siblings.map((other) => ({ ...other, kind: "sibling" })), { ...stretch, kind: "chosen" }]
      : [];
    this.below.show(result, marks);
    this.#captions.result.replaceChildren();
    if (!result) return;
    if (stretch) this.below.reveal(stretch);
    const role = `Score ${result.score.toFixed(2)}${result.stretches[0]?.mirrored ? ", mirrored" : ""}`;
    fill(this.#captions.result, caption(role, result, stretch), el(".actions", {}, this.actions?.(result)));
    this.source
      .details(result)
      .then((details) => this.result === result && this.below.show(details, marks), notify);
  }

  /** Go to the moment of the query that is matched with this one, or with the nearest. */
  #seekInResult(time) {
    this.clock.seek(follow(this.result.stretches.map(reversed), time).time);
  }
}

function caption(role, { name, labels, duration: seconds }, stretch) {
  const facts = [
    stretch ? interval(stretch) : duration(seconds),
    ...labels.filter((each) => each.start == null).map((each) => each.label),
  ];
  return el(
    ".about",
    {},
    el("span.role", {}, role),
    el("h2.name", { title: name }, shortening(name)),
    el("span.facts", {}, facts.join(" · ")),
  );
}
