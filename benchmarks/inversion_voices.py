"""Pitch and vowel accuracy on song and German: `python -m benchmarks.inversion_voices [--vowels ai]`.

The notes are synthesised additively and the German sentence by VocalTractLab, so both are independent of the
simulator. A note's vowel is preserved if its harmonics are nearer to that vowel's than to any other's.
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import torch
import vocaltractlab_cython as vtl
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solve_toeplitz

from babblelab.learner.inversion.fitting import fit
from babblelab.stimuli.audio import Audio, read_audio, resample_audio
from babblelab.stimuli.pitch import track_pitch
from tests.learner.inversion.vowels import score_sung_note
from tests.stimuli.singing import HOP_SIZE, SINGING_RATE_HZ, measure_pitch_error_cents

NOTES = {  # the initial and final pitch in Hz, and the duration in seconds
    "220 Hz": (220, 220, 0.4),
    "440 Hz": (440, 440, 0.4),
    "800 Hz": (800, 800, 0.4),
    "150 to 800 Hz": (150, 800, 1.0),
}
# "Die Sonne scheint über dem großen Tal", in SAMPA.
GERMAN_PHONES = "d i: z O n @ S aI n t y: b 6 d e: m g R o: s @ n t a: l"
LPC_RATE_HZ, LPC_WINDOW_SIZE, LPC_HOP_SIZE, LPC_ORDER = 10_000, 250, 100, 12


def track_f1_f2_hz(audio: Audio, frame_indices: np.ndarray) -> np.ndarray:
    """Measure F1 and F2, (frames, 2), by linear prediction with settings for a man's voice."""
    samples = np.diff(resample_audio(audio, LPC_RATE_HZ).samples.astype(float))
    windows = sliding_window_view(np.pad(samples, (LPC_WINDOW_SIZE // 2, LPC_WINDOW_SIZE)), LPC_WINDOW_SIZE)
    formants_hz = []
    for window in windows[frame_indices * LPC_HOP_SIZE] * np.hanning(LPC_WINDOW_SIZE):
        autocorrelation = np.correlate(window, window, "full")[LPC_WINDOW_SIZE - 1 :]
        coefficients = solve_toeplitz(autocorrelation[:LPC_ORDER], autocorrelation[1 : LPC_ORDER + 1])
        poles = np.roots([1, *-coefficients])
        poles_hz = np.sort(np.angle(poles[np.abs(poles) > 0.85])) * LPC_RATE_HZ / (2 * np.pi)
        formants_hz.append([*poles_hz[poles_hz > 150], np.nan, np.nan][:2])
    return np.array(formants_hz)


def synthesise_german_sentence() -> Audio:
    pause = ("", 0.1)
    phones = [(name, 0.14 if name[0] in "aeiouyO" else 0.08) for name in GERMAN_PHONES.split()]
    lines = [f"name = {name}; duration_s = {duration_s};\n" for name, duration_s in (pause, *phones, pause)]
    with tempfile.TemporaryDirectory() as directory:
        segment_path, gesture_path, audio_path = (
            Path(directory, name) for name in ("in.seg", "in.ges", "out.wav")
        )
        segment_path.write_text("".join(lines))
        vtl.phoneme_file_to_gesture_file(str(segment_path), str(gesture_path))
        vtl.gesture_file_to_audio(str(gesture_path), str(audio_path))
        return read_audio(audio_path, SINGING_RATE_HZ)


def report_notes(vowels: str) -> None:
    print("| Note | Maximum pitch error (cents) | Mean error of harmonics (dB) | Vowels preserved |")
    for name, note in NOTES.items():
        scores = np.array([score_sung_note(vowel, *note) for vowel in vowels])
        pitch_errors_cents, harmonic_errors_db, is_preserved = scores.T
        print(
            f"| {name} | {pitch_errors_cents.max():.0f} | {harmonic_errors_db.mean():.1f} "
            f"| {is_preserved.sum():.0f} of {len(vowels)} |",
            flush=True,
        )


def report_german_sentence() -> None:
    original = synthesise_german_sentence()
    resynthesis, frame_count = fit(original).audio, len(original.samples) // HOP_SIZE
    pitch = track_pitch(original, frame_count, SINGING_RATE_HZ / HOP_SIZE)
    rms = original.samples[: frame_count * HOP_SIZE].reshape(-1, HOP_SIZE).std(1)
    frame_indices = np.flatnonzero(pitch.is_voiced & (rms > rms.max() / 4))

    pitch_accuracy = (measure_pitch_error_cents(resynthesis, pitch.pitch_hz)[frame_indices] < 50).mean()
    print(
        f"German, {len(frame_indices)} loud voiced frames: pitch is within 50 cents on {pitch_accuracy:.0%}"
    )
    errors = np.abs(track_f1_f2_hz(resynthesis, frame_indices) / track_f1_f2_hz(original, frame_indices) - 1)
    print("Median errors of F1 and F2 (%):", (100 * np.median(np.nan_to_num(errors, nan=1), 0)).round(1))


@click.command()
@click.option("--vowels", default="aeiou", help="The vowels to sing, one letter each.")
def main(vowels: str) -> None:
    torch.set_num_threads(1)
    report_notes(vowels)
    report_german_sentence()


if __name__ == "__main__":
    main()
