// Time: the one animation loop, and clocks that it advances.

import { clamp } from "./dom.js";

const animated = new Map();
let lastFrame = 0;

/** Call `step(seconds since the last frame)` on every frame, for as long as `element` is in the page. */
export function animate(element, step) {
  animated.set(step, element);
}

function frame(now) {
  const elapsed = Math.min(0.25, (now - lastFrame) / 1000); // A hidden tab gets no frames.
  lastFrame = now;
  requestAnimationFrame(frame);
  for (const [step, element] of animated) {
    if (element.isConnected) step(elapsed);
    else animated.delete(step);
  }
}
requestAnimationFrame(frame);

/** Seconds that loop from `start` to `end`, while `element` is in the page. */
export class Clock {
  time = 0;
  start = 0;
  end = Infinity;
  speed = 1;
  playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;

  constructor(element) {
    animate(element, (elapsed) => {
      if (!this.playing) return;
      this.time += elapsed * this.speed;
      if (this.time > this.end) this.time = this.start;
    });
  }

  loop(start, end) {
    Object.assign(this, { start, end, time: start });
  }

  seek(time) {
    this.time = clamp(time, this.start, this.end);
  }

  toggle() {
    this.playing = !this.playing;
  }
}
