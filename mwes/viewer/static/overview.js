// The whole collection: a map, beside its clusters, outliers and near duplicates.

import { go, link } from "./address.js";
import { get } from "./api.js";
import { loopingCard } from "./card.js";
import { Clock } from "./clock.js";
import { clamp, el, fill, iconButton, refill, toggle } from "./dom.js";
import { groupColour, Scatter } from "./scatter.js";
import { busy, empty, failure, plural } from "./wording.js";

const TABS = { clusters: "Clusters", outliers: "Outliers", pairs: "Near duplicates" };
const LISTED = 12; // outliers or pairs
const CARDS = 48; // at first, and with each press of "More"
const PEEK_PIXELS = 180;

const underWay = new Map();

/** A question is never asked twice at once: slow ones would use up the browser's few connections. */
function ask(route) {
  if (!underWay.has(route)) {
    const answer = get(route, { k: LISTED }).finally(() => underWay.delete(route));
    underWay.set(route, answer);
  }
  return underWay.get(route);
}

const failed = (error) => failure(error, () => location.reload());

export class Overview {
  element = el(".explore.atlas");
  #clock = new Clock(this.element);
  #tabs = el("header");
  #list = el(".results");
  #peek = el(".peek");
  #status = el(".status", {}, busy("Laying out the map…"));
  #legend = el("p.legend");
  #scatter = new Scatter({
    onPoint: (point, place) => this.#preview(point, place),
    onOpen: ({ name }) => go({ name }),
  });
  #asked = null;
  #look = {};

  constructor(source, info) {
    this.source = source;
    const zoom = (factor) => () => this.#scatter.zoom(factor);
    this.keys = { " ": () => this.#clock.toggle(), "+": zoom(1.5), "=": zoom(1.5), "-": zoom(1 / 1.5) };
    const tools = el(
      ".tools",
      {},
      iconButton("minus", "Zoom out", this.keys["-"]),
      iconButton("plus", "Zoom in", this.keys["+"]),
    );
    const map = el(
      "section.bench.map",
      { "aria-label": "Map" },
      this.#scatter.element,
      this.#status,
      this.#legend,
      tools,
      this.#peek,
    );
    fill(this.element, map, el("section.found", {}, this.#tabs, this.#list));
    this.#showMap(info.recordings);
    this.#colourMap();
  }

  async show(address) {
    this.#asked = address;
    const tab = Object.hasOwn(TABS, address.tab) ? address.tab : "clusters";
    document.title = "Map · mwes";
    const tabs = Object.entries(TABS).map(([key, title]) =>
      toggle(title, key === tab, () => go({ view: "map", tab: key })),
    );
    refill(this.#tabs, el(".segments", {}, tabs));
    fill(this.#list, busy("Comparing the recordings. A large collection takes minutes."));
    const rows = await ask(tab).catch((error) => error);
    if (this.#asked !== address) return;
    if (rows instanceof Error) return fill(this.#list, failed(rows));
    const links = tab === "clusters" ? [] : rows.map((row) => row.recordings.map(({ name }) => name));
    this.#restyle({ links, stressed: links.length ? new Set(links.flat()) : null });
    const nothing = empty(`No ${TABS[tab].toLowerCase()}`, "They show once there are more recordings.");
    if (rows.length) this.#showCards(tab, rows, CARDS);
    else fill(this.#list, nothing);
  }

  async #showMap(total) {
    const points = await ask("map").catch((error) => error);
    if (points instanceof Error) return fill(this.#status, failed(points));
    if (!points.length)
      return fill(this.#status, empty("This collection is empty", "There is nothing to map."));
    fill(this.#status);
    this.#scatter.points = points;
    const shown = plural(points.length, "recording");
    const share = points.length < total ? ` of ${total.toLocaleString("en")}` : "";
    this.#legend.textContent = `${shown}${share}. Close dots move alike; colours are clusters.`;
  }

  async #colourMap() {
    const clusters = await ask("clusters").catch(() => []); // Their own tab says what failed.
    const coloured = clusters.flatMap(({ members }, index) =>
      members.map((name) => [name, groupColour(index)]),
    );
    this.#restyle({ colours: new Map(coloured) });
  }

  #restyle(changes) {
    this.#scatter.look = this.#look = { ...this.#look, ...changes };
  }

  #showCards(tab, rows, count) {
    const make = { clusters: this.#cluster, outliers: this.#outlier, pairs: this.#pair }[tab].bind(this);
    const more =
      rows.length > count &&
      el("button.more", { onclick: () => this.#showCards(tab, rows, count + CARDS) }, "More");
    fill(this.#list, el(`.grid.${tab}`, {}, rows.slice(0, count).map(make)), more);
  }

  #cluster({ recordings: [recording], members }, index) {
    const dot = el("span.dot", { style: { background: groupColour(index) } });
    const badge = el("span", {}, dot, plural(members.length, "recording"));
    return this.#stressing(
      loopingCard(this.source, recording, this.#clock, link({ name: recording.name }), badge),
      members,
    );
  }

  #outlier({ recordings: [recording], name, nearest, score }) {
    return this.#stressing(
      loopingCard(
        this.source,
        recording,
        this.#clock,
        link({ name, hit: nearest }),
        `${score.toFixed(2)} unusual`,
      ),
      [name],
    );
  }

  #pair({ recordings, first, second, score }) {
    const href = link({ name: first, hit: second });
    const cards = recordings.map((each, index) =>
      loopingCard(this.source, each, this.#clock, href, index === 0 && `${score.toFixed(2)} alike`),
    );
    return this.#stressing(el(".pair", {}, cards), [first, second]);
  }

  /** While the pointer or the focus is on `element`, these names stand out on the map. */
  #stressing(element, names) {
    const stressed = () => ({
      ...this.#look,
      stressed: new Set(names),
      links: this.#look.links.length ? [names] : [],
    });
    for (const type of ["pointerenter", "focusin"])
      element.addEventListener(type, () => (this.#scatter.look = stressed()));
    for (const type of ["pointerleave", "focusout"])
      element.addEventListener(type, () => (this.#scatter.look = this.#look));
    return element;
  }

  #preview(point, place) {
    fill(this.#peek, point && loopingCard(this.source, point, this.#clock, null));
    if (!point) return;
    const { clientWidth, clientHeight } = this.#scatter.element;
    const left = place.x + PEEK_PIXELS + 30 < clientWidth ? place.x + 18 : place.x - PEEK_PIXELS - 18;
    const top = clamp(place.y - 100, 8, clientHeight - this.#peek.offsetHeight - 8);
    Object.assign(this.#peek.style, { left: `${left}px`, top: `${top}px` });
  }
}
