// A page saved by `--html`: the player and the results, with everything they need inside the file.

import { withStretch } from "./alignment.js";
import { Comparison } from "./comparison.js";
import { el } from "./dom.js";
import { helpButton, listen, PLAYER_HELP } from "./keyboard.js";
import { Results } from "./results.js";
import { PIECE_SECONDS } from "./take.js";
import { empty, plural } from "./wording.js";

const packed = Uint8Array.from(atob(document.getElementById("content").textContent), (letter) =>
  letter.charCodeAt(0),
);
const content = await new Response(
  new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip")),
).json();

const source = {
  coordinates: content.coordinates,
  details: async ({ index }) => content.recordings[index].details,
  async poses({ index }, start) {
    const piece = content.recordings[index].pieces[start / PIECE_SECONDS];
    if (!piece) throw new Error("This part is not in the saved page.");
    return piece;
  },
};

const comparison = new Comparison(source);
const results = new Results(comparison);
const { stretch } = content;
const rows = content.results.map((row) => (stretch ? withStretch(row, stretch) : row));
const help = helpButton(PLAYER_HELP);
document.body.append(
  el("header.top", {}, el("span.brand", {}, "mwes"), el("h1", {}, document.title), el(".spacer"), help),
  el(
    "main",
    {},
    el(
      ".explore",
      {},
      el(".bench", {}, comparison.element),
      el("section.found", {}, el("header", {}, el("h2", {}, plural(rows.length, "result"))), results.element),
    ),
  ),
  el(".notes"),
);
comparison.setQuery({ ...content.recordings[0].details, index: 0 }, stretch);
if (rows.length) results.show(rows);
else results.clear(empty("Nothing was found", "No recording of the collection matched."));
listen(() => ({ ...comparison.keys, ...results.keys, "?": () => help.click() }));
