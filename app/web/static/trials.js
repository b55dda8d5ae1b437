// Runs a block of trials for any task. The server holds the position, and this page never receives a target.

import { askConfidence, hasConfidenceScale } from "./confidence.js";
import {
  STALE_STEP,
  SUPERSEDED_TAB,
  fetchSound,
  loadCurrentStep,
  postContent,
  reloadWithNotice,
  sessionPath,
  step,
} from "./connection.js";
import { findStatus, getElement, isEnabled, setEnabled } from "./dom.js";
import { gettext, ngettext } from "./messages.js";
import { deferEvent, flushOutbox, initialFlush, sendEvent } from "./outbox.js";
import * as player from "./player.js";
import { WIDGETS } from "./widgets/index.js";

const REPLAY_LEAD_IN_MS = 150;
const DEFAULT_GAP_MS = 500;
const FEEDBACK_DURATION_MS = 900;
const MANUAL_PLAY_KEY = `manual ${sessionPath}`;
const HEARD_POSITION_KEY = `heard ${sessionPath} ${step}`;
const LOADING_MESSAGE_DELAY_MS = 1000;
const LOADING_MESSAGE = gettext("The sounds are still loading. Please wait.");
const SAVING_MESSAGE = gettext("Your answer has been taken. Please wait for the next trial.");
const RELOAD_MESSAGE = gettext("This page was out of date or a sound could not be loaded, so it has been reloaded.");
const EARLY_RESPONSE_MESSAGE = gettext("Please listen to the whole sound before you answer.");
const NO_PLAYS_MESSAGE = gettext("This sound cannot be played again. Please give your best answer.");
const ALREADY_PLAYED_MESSAGE = gettext("This sound has already been played. Please give your best answer.");
const PANEL_IDS = ["intro", "trial", "confidence", "break", "superseded"];

const blockData = getElement("trial").dataset;
const trialCount = Number(blockData.total);
const initialPosition = Number(blockData.position);
const prefetchCount = Number(blockData.prefetchCount);
const maxPlays = Number(blockData.maxPlays);
const leadInMs = Number(blockData.leadInMs);
const breakInterval = Number(blockData.breakEvery);
const hasOwnPlayer = blockData.hasOwnPlayer === "true";

const startButton = getElement("start");
const playButton = getElement("play");
const manualPlayCheckbox = getElement("manual-play");
const tabChannel = new BroadcastChannel(sessionPath);
const downloads = new Map(); // position -> one promise per sound, of its WAV file or null
const widget = WIDGETS[blockData.widget].createWidget(getElement("widget"), {
  prompt: blockData.prompt,
  stimulusLanguage: blockData.stimulusLanguage,
  submitResponse,
  showStatus,
});
let isSuperseded = false;
let canRespond = false;
let hasLeftPage = false;
let resolveResponse = null; // null between a response and the next trial

function showPanel(panelId) {
  for (const id of PANEL_IDS) getElement(id).hidden = id !== panelId;
}

/** On a small screen, the previous response may have scrolled the start of the trial out of view. */
function scrollToTrial() {
  const { top, bottom } = getElement("trial").getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) getElement("trial").scrollIntoView();
}

function showStatus(message) {
  getElement("status").textContent = message;
}

function setResponsesEnabled(enabled) {
  canRespond = enabled;
  if (enabled && getElement("status").textContent === EARLY_RESPONSE_MESSAGE) showStatus("");
  for (const control of document.querySelectorAll("[data-response-control]")) setEnabled(control, enabled);
}

/** Explain why input between two trials has no effect, unless feedback or another message is showing. */
function showSavingStatus() {
  if (!resolveResponse && !getElement("status").textContent) showStatus(SAVING_MESSAGE);
}

function submitResponse(fields) {
  if (!resolveResponse) return showSavingStatus();
  if (!canRespond) return showStatus(EARLY_RESPONSE_MESSAGE);
  showStatus("");
  setResponsesEnabled(false);
  resolveResponse({ ...fields, left_page: hasLeftPage, submit_ms: performance.now() });
  resolveResponse = null;
}

