// Playback through Web Audio. A sound is { buffer, durationS }, and times in ms are from performance.now().

import { gettext } from "./messages.js";

export const PLAYBACK_ERROR_MESSAGE = gettext(
  "The sound could not start. Check that your headphones are connected, and try again.",
);
export const PLAYING_MESSAGE = gettext("The sound is already playing.");
const WAV_HEADER_BYTES = 44;
const KEEP_ALIVE_AMPLITUDE = 2 / 32768;
const RESUME_TIMEOUT_MS = 10_000;
const MIN_LEAD_IN_S = 0.03;
// Firefox 153 with PulseAudio deadlocks the tab if `outputLatency` or `getOutputTimestamp()` is read during an
// audio callback. Its user agent contains X11 under Wayland too.
const CAN_READ_LATENCY = !/X11.*Firefox/.test(navigator.userAgent);
let context;
let cancelPlayback = () => {};

const getOutputLatencyS = () => (CAN_READ_LATENCY && context.outputLatency) || 0;

export const isRunning = () => context?.state === "running";
export const stopPlayback = () => cancelPlayback();

/** Return the audio context for other playback, which `stopPlayback` or an interruption ends with `cancel()`. */
export function claimPlayback(cancel) {
  if (cancelPlayback !== cancel) cancelPlayback();
  cancelPlayback = cancel;
  return context;
}

/** Start or resume audio, and resolve with whether it runs. Safari requires a call from a click handler. */
export async function unlockAudio() {
  if (!context) {
    if (navigator.audioSession) navigator.audioSession.type = "playback"; // overrides an iPhone's silent switch
    context = new AudioContext();
    context.onstatechange = () => isRunning() || cancelPlayback();
    startKeepAliveNoise();
  }
  await Promise.race([context.resume(), new Promise((resolve) => setTimeout(resolve, RESUME_TIMEOUT_MS))]);
  return isRunning();
}

/** Loop inaudible noise: Bluetooth headsets suspend on digital silence, and then drop the next word's onset. */
function startKeepAliveNoise() {
  const buffer = context.createBuffer(1, context.sampleRate, context.sampleRate);
  const samples = Float32Array.from({ length: buffer.length }, () => (2 * Math.random() - 1) * KEEP_ALIVE_AMPLITUDE);
  buffer.copyToChannel(samples, 0);
  const source = new AudioBufferSourceNode(context, { buffer, loop: true });
  source.connect(context.destination);
  source.start();
}

/** Decode a 16-bit WAV file. The server pads it with zeros, so the sound ends at its last non-zero sample. */
export async function decodeSound(wavBytes) {
  const header = new DataView(wavBytes);
  const samplesPerSecond = header.getUint16(22, true) * header.getUint32(24, true); // channels times rate
  const sampleCount = new Int16Array(wavBytes, WAV_HEADER_BYTES).findLastIndex((sample) => sample !== 0) + 1;
  return { buffer: await context.decodeAudioData(wavBytes.slice(0)), durationS: sampleCount / samplesPerSecond };
}

/** Concatenate `sounds` without their padding, with `gapMs` of silence between them. */
export function joinSounds(sounds, gapMs) {
  if (sounds.length === 1) return sounds[0];
  const { sampleRate } = sounds[0].buffer;
  const gapLength = Math.round((gapMs * sampleRate) / 1000);
  const lengths = sounds.map(({ durationS }) => Math.round(durationS * sampleRate));
  const length = lengths.reduce((total, soundLength) => total + gapLength + soundLength);
  const numberOfChannels = Math.max(...sounds.map(({ buffer }) => buffer.numberOfChannels));
  const joinedBuffer = new AudioBuffer({ length, numberOfChannels, sampleRate });
  let offset = 0;
  for (const [index, { buffer }] of sounds.entries()) {
    for (let channel = 0; channel < numberOfChannels; channel++) {
      const samples = buffer.getChannelData(channel % buffer.numberOfChannels);
      joinedBuffer.copyToChannel(samples.subarray(0, lengths[index]), channel, offset);
    }
    offset += lengths[index] + gapLength;
  }
  return { buffer: joinedBuffer, durationS: length / sampleRate };
}

/**
 * Play a sound after `leadInMs`, and call `onOnset({ onsetMs, offsetMs })` when it starts.
 * Resolve with true when its end has reached the output, or with false if it is interrupted.
 */
export function playSound({ buffer, durationS }, leadInMs, onOnset = () => {}) {
  cancelPlayback();
  return new Promise((resolve) => {
    const startS = context.currentTime + Math.max(leadInMs / 1000, MIN_LEAD_IN_S);
    const source = new AudioBufferSourceNode(context, { buffer });
    const onsetMarker = new ConstantSourceNode(context, { offset: 0 }); // ends when the audio clock reaches startS
    let offsetMs;
    let finishTimer;
    const reportOnset = () => {
      if (offsetMs) return;
      const onsetMs = performance.now() + 1000 * (startS - context.currentTime + getOutputLatencyS());
      offsetMs = onsetMs + 1000 * durationS;
      onOnset({ onsetMs, offsetMs });
    };
    const finishPlayback = (isComplete) => {
      clearTimeout(finishTimer);
      source.onended = onsetMarker.onended = null;
      source.disconnect();
      onsetMarker.disconnect();
      cancelPlayback = () => {};
      resolve(isComplete);
    };
    onsetMarker.onended = reportOnset;
    source.onended = () => {
      reportOnset();
      finishTimer = setTimeout(finishPlayback, Math.ceil(offsetMs - performance.now()) + 2, true);
    };
    cancelPlayback = () => finishPlayback(false);
    for (const node of [source, onsetMarker]) node.connect(context.destination);
    source.start(startS, 0, durationS + 0.005);
    onsetMarker.start();
    onsetMarker.stop(startS);
  });
}
