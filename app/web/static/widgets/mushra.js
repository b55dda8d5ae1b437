// The MUSHRA widget: a play button and a slider for each signal, an open reference, and a loop.
//
// A trial's draft, which holds its ratings and loop, is in localStorage until it is submitted.

import { sessionPath, step } from "../connection.js";
import { createElement, setEnabled } from "../dom.js";
import { readKey } from "../keys.js";
import { formatList, formatNumber, gettext } from "../messages.js";
import { PLAYBACK_ERROR_MESSAGE, isRunning, unlockAudio } from "../player.js";
import { createSwitchingPlayer } from "../switching.js";

const MAX_RATING = 100;
const LOOP_STEP_MS = 50;
const POSITION_UPDATE_MS = 50;
const REFERENCE_KEY = "R";
const PAUSE_KEY = "P";
const DRAFT_KEY = `mushra ${sessionPath}`;
const BRACKET_KEYS = ["[", "]"];
const PLAY_KEY_HELP = gettext("Keys: a letter plays its version, and P pauses.");
const REFERENCE_KEY_HELP = gettext("Keys: a letter plays its version, R the reference, and P pauses.");
const SLIDER_KEY_HELP = gettext(
  "Arrows, Page Up and Page Down move the slider. [ and ] put the loop's start and end at the current position.",
).replace(/[[\]]/g, "\u2066$&\u2069"); // without isolation, right-to-left text would mirror the brackets
// Translators: short labels of the two sliders that bound the looped part of a recording.
const BOUNDARY_LABELS = { start: gettext("start"), end: gettext("end") };
const BOUNDARY_NAMES = { start: gettext("Loop start"), end: gettext("Loop end") };

function formatSeconds(timeMs) {
  const seconds = formatNumber(timeMs / 1000, { minimumFractionDigits: 2, maximumFractionDigits: 2 });
  return gettext("{seconds} s", { seconds });
}

function readDraft(position) {
  try {
    const draft = JSON.parse(localStorage.getItem(DRAFT_KEY));
    return draft?.step === step && draft.position === position ? draft : null;
  } catch {
    return null;
  }
}

function writeDraft(draft) {
  try {
    if (draft) localStorage.setItem(DRAFT_KEY, JSON.stringify(draft));
    else localStorage.removeItem(DRAFT_KEY);
  } catch {
    // Storage is blocked or full, so a reload resets the sliders.
  }
}

/** Build the loop's controls, which edit `loop` and then call `onChange()`. */
function createLoopControls(loop, durationMs, minLoopMs, { onChange, showMessage }) {
  const maxMs = Math.ceil(durationMs / LOOP_STEP_MS) * LOOP_STEP_MS;
  const roundDown = (timeMs) => Math.floor(timeMs / LOOP_STEP_MS) * LOOP_STEP_MS;
  const checkbox = createElement("input", { type: "checkbox", id: "loop" });
  const fields = Object.entries({ startMs: "start", endMs: "end" }).map(([key, name]) => {
    const label = { id: `loop-${name}`, "aria-label": BOUNDARY_NAMES[name] };
    const slider = createElement("input", { type: "range", max: maxMs, step: LOOP_STEP_MS, dir: "ltr", ...label });
    const readout = createElement("span", { "aria-hidden": true });
    slider.oninput = () => setBoundary(key, slider.valueAsNumber);
    slider.onchange = onChange;
    const row = createElement("label", { class: "loop-row" }, BOUNDARY_LABELS[name], slider, readout);
    return { key, slider, readout, row };
  });
  loop.endMs ??= maxMs;

  function updateFields() {
    for (const { key, slider, readout } of fields) {
      slider.value = loop[key];
      readout.textContent = formatSeconds(Math.min(loop[key], durationMs));
      slider.setAttribute("aria-valuetext", readout.textContent);
    }
  }

  function setBoundary(key, timeMs) {
    const requestedMs = roundDown(timeMs);
    loop[key] =
      key === "startMs"
        ? Math.min(requestedMs, roundDown(Math.min(loop.endMs, durationMs) - minLoopMs))
        : Math.max(requestedMs, loop.startMs + minLoopMs);
    showMessage(loop[key] === requestedMs ? "" : gettext("A loop lasts at least {seconds} s.", { seconds: minLoopMs / 1000 }));
    updateFields();
  }

  checkbox.checked = loop.isEnabled;
  checkbox.onchange = () => {
    loop.isEnabled = checkbox.checked;
    onChange();
  };
  updateFields();
  const option = createElement("label", { class: "option" }, checkbox, gettext("Loop"));
  const element = createElement("div", { class: "loop-controls" }, option, ...fields.map(({ row }) => row));
  return { element, setBoundary };
}

