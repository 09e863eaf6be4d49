// A recording's movement as bars: like movement has like hues, and telling movement stands tall.

import { clamp } from "./dom.js";

const COLOURS = Array.from({ length: 36 }, (_, index) => `oklch(0.72 0.125 ${10 * index})`);
const BAR_PIXELS = 4;

/** The seconds from `start` to `end` fill the width. A bar shows the tallest of the columns under it. */
export function drawStrip(context, { start: origin, step, hues, heights }, { start, end }, width, height) {
  const seconds = (BAR_PIXELS * (end - start)) / width;
  const columnAt = (time) => clamp(Math.floor((time - origin) / step), 0, hues.length - 1);
  const first = Math.floor(start / seconds); // Bars keep their times, so that panning does not flicker.
  for (let bar = 0; bar * BAR_PIXELS < width; bar++) {
    let tallest = columnAt((first + bar + 0.5) * seconds);
    for (
      let column = columnAt((first + bar) * seconds);
      column < columnAt((first + bar + 1) * seconds);
      column++
    ) {
      if (heights[column] > heights[tallest]) tallest = column;
    }
    const tall = height * (0.08 + (0.8 * heights[tallest]) / 100);
    context.fillStyle = COLOURS[Math.floor(hues[tallest] / 10) % 36];
    context.fillRect(bar * BAR_PIXELS, (height - tall) / 2, BAR_PIXELS - 1, tall);
  }
}
