// The response widget for ABX, AX and oddity: the interval indicator above the choice buttons.

import * as choice from "./choice.js";
import { createIntervalIndicator } from "./intervals.js";

const SILENCE_AMPLITUDE = 1e-6; // far below the dither that fills every interval

/**
 * Return the [start, end] in ms of each interval of a joined sound, in which digital silence of `gapMs`
 * separates them. The server does not send these times, because durations could identify the intervals.
 */
function findSpansMs({ buffer }, gapMs) {
  const samples = buffer.getChannelData(0);
  const spansMs = [[0, 0]];
  for (let index = 0; index < samples.length; index++) {
    if (Math.abs(samples[index]) < SILENCE_AMPLITUDE) continue;
    const timeMs = (1000 * index) / buffer.sampleRate;
    if (timeMs - spansMs.at(-1)[1] > gapMs / 2) spansMs.push([timeMs, timeMs]);
    else spansMs.at(-1)[1] = timeMs;
  }
  return spansMs;
}

export function createWidget(container, options) {
  const indicator = createIntervalIndicator();
  container.append(indicator.element);
  const buttons = choice.createWidget(container, options);
  return {
    showTrial(trial, [sound]) {
      indicator.setIntervals(trial.interval_labels, { spansMs: findSpansMs(sound, trial.gap_ms) });
      buttons.showTrial(trial);
    },
    focusControls: buttons.focusControls,
    playSounds: indicator.playSounds,
  };
}
