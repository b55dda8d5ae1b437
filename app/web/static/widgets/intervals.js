// A row of labels, such as A, B and X, that highlights which interval of a trial is playing.
//
//   const indicator = createIntervalIndicator();
//   container.append(indicator.element);
//   In the widget's showTrial:   indicator.setIntervals(["A", "B"], { gapMs: trial.gap_ms });
//   As the widget's playSounds:  indicator.playSounds

import { createElement } from "../dom.js";
import { gettext } from "../messages.js";
import { joinSounds, playSound } from "../player.js";

const DEFAULT_GAP_MS = 500;

/** Return the [start, end] in ms of each of `sounds`, when they are joined with `gapMs` between them. */
function computeSpansMs(sounds, gapMs) {
  let endMs = -gapMs;
  return sounds.map(({ durationS }) => {
    const startMs = endMs + gapMs;
    endMs = startMs + 1000 * durationS;
    return [startMs, endMs];
  });
}

export function createIntervalIndicator() {
  const name = gettext("Order of the sounds");
  const element = createElement("ol", { class: "intervals", "aria-label": name, translate: "no", dir: "ltr" });
  let timing = {};

  /** Schedule the highlight of each interval, and return the timer IDs. */
  function scheduleHighlights(spansMs, onsetMs) {
    const delayMs = onsetMs - performance.now();
    return [...element.children].flatMap((label, index) =>
      (spansMs[index] ?? []).map((timeMs, isEnd) =>
        setTimeout(() => label.classList.toggle("playing", !isEnd), delayMs + timeMs),
      ),
    );
  }

  return {
    element,

    /**
     * Show one of `labels` per interval. Each sound is one interval, and `gapMs` separates them. If the server
     * has joined the intervals into one sound, `spansMs` gives the [start, end] of each.
     */
    setIntervals(labels, { gapMs = DEFAULT_GAP_MS, spansMs } = {}) {
      timing = { gapMs, spansMs };
      element.replaceChildren(...labels.map((label) => createElement("li", { dir: "auto" }, label)));
    },

    /** Play `sounds` in order and highlight their labels, with the contract of `player.playSound`. */
    async playSounds(sounds, leadInMs, onOnset) {
      const spansMs = timing.spansMs ?? computeSpansMs(sounds, timing.gapMs);
      const labels = [...element.children];
      let timerIds = [];
      const isComplete = await playSound(joinSounds(sounds, timing.gapMs), leadInMs, (times) => {
        timerIds = scheduleHighlights(spansMs, times.onsetMs);
        onOnset(times);
      });
      for (const timerId of timerIds) clearTimeout(timerId);
      for (const label of labels) label.classList.remove("playing");
      return isComplete;
    },
  };
}
