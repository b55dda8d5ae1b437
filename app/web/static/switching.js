// Playback that switches between sounds of equal duration, and loops a part of them.
//
// A switch fades one sound out and then the next one in, so that two sounds never overlap. Each pass of a loop
// has the same fades. Times are in frames of the audio clock, and positions in frames from the sounds' start.

import { claimPlayback } from "./player.js";

const FADE_S = 0.005;
const MIN_LOOKAHEAD_S = 0.03; // an event that reaches the audio thread late would lose its fade
const FIREFOX_LOOKAHEAD_S = 0.08; // it reports no `baseLatency`, and its `currentTime` lags by 30 ms or more
const CURVE_LENGTH = 129;

const computeFadeGain = (fraction) => (1 - Math.cos(Math.PI * fraction)) / 2;
const FADE_IN_CURVE = Float32Array.from({ length: CURVE_LENGTH }, (_, i) => computeFadeGain(i / (CURVE_LENGTH - 1)));
const FADE_OUT_CURVE = FADE_IN_CURVE.slice().reverse();

/** Copy the frames from `start` to `end` of a mono buffer, with a fade of `fadeLength` frames at each end. */
function copyExcerpt(buffer, start, end, fadeLength) {
  const samples = buffer.getChannelData(0).slice(start, end);
  for (let index = 0; index < fadeLength; index++) {
    const gain = computeFadeGain(index / fadeLength);
    samples[index] *= gain;
    samples[samples.length - 1 - index] *= gain;
  }
  const excerpt = new AudioBuffer({ length: samples.length, sampleRate: buffer.sampleRate });
  excerpt.copyToChannel(samples, 0);
  return excerpt;
}

/** Create a player of `sounds` (see player.js). It calls `onStop()` whenever playback ends or is paused. */
export function createSwitchingPlayer(sounds, onStop) {
  const { sampleRate } = sounds[0].buffer;
  const frameCount = Math.min(...sounds.map(({ buffer }) => buffer.length));
  const fadeLength = Math.round(FADE_S * sampleRate);
  let range = { start: 0, end: frameCount, isLooping: true };
  let context = null;
  let voice = null; // the sound that is playing, or is scheduled to
  let pausedPosition = 0;
  let earliestTime = 0; // the end of the last scheduled fade

  function getPosition(time) {
    if (!voice) return pausedPosition;
    const { start, end, isLooping } = voice.range;
    const offset = voice.position - start + Math.max(time - voice.time, 0);
    return start + (isLooping ? offset % (end - start) : Math.min(offset, end - start));
  }

  /** Fade out the voice, if any, and return the first time at which another may start. */
  function releaseVoice() {
    const lookaheadS = context.baseLatency ? Math.max(MIN_LOOKAHEAD_S, 2 * context.baseLatency) : FIREFOX_LOOKAHEAD_S;
    const time = Math.max(Math.ceil((context.currentTime + lookaheadS) * sampleRate), earliestTime);
    if (!voice) return time;
    earliestTime = time + fadeLength;
    const { source, fadeOut } = voice;
    fadeOut.gain.setValueCurveAtTime(FADE_OUT_CURVE, time / sampleRate, fadeLength / sampleRate);
    source.stop(earliestTime / sampleRate);
    pausedPosition = getPosition(earliestTime);
    voice = null;
    return earliestTime;
  }

  function pausePlayback() {
    if (!voice) return;
    releaseVoice();
    onStop();
  }

  /** Switch to the sound at `index`, at the current position or else at the start of the range. */
  function playSound(index, shouldRestart = false) {
    context = claimPlayback(pausePlayback);
    const { start, end, isLooping } = range;
    const buffer = copyExcerpt(sounds[index].buffer, start, end, fadeLength);
    const source = new AudioBufferSourceNode(context, { buffer, loop: isLooping });
    const [fadeIn, fadeOut] = [new GainNode(context, { gain: 0 }), new GainNode(context)];
    source.connect(fadeIn).connect(fadeOut).connect(context.destination);
    const time = releaseVoice();
    const position = shouldRestart || pausedPosition < start || pausedPosition >= end ? start : pausedPosition;
    // At the start, the excerpt has its own fade.
    if (position === start) fadeIn.gain.value = 1;
    else fadeIn.gain.setValueCurveAtTime(FADE_IN_CURVE, time / sampleRate, fadeLength / sampleRate);
    source.start(time / sampleRate, (position - start) / sampleRate);
    earliestTime = time + fadeLength;
    voice = { index, source, fadeOut, time, position, range };
    source.onended = () => {
      fadeOut.disconnect();
      if (voice?.source !== source) return;
      voice = null;
      pausedPosition = range.start;
      onStop();
    };
  }

  return {
    durationS: frameCount / sampleRate,
    playSound,
    pausePlayback,
    isPlaying: () => voice !== null,
    getPositionS: () => getPosition(Math.round((context?.currentTime ?? 0) * sampleRate)) / sampleRate,
    /** Restrict playback to the part from `startS` to `endS`. */
    setRange(startS, endS, isLooping) {
      const end = Math.min(Math.round(endS * sampleRate), frameCount);
      range = { start: Math.round(startS * sampleRate), end, isLooping };
      if (voice) playSound(voice.index);
    },
  };
}
