// The response widget for adaptive tracks: a keypad, a closed set or a text box, as the first trial requires.

import * as choice from "./choice.js";
import * as keypad from "./keypad.js";
import * as text from "./text.js";

export function createWidget(container, options) {
  let widget;
  return {
    showTrial(trial, sounds) {
      widget ??= (trial.digit_count ? keypad : trial.choices ? choice : text).createWidget(container, options);
      widget.showTrial(trial, sounds);
    },
    focusControls: () => widget.focusControls(),
  };
}
