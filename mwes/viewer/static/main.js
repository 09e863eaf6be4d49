// The frame of the page, and which view the address asks for.

import { current } from "./address.js";
import { get, keepToken, serverSource } from "./api.js";
import { Browse } from "./browse.js";
import { el, fill, iconButton } from "./dom.js";
import { acceptFiles } from "./dropping.js";
import { Explore } from "./explore.js";
import { helpButton, listen, PLAYER_HELP } from "./keyboard.js";
import { Overview } from "./overview.js";
import { theme } from "./surface.js";
import { failure } from "./wording.js";

const HELP = [
  ...PLAYER_HELP,
  ["I O", "Start and end a stretch at the playhead, and find it"],
  ["Esc", "Clear the stretch"],
  ["R", "Any order, or the same order"],
  ["M", "Also match the mirror image"],
  ["/", "Filter the recordings by name"],
  ["U", "Search with a file"],
];

function setTheme(name) {
  document.documentElement.dataset.theme = name;
  localStorage.setItem("theme", name);
}

function start(info) {
  const source = serverSource(info);
  const tabs = new Map([
    [Browse, el("a", { href: "#" }, "Browse")],
    [Overview, el("a", { href: "#view=map" }, "Map")],
  ]);
  const [upload, help] = [acceptFiles(info.max_upload_bytes), helpButton(HELP)];
  const themes = iconButton("theme", "Light or dark", () => setTheme(theme() === "dark" ? "light" : "dark"));
  const brand = el("a.brand", { href: "#" }, el("img", { src: "icon.svg", alt: "" }), "mwes");
  const title = el("h1.wide-only", { title: info.holds }, info.name);
  const main = el("main");
  document.body.prepend(
    el(
      "header.top",
      {},
      brand,
      el("nav", {}, [...tabs.values()]),
      title,
      el(".spacer"),
      upload,
      themes,
      help,
    ),
    main,
  );

  let view = null;
  function route() {
    const address = current();
    const View = address.name || address.upload ? Explore : address.view === "map" ? Overview : Browse;
    if (!(view instanceof View) || view.isSpent) fill(main, (view = new View(source, info)).element);
    for (const [its, tab] of tabs) tab.setAttribute("aria-current", its === View);
    view.show(address);
  }
  addEventListener("hashchange", route);
  listen(() => ({ ...view.keys, u: () => upload.click(), "?": () => help.click() }));
  route();
}

if (localStorage.getItem("theme")) setTheme(localStorage.getItem("theme"));
keepToken();
addEventListener("hashchange", () => current().token && location.reload());
document.body.append(el(".notes"));
get("info").then(start, (error) => document.body.prepend(failure(error, () => location.reload())));
