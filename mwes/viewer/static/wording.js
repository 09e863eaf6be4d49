// Numbers as people read them, and what the page says when it has nothing to show.

import { el } from "./dom.js";

/** 62.5 is "1:02.5". */
export function clockTime(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  const minutes = Math.floor(rounded / 60);
  return minutes < 60
    ? `${minutes}:${rest}`
    : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

export const duration = (seconds) => (seconds < 60 ? `${seconds.toFixed(1)} s` : clockTime(seconds, 0));
export const interval = ({ start, end }) => `${clockTime(start)}–${clockTime(end)}`;
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A name in parts, which the style sheet shortens in turn: its folders, then its middle, never its end. */
export function shortening(name) {
  const [, folder, middle, end] = name.match(/^(.*\/)?(.*?)(.{0,4})$/su);
  return [el("span.folder", {}, folder), el("span.middle", {}, middle), el("span.end", {}, end)];
}

export function empty(title, advice) {
  return el(".state", {}, el("h2", {}, title), el("p", {}, advice));
}

export function busy(text) {
  return el(".state.busy", { role: "status" }, el(".spinner"), el("p", {}, text));
}

export function failure(error, retry) {
  const again = retry && el("button", { onclick: retry }, "Try again");
  return el(
    ".state.failed",
    { role: "alert" },
    el("h2", {}, "That did not work"),
    el("p", {}, sentence(error)),
    again,
  );
}

/** A passing message. Returns its element, which a caller may remove sooner. */
export function notify(message) {
  const failed = message instanceof Error;
  const note = el(
    failed ? ".note.failed" : ".note",
    { role: failed ? "alert" : "status" },
    failed ? sentence(message) : message,
  );
  note.addEventListener("click", () => note.remove());
  document.querySelector(".notes").append(note);
  setTimeout(() => note.remove(), failed ? 15000 : 6000);
  return note;
}

// A message may begin with a file's name, whose case must stay.
const sentence = (error) =>
  error.message.replace(/^(the|this|a|an|no|other|motion) /, (word) => word[0].toUpperCase() + word.slice(1));