function updatePlayButton(plays, isPlaying) {
  const remainingPlays = maxPlays - plays;
  playButton.textContent = isPlaying ? gettext("Playing…") : plays ? gettext("Play again") : gettext("Play");
  playButton.classList.toggle("playing", isPlaying);
  const reason = isPlaying ? player.PLAYING_MESSAGE : NO_PLAYS_MESSAGE;
  setEnabled(playButton, !isPlaying && remainingPlays > 0, reason);
  getElement("plays").textContent = remainingPlays
    ? ngettext("{count} play left", "{count} plays left", remainingPlays)
    : gettext("No plays left");
}

/** Download the sounds of the trial at `position`, and prefetch as many for each of the following trials. */
function downloadSounds({ position, sound_count: soundCount = 1 }) {
  for (const key of downloads.keys()) if (key < position) downloads.delete(key);
  const downloadTrial = (key) => {
    const promises = downloads.get(key) ?? [];
    while (promises.length < soundCount) promises.push(fetchSound(key, promises.length).catch(() => null));
    downloads.set(key, promises);
    return Promise.all(promises.slice(0, soundCount));
  };
  const prefetchTrials = () => {
    for (let key = position + 1; key <= Math.min(position + prefetchCount, trialCount - 1); key++) downloadTrial(key);
  };
  const download = downloadTrial(position);
  if (hasOwnPlayer) download.then(prefetchTrials); // its many long sounds need the whole bandwidth
  else prefetchTrials();
  return download;
}

async function deactivateTab() {
  isSuperseded = true;
  player.stopPlayback();
  showPanel("superseded");
  getElement("reclaim").focus();
  getElement("outbox-status").textContent = gettext("Sending your last answer…");
  await flushOutbox();
  getElement("outbox-status").textContent = getElement("unsaved").hidden ? gettext("Your answers are saved.") : "";
}

const handleRejection = (error) =>
  error.message === SUPERSEDED_TAB ? deactivateTab() : reloadWithNotice(RELOAD_MESSAGE);

/** Present one trial, send its response, and resolve with the server's next trial. */
async function runTrial(trial) {
  const loadingTimer = setTimeout(() => findStatus()?.replaceChildren(LOADING_MESSAGE), LOADING_MESSAGE_DELAY_MS);
  const wavFiles = await downloadSounds(trial);
  clearTimeout(loadingTimer);
  if (wavFiles.includes(null)) throw new Error(STALE_STEP);
  const sounds = await Promise.all(wavFiles.map(player.decodeSound));
  if (isSuperseded) throw new Error(SUPERSEDED_TAB);

  const trialKey = { step, position: trial.position, tab: trial.tab };
  const isManualPlay = manualPlayCheckbox.checked;
  let { plays } = trial;
  let firstPlayTimes = { onset_ms: null, offset_ms: null }; // remain null if a reload followed the first play
  let isAnswered = false;

  function recordPlay({ onsetMs, offsetMs }) {
    if (!plays) firstPlayTimes = { onset_ms: onsetMs, offset_ms: offsetMs };
    plays += 1;
    if (plays === 1 && maxPlays > 1) deferEvent("play", { ...trialKey, plays }, handleRejection);
    else sendEvent("play", { ...trialKey, plays }).catch(handleRejection);
    updatePlayButton(plays, true);
  }

  function playSounds(delayMs) {
    if (widget.playSounds) return widget.playSounds(sounds, delayMs, recordPlay);
    return player.playSound(player.joinSounds(sounds, trial.gap_ms ?? DEFAULT_GAP_MS), delayMs, recordPlay);
  }

  async function playTrial() {
    updatePlayButton(plays, true);
    showStatus("");
    if (!isManualPlay) widget.focusControls();
    if (!(await player.unlockAudio())) showStatus(player.PLAYBACK_ERROR_MESSAGE);
    else if (!isAnswered && !isSuperseded) {
      const isComplete = await playSounds(plays ? REPLAY_LEAD_IN_MS : leadInMs);
      if (isComplete) sessionStorage.setItem(HEARD_POSITION_KEY, trial.position);
      else if (!player.isRunning()) showStatus(gettext("The sound was interrupted. Check that your headphones are connected."));
    }
    if (isAnswered) return;
    updatePlayButton(plays, false);
    setResponsesEnabled(plays > 0);
    if (isManualPlay && plays) widget.focusControls();
  }

  const responsePromise = new Promise((resolve) => (resolveResponse = resolve));
  hasLeftPage = false;
  showPanel("trial");
  widget.showTrial(trial, sounds);
  scrollToTrial();
  getElement("progress").value = trial.position;
  getElement("count").textContent = gettext("{number} of {total}", { number: trial.position + 1, total: trialCount });
  showStatus("");
  playButton.onclick = () => (isAnswered ? showSavingStatus() : isEnabled(playButton) && playTrial());
  updatePlayButton(plays, false);
  setResponsesEnabled(plays > 0 || hasOwnPlayer);
  if (plays >= maxPlays && !hasOwnPlayer) showStatus(ALREADY_PLAYED_MESSAGE);
  if (plays || hasOwnPlayer) widget.focusControls();
  else if (isManualPlay || document.hidden || !player.isRunning()) playButton.focus();
  else playTrial();

  const responseFields = await responsePromise;
  isAnswered = true;
  player.stopPlayback();
  if (hasConfidenceScale) {
    showPanel("confidence");
    responseFields.confidence = await askConfidence();
    showPanel("trial");
  }
  return sendEvent("answer", { ...trialKey, plays, ...firstPlayTimes, ...responseFields });
}

