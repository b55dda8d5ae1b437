// The read-aloud recording. It is uploaded as PCM WAV, because MediaRecorder formats differ between browsers.

import { NO_ROOM, STALE_STEP, loadCurrentStep, postContent, reloadWithNotice } from "./connection.js";
import { getElement, isEnabled, setEnabled } from "./dom.js";
import { gettext } from "./messages.js";

const UPLOAD_RATE_HZ = 24_000;
const WAV_HEADER_BYTES = 44;
const METER_DECAY = 0.98; // per block of samples
const recordButton = getElement("record");
const sendButton = getElement("send");
const levelMeter = getElement("level");
const reviewPanel = getElement("review");
const playbackElement = getElement("playback");
const maxDurationS = Number(recordButton.dataset.maxS);
const takes = []; // the WAV blobs that the server has not rejected, oldest first
let stopRecording = null;

function showStatus(message) {
  getElement("status").textContent = message;
}

function showLatestTake() {
  URL.revokeObjectURL(playbackElement.src);
  if (takes.length) playbackElement.src = URL.createObjectURL(takes.at(-1));
  reviewPanel.hidden = !takes.length;
}

/** Report that a take has failed, and return to the one before it, if any. */
function showTakeError(message) {
  showStatus(takes.length ? gettext("{error} Or send your previous recording, below.", { error: message }) : message);
  showLatestTake();
}

/** Record, and resolve with the sample blocks and, unless the listener pressed Stop, why the recording ended. */
async function captureBlocks(context) {
  const constraints = { channelCount: 1, echoCancellation: false, noiseSuppression: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio: constraints });
  const blocks = [];
  let cutoffMessage;
  try {
    await context.audioWorklet.addModule("/static/capture.js");
    const captureNode = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit" });
    context.createMediaStreamSource(stream).connect(captureNode).connect(context.destination); // outputs silence
    await context.resume();
    recordButton.textContent = gettext("Stop recording");
    setEnabled(recordButton, true);
    levelMeter.hidden = false;
    showStatus(gettext("Recording. Read the passage, then press Stop."));
    cutoffMessage = await new Promise((resolve) => {
      stopRecording = () => resolve("");
      stream.getTracks()[0].onended = () => resolve(gettext("The recording was cut off: the microphone was disconnected."));
      captureNode.port.onmessage = ({ data: samples }) => {
        blocks.push(samples);
        const durationS = (blocks.length * samples.length) / context.sampleRate;
        levelMeter.value = Math.max(METER_DECAY * levelMeter.value, ...samples);
        levelMeter.dataset.seconds = Math.floor(durationS);
        if (durationS >= maxDurationS) {
          resolve(gettext("The recording was cut off at the limit of {limit} seconds.", { limit: maxDurationS }));
        }
      };
    });
    captureNode.port.onmessage = null;
  } finally {
    // An open microphone keeps a headset in mono, in which the headphone screens cannot be passed.
    stream.getTracks().forEach((track) => track.stop());
    stopRecording = null;
  }
  return { blocks, cutoffMessage };
}

/** Concatenate `blocks`, and resample them from `rateHz` to UPLOAD_RATE_HZ. */
async function buildWavBlob(blocks, rateHz) {
  const length = Math.max(1, blocks.reduce((total, block) => total + block.length, 0));
  const buffer = new AudioBuffer({ length, sampleRate: rateHz });
  let offset = 0;
  for (const block of blocks) {
    buffer.copyToChannel(block, 0, offset);
    offset += block.length;
  }
  const decoder = new OfflineAudioContext(1, 1, UPLOAD_RATE_HZ); // decodeAudioData has the best resampler
  return new Blob([encodeWav(await decoder.decodeAudioData(encodeWav(buffer)))], { type: "audio/wav" });
}

/** Encode a mono AudioBuffer as a 16-bit WAV file. */
function encodeWav(buffer) {
  const samples = buffer.getChannelData(0);
  const dataBytes = 2 * samples.length;
  const wavBytes = new ArrayBuffer(WAV_HEADER_BYTES + dataBytes);
  new Uint8Array(wavBytes).set(new TextEncoder().encode("RIFF....WAVEfmt ....................data"));
  const header = new DataView(wavBytes);
  header.setUint32(4, wavBytes.byteLength - 8, true); // RIFF chunk size
  header.setUint32(16, 16, true); // format chunk size
  header.setUint16(20, 1, true); // PCM
  header.setUint16(22, 1, true); // channel count
  header.setUint32(24, buffer.sampleRate, true);
  header.setUint32(28, 2 * buffer.sampleRate, true); // bytes per second
  header.setUint16(32, 2, true); // bytes per frame
  header.setUint16(34, 16, true); // bits per sample
  header.setUint32(40, dataBytes, true);
  const pcm = samples.map((sample) => Math.round(32767 * Math.max(-1, Math.min(1, sample))));
  new Int16Array(wavBytes, WAV_HEADER_BYTES).set(pcm);
  return wavBytes;
}

recordButton.addEventListener("click", async () => {
  if (!isEnabled(recordButton)) return;
  if (stopRecording) return stopRecording();
  setEnabled(recordButton, false, gettext("Waiting for the microphone. Please allow it if your browser asks."));
  playbackElement.pause();
  reviewPanel.hidden = true;
  const context = new AudioContext();
  try {
    const { blocks, cutoffMessage } = await captureBlocks(context);
    takes.push(await buildWavBlob(blocks, context.sampleRate));
    showLatestTake();
    const advice = gettext("Listen back if you like. Then send it, or record it again.");
    showStatus(`${cutoffMessage} ${advice}`.trim());
  } catch {
    showTakeError(
      gettext("The microphone could not be used. Allow this site to use it, in the browser's address bar, and try again."),
    );
  }
  context.close();
  levelMeter.hidden = true;
  recordButton.textContent = takes.length ? gettext("Record again") : gettext("Start recording");
  recordButton.classList.toggle("quiet", takes.length > 0);
  setEnabled(recordButton, true);
});

sendButton.addEventListener("click", async () => {
  if (!isEnabled(sendButton)) return;
  setEnabled(sendButton, false);
  showStatus(gettext("Sending…"));
  const take = takes.at(-1);
  try {
    await postContent("recording", take);
    await loadCurrentStep();
  } catch (error) {
    if (error.message === STALE_STEP) return loadCurrentStep(); // an earlier attempt was stored
    if (!error.message) return reloadWithNotice(gettext("The recording could not be saved. Please record it again."));
    if (error.message === NO_ROOM) {
      showStatus(gettext("Too many people are sending recordings just now. Please wait a minute, and send yours again."));
      return setEnabled(sendButton, true);
    }
    takes.splice(takes.indexOf(take), 1);
    showTakeError(error.message);
    setEnabled(sendButton, true);
    recordButton.focus();
  }
});
setEnabled(recordButton, true);
