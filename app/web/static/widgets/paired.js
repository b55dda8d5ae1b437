// The response widget for comparison and preference: the interval indicator above the choice buttons.

import * as choice from "./choice.js";
import { createIntervalIndicator } from "./intervals.js";

const MAX_ROW_CHOICE_COUNT = 3; // more choices are a scale, which is laid out as a column

export function createWidget(container, options) {
  const indicator = createIntervalIndicator();
  container.append(indicator.element);
  const buttons = choice.createWidget(container, options);
  return {
    showTrial(trial) {
      container.className = trial.choices.length > MAX_ROW_CHOICE_COUNT ? "comparison" : "preference";
      indicator.setIntervals(trial.interval_labels, { gapMs: trial.gap_ms });
      buttons.showTrial(trial);
    },
    focusControls: buttons.focusControls,
    playSounds: indicator.playSounds,
  };
}
