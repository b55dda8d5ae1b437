"""Renders gestures to audio. VocalTractLab synthesises all output audio, which is then only scaled."""

from pathlib import Path

import numpy as np

from babblelab.learner.controls import SYNTHESIS_RATE_HZ, Float32Array
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.gesture_file import load_gesture_speaker, read_gesture
from babblelab.learner.vtl_files import detect_vtl_format, synthesise_vtl_file
from babblelab.stimuli.audio import Audio, write_audio
from babblelab.stimuli.errors import InputError

PEAK_AMPLITUDE = 0.5


def render(gesture: Path | str, out: Path | str | None = None, *, speaker: Path | str | None = None) -> Audio:
    """Synthesise a gesture file, or a VocalTractLab gestural score or tract sequence, with VocalTractLab.

    An unedited gesture file reproduces its token's audio, sample for sample.

    Args:
        gesture: The path of a `.gesture.json` file, a `.ges` score or a tract sequence. A gesture file's
            speaker is the `speaker.xml` in the same directory or, if there is none, the one that it names.
        out: The path of a new audio file to write. With None, nothing is written.
        speaker: The name or file of the speaker of a score or a tract sequence. None selects the speaker file
            in the same directory or, if there is none, "adult".

    Returns:
        The audio, at 44.1 kHz with a peak amplitude of 0.5.

    Raises:
        InputError: The file or the speaker is invalid or unsupported, `out` exists, or the synthesis
            diverged.
    """
    if out is not None and Path(out).exists():
        raise InputError(f"{out} already exists. Choose a new output path.")
    if vtl_format := detect_vtl_format(Path(gesture)):
        waveform = synthesise_vtl_file(Path(gesture), vtl_format, speaker)
    else:
        controls = read_gesture(gesture).build_gestures().sample_controls()
        if speaker is not None:
            raise InputError(f"{gesture} is a gesture file, which names its own speaker. Omit --speaker.")
        waveform = VtlEngine(load_gesture_speaker(Path(gesture))).synthesise_waveforms(*controls)[0]
    if not np.isfinite(waveform).all():
        raise InputError(
            f"VocalTractLab produced non-finite samples for {gesture}. "
            "Move its targets closer to typical values."
        )
    audio = normalise_peak(waveform)
    if out is not None:
        write_audio(out, audio)
    return audio


def normalise_peak(waveform: Float32Array) -> Audio:
    """Scale a waveform from VocalTractLab to `PEAK_AMPLITUDE`."""
    gain = PEAK_AMPLITUDE / max(float(np.abs(waveform).max()), 1e-9)
    return Audio(waveform * np.float32(gain), SYNTHESIS_RATE_HZ)
