"""The VocalTractLab engine.

The library's state is global to the process, so parallel synthesis needs processes rather than threads.
"""

import tempfile
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import vocaltractlab_cython as api

from babblelab.learner.controls import SAMPLES_PER_STATE, TRACT_CONTROLS, Float32Array
from babblelab.learner.engines.engine import TUBE_SECTION_COUNT, TubeGeometry
from babblelab.learner.speakers.speaker import Speaker

# VocalTractLab's codes for the articulator that bounds a tube section.
TONGUE_CODE, LOWER_LIP_CODE = 1, 3


@lru_cache(maxsize=1)
def activate_speaker(speaker: Speaker) -> None:
    """Load `speaker` into the library, unless it is already the active speaker."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "active.speaker"
        path.write_text(speaker.xml, encoding="utf-8")
        api.VocalTractLabApi._close()  # the library has no public way to change the speaker
        api.VocalTractLabApi._initialize(str(path))
    api.calculate_tongueroot_automatically(True)


class VtlEngine:
    """The reference `Engine`. It takes about one second to synthesise one second of audio."""

    def __init__(self, speaker: Speaker) -> None:
        self.speaker = speaker

    def compute_tubes(self, tract: Float32Array) -> TubeGeometry:
        """Compute the tube geometry of each shape in `tract` (..., tract controls)."""
        activate_speaker(self.speaker)
        tube_states = [
            api.tract_state_to_tube_state(state, fast_calculation=True)
            for state in tract.reshape(-1, len(TRACT_CONTROLS)).astype(np.float64)
        ]

        def stack_field(key: str, *trailing_shape: int) -> Float32Array:
            values = np.array([state[key] for state in tube_states], np.float32)
            return values.reshape((*tract.shape[:-1], *trailing_shape))

        articulators = stack_field("tube_articulator", TUBE_SECTION_COUNT)
        indices = np.arange(TUBE_SECTION_COUNT, dtype=np.float32)
        return TubeGeometry(
            area_cm2=stack_field("tube_area", TUBE_SECTION_COUNT),
            length_cm=stack_field("tube_length", TUBE_SECTION_COUNT),
            incisors_cm=stack_field("incisor_position"),
            tongue_end=np.where(articulators == TONGUE_CODE, indices + 1, 0).max(-1),
            lip_start=np.where(articulators == LOWER_LIP_CODE, indices, TUBE_SECTION_COUNT).min(-1),
        )

    def synthesise_waveforms(self, tract: Float32Array, glottis: Float32Array) -> Float32Array:
        """Synthesise waveforms (candidates, samples) from controls (candidates, states, controls)."""
        activate_speaker(self.speaker)
        waveforms = [
            api.synth_block(
                tract_states.astype(np.float64), glottis_states.astype(np.float64), SAMPLES_PER_STATE
            )
            for tract_states, glottis_states in zip(tract, glottis, strict=True)
        ]
        # The last state only ends the interval before it.
        return np.array(waveforms, np.float32)[:, :-SAMPLES_PER_STATE]

    def compute_outline(self, shape: Float32Array) -> list[Float32Array]:
        """Compute the polylines (points, 2) of the midsagittal outline of `shape`, facing right."""
        activate_speaker(self.speaker)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "tract.svg"
            api.tract_state_to_svg(shape.astype(np.float64), str(path))
            elements = ElementTree.parse(path).findall(".//{*}polyline")
        polylines = (
            np.array(element.attrib["points"].split(), np.float32).reshape(-1, 2) for element in elements
        )
        return [polyline * np.array([1, -1], np.float32) for polyline in polylines]
