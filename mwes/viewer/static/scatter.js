// The map's canvas: a dot for each recording, to pan, zoom, point at and click.

import { clamp, drag } from "./dom.js";
import { Surface } from "./surface.js";

const MARGIN = 44; // pixels
const REACH = 18; // pixels within which the pointer is on a dot

/** Hues a golden angle apart, so that groups with near numbers look unlike. */
export const groupColour = (index) =>
  `oklch(${0.7 - 0.08 * (index % 2)} 0.15 ${(250 + 137.5 * index) % 360})`;

export class Scatter {
  #surface = new Surface(() => this.#paint());
  element = this.#surface.element;
  points = [];
  /** `colours` by name; `stressed` names, which the others recede from; `links` between names. Replace it whole. */
  look = {};
  #view = { x: 0.5, y: 0.5, zoom: 1 };
  #pointed = null;

  /** `onPoint(point, { x, y })`, with null on leaving it, and `onOpen(point)`. */
  constructor({ onPoint, onOpen }) {
    const point = (found) => {
      if (found !== this.#pointed) onPoint((this.#pointed = found), found && this.#onScreen(found));
      this.element.style.cursor = found ? "pointer" : "";
    };
    this.element.addEventListener("pointermove", (event) =>
      point(event.buttons ? null : this.#pointAt(event)),
    );
    this.element.addEventListener("pointerleave", () => point(null));
    this.element.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        point(null);
        this.zoom(
          Math.exp(-event.deltaY / 400),
          event.offsetX - this.#surface.width / 2,
          event.offsetY - this.#surface.height / 2,
        );
      },
      { passive: false },
    );
    this.element.addEventListener("pointerdown", (pressed) => {
      let last = pressed;
      const move = (event) => {
        this.#pan(event.clientX - last.clientX, event.clientY - last.clientY);
        last = event;
      };
      drag(pressed, move, (event) => {
        const isClick =
          event.type === "pointerup" &&
          Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) < 5;
        if (isClick && this.#pointAt(event)) onOpen(this.#pointAt(event));
      });
    });
  }

  /** About the place so many pixels from the middle. */
  zoom(factor, right = 0, down = 0) {
    this.#pan(-right, -down);
    this.#view = { ...this.#view, zoom: clamp(this.#view.zoom * factor, 1, 40) };
    this.#pan(right, down);
  }

  #pan(right, down) {
    const { x, y, zoom } = this.#view;
    const [width, height] = this.#extent();
    const inside = (place) => clamp(place, 0.5 / zoom, 1 - 0.5 / zoom);
    this.#view = { x: inside(x - right / width), y: inside(y - down / height), zoom };
  }

  #extent() {
    return [this.#surface.width, this.#surface.height].map((side) => (side - 2 * MARGIN) * this.#view.zoom);
  }

  #onScreen({ x, y }) {
    const [width, height] = this.#extent();
    return {
      x: this.#surface.width / 2 + (x - this.#view.x) * width,
      y: this.#surface.height / 2 + (y - this.#view.y) * height,
    };
  }

  #pointAt({ offsetX, offsetY }) {
    let [nearest, least] = [null, REACH];
    for (const point of this.points) {
      const { x, y } = this.#onScreen(point);
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < least) [nearest, least] = [point, distance];
    }
    return nearest;
  }

  #paint() {
    const context = this.#surface.begin(this.points, this.look, this.#view, this.#pointed);
    if (!context) return;
    const { colours, stressed, links = [] } = this.look;
    const { text, muted } = this.#surface.colours("text", "muted");
    const radius = clamp(
      (this.#surface.width / 12) * Math.sqrt(this.#view.zoom / this.points.length),
      2.5,
      7,
    );
    const places = new Map(this.points.map((point) => [point.name, this.#onScreen(point)]));
    const circle = ({ x, y }, size) => (context.beginPath(), context.arc(x, y, size, 0, 2 * Math.PI));
    for (const [name, place] of places) {
      context.globalAlpha = !stressed || stressed.has(name) ? 0.9 : 0.25;
      context.fillStyle = colours?.get(name) ?? muted;
      circle(place, radius);
      context.fill();
    }
    Object.assign(context, { globalAlpha: 0.75, strokeStyle: text, lineWidth: 1.25 });
    for (const ends of links
      .map((names) => names.map((name) => places.get(name)))
      .filter((each) => each.every(Boolean))) {
      context.beginPath();
      for (const { x, y } of ends) context.lineTo(x, y);
      context.stroke();
    }
    for (const name of [...links.flat(), this.#pointed?.name].filter((each) => places.has(each))) {
      circle(places.get(name), radius + 2);
      context.stroke();
    }
  }
}
