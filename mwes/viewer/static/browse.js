// The collection as a grid of moving recordings, a page at a time.

import { amend, current, go, link } from "./address.js";
import { get } from "./api.js";
import { loopingCard } from "./card.js";
import { Clock } from "./clock.js";
import { clamp, el, fill, icon, iconButton, refill } from "./dom.js";
import { playButton } from "./transport.js";
import { busy, empty, failure, notify, plural } from "./wording.js";

const PAGE = 24;
const TYPING_MS = 150;

export class Browse {
  element = el(".browse");
  #clock = new Clock(this.element);
  #list = el(".listing", {}, busy("Loading…"));
  #pager = el("nav.pager", { "aria-label": "Pages" });
  #count = el("span.count", { role: "status" });
  #text = el("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name" });
  #label = el("select", { "aria-label": "Filter by label", hidden: true });
  #asked = null;
  #pages = 1;
  keys = {
    " ": () => this.#clock.toggle(),
    "/": () => this.#text.focus(),
    j: () => this.#turn(1),
    k: () => this.#turn(-1),
  };

  constructor(source) {
    this.source = source;
    let typing;
    this.#text.addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => {
        if (!this.element.isConnected) return;
        amend({ contains: this.#text.value, page: null });
        this.show(current());
      }, TYPING_MS);
    });
    this.#label.addEventListener("change", () => go({ ...current(), label: this.#label.value, page: null }));
    const filters = [el("label.field", {}, icon("search"), this.#text), this.#label];
    fill(
      this.element,
      el(".toolbar", {}, filters, this.#count, el(".spacer"), playButton(this.#clock), this.#pager),
      this.#list,
    );
    get("labels").then((labels) => this.#offer(labels), notify);
  }

  async show(address) {
    const { contains = "", label = "" } = (this.#asked = address);
    const page = Math.max(1, parseInt(address.page) || 1);
    document.title = "Browse · mwes";
    [this.#text.value, this.#label.value] = [contains, label];
    try {
      const { total, recordings } = await get("recordings", {
        contains,
        label,
        skip: (page - 1) * PAGE,
        limit: PAGE,
      });
      if (this.#asked !== address) return;
      this.#pages = Math.max(1, Math.ceil(total / PAGE));
      this.#count.textContent = plural(total, "recording");
      this.#showPager(page);
      this.#clock.time = 0;
      const cards = recordings.map((each) =>
        loopingCard(this.source, each, this.#clock, link({ name: each.name })),
      );
      const more = page < this.#pages && el("button.more", { onclick: () => this.#turn(1) }, "Next page");
      fill(this.#list, cards.length ? [el(".grid", {}, cards), more] : nothing(total, contains || label));
      scrollTo(0, 0);
    } catch (error) {
      if (this.#asked === address)
        fill(
          this.#list,
          failure(error, () => this.show(address)),
        );
    }
  }

  #offer(labels) {
    const options = labels.map(({ label, recordings }) =>
      el("option", { value: label }, `${label} (${recordings.toLocaleString("en")})`),
    );
    fill(this.#label, el("option", { value: "" }, "Any label"), options);
    Object.assign(this.#label, { hidden: !labels.length, value: this.#asked.label ?? "" });
  }

  #showPager(page) {
    const number = el("input", {
      type: "number",
      min: 1,
      max: this.#pages,
      value: page,
      "aria-label": "Page",
    });
    number.addEventListener("change", () => this.#turn((number.valueAsNumber || 1) - page));
    const [back, on] = [
      iconButton("previous", "Previous page", () => this.#turn(-1)),
      iconButton("next", "Next page", () => this.#turn(1)),
    ];
    [back.disabled, on.disabled, this.#pager.hidden] = [
      page <= 1,
      page >= this.#pages,
      this.#pages === 1 && page === 1,
    ];
    refill(this.#pager, back, number, el("span", {}, `of ${this.#pages.toLocaleString("en")}`), on);
  }

  #turn(by) {
    const page = clamp((parseInt(this.#asked.page) || 1) + by, 1, this.#pages);
    go({ ...current(), page: page > 1 && page });
  }
}

function nothing(total, isFiltered) {
  if (total) return empty("There is no such page", "Go back a page.");
  if (isFiltered) return empty("No recording fits", "Try a shorter name, or any label.");
  return empty(
    "This collection is empty",
    "Add recordings with “mwes index FOLDER”, or try “mwes demo”. Then reload this page.",
  );
}
