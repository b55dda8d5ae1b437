// The registry of response widgets. A task's `widget` attribute (app/tasks/base.py) names one of them.
//
// A widget module exports `createWidget(container, { prompt, stimulusLanguage, submitResponse, showStatus })`,
// which builds its controls inside `container`. `stimulusLanguage` is the `lang` of words that listeners hear,
// and the widget's own text goes through messages.js.
//
// `submitResponse({ response })` submits the current trial; the object may also
// have `unintelligible`, `first_key_ms` and `pasted`. Until the trial has been played, the call only shows a
// message, and the page disables every element that has the attribute `data-response-control`.
//
// `createWidget` returns an object with these methods:
//   showTrial(trial, sounds)  Reset the controls. `trial` has `choices` and the keys of the task's
//                             `widget_data`, and `sounds` are the decoded sounds (see player.js).
//   focusControls()           Move the keyboard focus to the controls.
//   playSounds(sounds, leadInMs, onOnset)
//                             Optional, with the contract of `player.playSound`. It replaces the default
//                             playback, which is all sounds in order with `trial.gap_ms` between them.
//
// If the task `has_own_player`, the page plays nothing and accepts a response at any time. The widget then adds
// `plays` (1), `onset_ms` and `offset_ms` to the response.

import * as adaptive from "./adaptive.js";
import * as choice from "./choice.js";
import * as discrimination from "./discrimination.js";
import * as mushra from "./mushra.js";
import * as paired from "./paired.js";
import * as rating from "./rating.js";
import * as text from "./text.js";

export const WIDGETS = { adaptive, choice, discrimination, mushra, paired, rating, text };
