// The sound that a page lets the listener replay freely: the calibration noise, or a task's example.

import { fetchSound } from "./connection.js";
import { getElement, isEnabled, setEnabled } from "./dom.js";
import { gettext } from "./messages.js";
import * as player from "./player.js";

const LEAD_IN_MS = 300;
const playButton = getElement("sample");
const continueButton = getElement("after-sample");
const downloadSample = () => fetchSound("sample").catch(() => null);
let wavBytes = await downloadSample();

function markPlayed() {
  playButton.dataset.played = "true";
  getElement("sample-status").textContent = "";
  if (continueButton) setEnabled(continueButton, true);
}

playButton.addEventListener("click", async () => {
  if (!isEnabled(playButton)) return;
  setEnabled(playButton, false, player.PLAYING_MESSAGE);
  const isRunning = await player.unlockAudio();
  getElement("sample-status").textContent = isRunning ? "" : player.PLAYBACK_ERROR_MESSAGE;
  try {
    wavBytes ??= await downloadSample();
    if (isRunning) await player.playSound(await player.decodeSound(wavBytes), LEAD_IN_MS, markPlayed);
  } catch {
    wavBytes = null;
    getElement("sample-status").textContent = gettext("The sound could not be loaded. Please try again.");
  }
  setEnabled(playButton, true);
});
setEnabled(playButton, true);
