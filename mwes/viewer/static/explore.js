// One recording as a query: the recordings like it or, with a stretch chosen, the places where that move occurs.

import { amend, current, go, link, subjectOf } from "./address.js";
import { withStretch } from "./alignment.js";
import { get } from "./api.js";
import { Comparison } from "./comparison.js";
import { el, fill, refill, toggle } from "./dom.js";
import { Results } from "./results.js";
import { clipButtons, stretchBar } from "./stretch.js";
import { keyOf } from "./take.js";
import { busy, empty, failure, notify } from "./wording.js";

const STEP = 12; // results
const MOST = 96;
const PATIENCE_MS = 200;

export class Explore {
  element = el(".explore");
  #bar = el(".stretch-bar");
  #options = el("header");
  #more = el(
    "button.more",
    { hidden: true, onclick: () => this.#change({ k: this.#count + STEP }) },
    "More results",
  );
  #asked = null;
  #stretch = null;
  #count = STEP;
  #inPoint = null;
  #annotated = null;

  constructor(source, info) {
    Object.assign(this, { source, info });
    this.comparison = new Comparison(source, {
      onSelect: (stretch, recording) => this.#select(stretch, recording),
      actions: (row) => [
        row.start != null && clipButtons(source, row, row),
        el("a.button", { href: link({ name: row.name }), title: "Search with this recording" }, "Open"),
      ],
    });
    this.results = new Results(this.comparison, (row) => amend({ hit: row.name, at: row.start }));
    this.layout = [
      el(".bench", {}, this.comparison.element, this.#bar),
      el("section.found", { "aria-label": "Results" }, this.#options, this.results.element, this.#more),
    ];
    fill(this.element, this.layout);
    this.keys = {
      ...this.comparison.keys,
      ...this.results.keys,
      i: () => this.#markIn(),
      o: () => this.#markOut(),
      escape: () => this.#select(null),
      m: () => source.coordinates && this.#change({ mirror: !this.#asked.mirror }),
      r: () => this.#change({ order: !this.#asked.order && "sensitive" }),
    };
  }

  async show(address) {
    this.#asked = address;
    this.#stretch = address.end ? { start: Number(address.start) || 0, end: Number(address.end) } : null;
    this.#count = Math.min(MOST, parseInt(address.k) || STEP);
    this.#showOptions();
    this.results.element.ariaBusy = true;
    if (!this.comparison.result) this.results.clear(busy("Searching…"));
    const answer = this.#ask(address).catch((error) => error);
    try {
      const query = { ...(await this.source.details(address)), upload: address.upload };
      // Playing the query alone first would only hold up a quick answer.
      await Promise.race([answer, new Promise((done) => setTimeout(done, PATIENCE_MS))]);
      if (this.#asked !== address) return;
      this.#showQuery(query);
    } catch (error) {
      if (this.#asked !== address) return;
      this.isSpent = true; // What has left the page has stopped playing.
      fill(this.element, failure(error));
      return;
    }
    const rows = await answer;
    if (this.#asked !== address) return;
    this.#showResults(rows);
    this.#annotate(this.comparison.query);
  }

  async #ask({ order, mirror, ...address }) {
    const stretch = this.#stretch;
    const terms = { ...subjectOf(address), k: this.#count, mirror };
    if (!stretch) return get("search", { ...terms, order, explain: true });
    return (await get("find", { ...terms, ...stretch })).map((match) => withStretch(match, stretch));
  }

  #showQuery(query) {
    const isNew = keyOf(query) !== keyOf(this.comparison.query);
    document.title = `${query.name} · mwes`;
    if (isNew) this.results.clear(busy("Searching…"));
    this.comparison.setQuery(query, this.#stretch);
    const actions = { select: (stretch) => this.#select(stretch), relabelled: () => this.show(current()) };
    refill(this.#bar, stretchBar(this.source, query, this.#stretch, actions));
    if (isNew) scrollTo(0, 0);
  }

  async #annotate(query) {
    if (!this.info.models.length || this.#annotated === keyOf(query)) return;
    this.#annotated = keyOf(query);
    try {
      const spans = await get("annotate", subjectOf(query));
      if (this.#annotated === keyOf(query)) this.comparison.above.suggest(spans);
    } catch (error) {
      this.info.models = []; // The next recording would fail alike.
      if (error.status !== 404) notify(`No annotations: ${error.message}`);
    }
  }

  #showResults(rows) {
    const { hit, at } = this.#asked;
    this.results.element.ariaBusy = false;
    this.#more.hidden = !(rows.length === this.#count && this.#count < MOST);
    if (rows instanceof Error) this.results.clear(failure(rows, () => this.show(current())));
    else if (!rows.length)
      this.results.clear(empty("Nothing like it", "No other part of this collection matches."));
    else
      this.results.show(
        rows,
        Math.max(
          0,
          rows.findIndex((row) => row.name === hit && (!at || row.start === Number(at))),
        ),
      );
  }

  #showOptions() {
    const { order, mirror } = this.#asked;
    const orders = [
      toggle("Any order", !order, () => this.#change({ order: null }), "The same moves, in any order"),
      toggle(
        "Same order",
        Boolean(order),
        () => this.#change({ order: "sensitive" }),
        "The same moves, in the same order",
      ),
    ];
    refill(
      this.#options,
      el("h2", {}, this.#stretch ? "Where this move occurs" : "Similar"),
      !this.#stretch && el(".segments", { role: "group", "aria-label": "Order" }, orders),
      this.source.coordinates &&
        toggle(
          "Mirror",
          Boolean(mirror),
          () => this.#change({ mirror: !mirror }),
          "Also match the left-right mirror image",
        ),
    );
  }

  #change(changes) {
    go({ ...current(), hit: null, at: null, ...changes });
  }

  /** A stretch of a result's timeline makes that recording the query. */
  #select(stretch, recording = this.comparison.query) {
    const { order, mirror } = this.#asked;
    const [start, end] = stretch ? [stretch.start, stretch.end].map((time) => Number(time.toFixed(3))) : [];
    this.#inPoint = null;
    if (recording) go({ ...subjectOf(recording), start, end, order, mirror });
  }

  #markIn() {
    this.#inPoint = this.comparison.clock.time;
    notify("In point set. Press O at the end of the move.");
  }

  #markOut() {
    const { time, start } = this.comparison.clock;
    const from = this.#inPoint ?? start;
    if (from !== time) this.#select({ start: Math.min(from, time), end: Math.max(from, time) });
  }
}