async function showFeedback(message) {
  showStatus(message);
  await new Promise((resolve) => setTimeout(resolve, FEEDBACK_DURATION_MS));
}

async function runBreak() {
  showPanel("break");
  getElement("resume").focus();
  await new Promise((resolve) => (getElement("resume").onclick = resolve));
  await player.unlockAudio();
}

async function runBlock() {
  tabChannel.postMessage("begun");
  getElement("notice").hidden = true;
  await flushOutbox(); // another tab may have added plays or a response since this page loaded
  const heardPosition = JSON.parse(sessionStorage.getItem(HEARD_POSITION_KEY));
  let trial = await postContent(`begin/${step}`, { heard_position: heardPosition });
  if (trial.is_replaced) downloads.delete(trial.position); // the page has prefetched the interrupted sound
  while (!trial.over) {
    trial = await runTrial(trial);
    if (trial.feedback) await showFeedback(trial.feedback);
    if (!trial.over && !isSuperseded && breakInterval && trial.position % breakInterval === 0) {
      downloadSounds(trial);
      await runBreak();
    }
  }
  await loadCurrentStep();
}

async function startBlock() {
  if (!isEnabled(startButton)) return;
  const exampleButton = getElement("sample");
  if (exampleButton && !exampleButton.dataset.played && !initialPosition) {
    getElement("sample-status").textContent = gettext("Please play the example first.");
    return;
  }
  setEnabled(startButton, false, LOADING_MESSAGE);
  player.stopPlayback();
  if (hasOwnPlayer) getElement("sample-status").textContent = gettext("Loading…");
  if (await player.unlockAudio()) return runBlock().catch(handleRejection);
  getElement("sample-status").textContent = player.PLAYBACK_ERROR_MESSAGE;
  setEnabled(startButton, true);
}

addEventListener("blur", () => (hasLeftPage = true));
tabChannel.onmessage = () => getElement("intro").hidden && deactivateTab();
getElement("widget").addEventListener("input", showSavingStatus);
getElement("reclaim").onclick = loadCurrentStep;
manualPlayCheckbox.checked = sessionStorage.getItem(MANUAL_PLAY_KEY) === "true";
manualPlayCheckbox.onchange = () => sessionStorage.setItem(MANUAL_PLAY_KEY, manualPlayCheckbox.checked);
startButton.onclick = startBlock;

if (await initialFlush) {
  await loadCurrentStep(); // the position on this page is out of date
} else {
  downloadSounds({ position: initialPosition });
  setEnabled(startButton, true);
}
