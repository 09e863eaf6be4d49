// A recording's movement as bars: like movement has like hues, and telling movement stands tall.

const COLOURS = Array.from({ length: 36 }, (_, index) => `oklch(0.72 0.125 ${10 * index})`);
const LEAST_BAR_PIXELS = 3;

/** The seconds from `start` to `end` fill the width. */
export function drawStrip(context, { start: origin, step, hues, heights }, { start, end }, width, height) {
  const pixels = width / (end - start);
  const stride = Math.ceil(LEAST_BAR_PIXELS / (step * pixels));
  const bar = stride * step * pixels;
  const first = Math.max(0, stride * Math.floor((start - origin) / step / stride));
  for (let index = first; index < hues.length && origin + index * step < end; index += stride) {
    let tallest = index;
    for (let other = index + 1; other < index + stride; other++) if (heights[other] > heights[tallest]) tallest = other;
    const tall = height * (0.08 + (0.8 * heights[tallest]) / 100);
    context.fillStyle = COLOURS[Math.floor(hues[tallest] / 10) % 36];
    context.fillRect((origin + index * step - start) * pixels, (height - tall) / 2, bar - 1, tall);
  }
}