/** Build one trial's controls. `onSubmit(fields)` receives the response once it is complete. */
function createTrialView(trial, sounds, onSubmit) {
  const referenceCount = trial.has_reference ? 1 : 0;
  const restoredDraft = readDraft(trial.position);
  const draft = restoredDraft ?? {
    step,
    position: trial.position,
    ratings: sounds.slice(referenceCount).map(() => null),
    hasPlayedReference: !trial.has_reference,
    loop: { startMs: 0, endMs: null, isEnabled: !trial.restarts },
  };
  const player = createSwitchingPlayer(sounds, updateControls);
  let selectedIndex = null; // in `sounds`
  let onsetMs = null;
  let isSubmitted = false;

  const message = createElement("p", { id: "mushra-message", role: "status" });
  const positionBar = createElement("progress", { max: player.durationS, value: 0, "aria-hidden": true, dir: "ltr" });
  const createButton = (id, key, label) => createElement("button", { id, class: "quiet", "aria-keyshortcuts": key }, label);
  const referenceButton = createButton("reference", REFERENCE_KEY, gettext("Reference"));
  const pauseButton = createButton("pause", PAUSE_KEY, gettext("Pause"));
  const nextButton = createElement("button", { id: "next" }, gettext("Next"));
  const signals = draft.ratings.map((_, index) => createSignal(index));
  const loopControls = createLoopControls(draft.loop, player.durationS * 1000, trial.min_loop_ms, {
    onChange: applyLoop,
    showMessage,
  });

  function showMessage(text) {
    message.textContent = text;
  }

  function saveDraft() {
    if (!isSubmitted) writeDraft(draft);
  }

  function applyLoop() {
    player.setRange(draft.loop.startMs / 1000, draft.loop.endMs / 1000, draft.loop.isEnabled);
    saveDraft();
  }

  function createSignal(index) {
    const [letter, soundIndex] = [String.fromCharCode(65 + index), index + referenceCount];
    const button = createButton(`play-${letter}`, letter, letter);
    button.setAttribute("aria-label", gettext("Play {letter}", { letter }));
    const sliderName = gettext("Rating of {letter}", { letter });
    const slider = createElement("input", { type: "range", id: `rate-${letter}`, "aria-label": sliderName });
    const readout = createElement("span", { class: "rating", "aria-hidden": true });
    const track = createElement("div", { class: "track" }, slider);
    const isSelected = () => selectedIndex === soundIndex && !isSubmitted;
    const explainLock = () => isSelected() || isSubmitted || showMessage(gettext("Play {letter} to move its slider.", { letter }));
    const storeRating = () => {
      if (isSelected()) {
        draft.ratings[index] = slider.valueAsNumber;
        saveDraft();
        showMessage("");
      }
      explainLock();
      updateControls();
    };
    slider.oninput = slider.onclick = storeRating; // a click on the thumb accepts its initial value
    track.onclick = explainLock;
    button.onclick = (event) => {
      toggleSound(soundIndex);
      if (event.detail) slider.focus({ preventScroll: true }); // by pointer, so the arrow keys may follow
    };
    const row = createElement("div", { class: "signal", dir: "ltr" }, button, track, readout);
    return { letter, soundIndex, button, slider, readout, row };
  }

  function updateControls() {
    const isPlaying = (soundIndex) => player.isPlaying() && selectedIndex === soundIndex;
    for (const [index, { soundIndex, button, slider, readout, row }] of signals.entries()) {
      const rating = draft.ratings[index];
      const band = trial.labels[Math.min(Math.floor((rating / MAX_RATING) * trial.labels.length), trial.labels.length - 1)];
      slider.value = rating ?? MAX_RATING / 2;
      slider.setAttribute("aria-valuetext", rating === null ? gettext("not rated") : `${rating}, ${band}`);
      setEnabled(slider, selectedIndex === soundIndex);
      readout.textContent = rating ?? "?";
      row.classList.toggle("unrated", rating === null);
      button.setAttribute("aria-pressed", isPlaying(soundIndex));
    }
    referenceButton.setAttribute("aria-pressed", trial.has_reference && isPlaying(0));
    pauseButton.textContent = player.isPlaying() || selectedIndex === null ? gettext("Pause") : gettext("Play");
    setEnabled(pauseButton, selectedIndex !== null);
    setEnabled(nextButton, !isSubmitted && draft.hasPlayedReference && !draft.ratings.includes(null));
  }

  async function playSound(soundIndex) {
    if (!isRunning() && !(await unlockAudio())) return showMessage(PLAYBACK_ERROR_MESSAGE);
    if (isSubmitted) return;
    player.playSound(soundIndex, trial.restarts);
    selectedIndex = soundIndex;
    if (!restoredDraft) onsetMs ??= performance.now();
    draft.hasPlayedReference ||= soundIndex === 0;
    saveDraft();
    showMessage("");
    updateControls();
  }

  function toggleSound(soundIndex) {
    if (soundIndex === null) showMessage(gettext("Nothing is playing. Choose a version."));
    else if (soundIndex === selectedIndex && player.isPlaying()) player.pausePlayback();
    else playSound(soundIndex);
  }

  function submitRatings() {
    if (isSubmitted) return;
    const unrated = signals.filter((_, index) => draft.ratings[index] === null);
    if (unrated.length || !draft.hasPlayedReference) {
      const letters = formatList(unrated.map(({ letter }) => letter), "conjunction");
      showMessage(letters ? gettext("Please play and rate {letters}.", { letters }) : gettext("Please play the reference."));
      return (unrated[0]?.button ?? referenceButton).focus();
    }
    isSubmitted = true;
    updateControls();
    showMessage(gettext("Loading…"));
    writeDraft(null);
    onSubmit({ response: draft.ratings.join(), plays: 1, onset_ms: onsetMs, offset_ms: onsetMs });
  }

  /** Apply a shortcut, and return whether `key` is one. */
  function handleKey(key) {
    const signal = signals.find(({ letter }) => letter === key);
    if (signal) {
      toggleSound(signal.soundIndex);
      signal.slider.focus();
    } else if (key === REFERENCE_KEY && trial.has_reference) toggleSound(0);
    else if (key === PAUSE_KEY) toggleSound(selectedIndex);
    else if (BRACKET_KEYS.includes(key)) {
      loopControls.setBoundary(key === "[" ? "startMs" : "endMs", player.getPositionS() * 1000);
      applyLoop();
    } else return false;
    return true;
  }

  referenceButton.hidden = !trial.has_reference;
  referenceButton.onclick = () => toggleSound(0);
  pauseButton.onclick = () => toggleSound(selectedIndex);
  nextButton.onclick = submitRatings;
  player.setRange(draft.loop.startMs / 1000, draft.loop.endMs / 1000, draft.loop.isEnabled);
  updateControls();
  const bands = trial.labels.map((label) => createElement("span", { dir: "auto" }, label));
  const toolbar = createElement(
    "div",
    { class: "toolbar" },
    createElement("div", { class: "transport" }, referenceButton, pauseButton),
    positionBar,
    message,
    createElement("div", { class: "bands", dir: "ltr" }, ...bands),
  );
  const keyHelp = `${trial.has_reference ? REFERENCE_KEY_HELP : PLAY_KEY_HELP} ${SLIDER_KEY_HELP}`;
  return {
    elements: [
      loopControls.element,
      createElement("div", { class: "signals" }, toolbar, ...signals.map(({ row }) => row)),
      createElement("p", { class: "actions" }, nextButton),
      createElement("p", { class: "faint key-help" }, keyHelp),
    ],
    handleKey: (key) => !isSubmitted && handleKey(key),
    updatePosition: () => (positionBar.value = player.getPositionS()),
  };
}

export function createWidget(container, { prompt, submitResponse }) {
  const group = createElement("div", { id: "mushra", role: "group", "aria-labelledby": "prompt", tabindex: -1 });
  container.append(createElement("p", { id: "prompt", class: "prompt" }, prompt), group);
  let view = null;

  addEventListener("keydown", (event) => {
    const isBracket = BRACKET_KEYS.includes(event.key); // many layouts need AltGr or Option for these
    if (!group.offsetParent || event.repeat || event.metaKey || (!isBracket && (event.ctrlKey || event.altKey))) return;
    if (view?.handleKey(readKey(event, BRACKET_KEYS).toUpperCase())) event.preventDefault();
  });
  setInterval(() => view?.updatePosition(), POSITION_UPDATE_MS);

  return {
    showTrial(trial, sounds) {
      view = createTrialView(trial, sounds, submitResponse);
      group.replaceChildren(...view.elements);
    },
    focusControls: () => group.focus({ preventScroll: true }),
  };
}
