"""The formant goals, against VocalTractLab's preset shapes."""

import numpy as np

from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.motor.plan import MotorPlan
from babblelab.learner.motor.repertoire import find_repertoire, read_repertoire
from babblelab.learner.motor.segments import ALVEOLAR, BILABIAL, build_segments
from babblelab.learner.search.objectives import compute_locus_error, compute_vowel_error
from babblelab.learner.speakers.speaker import find_speaker


def test_compute_vowel_error_preset_vowels_are_nearest_to_matching_goals(vtl_engine):
    presets = {"IY": "i", "AA": "a", "UW": "u"}
    tubes = vtl_engine.compute_tubes(
        np.array([vtl_engine.speaker.read_preset_shape(preset) for preset in presets.values()])
    )
    errors = [compute_vowel_error(vowel, tubes, speaker_size=1) for vowel in presets]
    assert np.argmin(errors, 0).tolist() == [0, 1, 2]


def test_compute_locus_error_preset_stops_are_nearest_to_matching_loci(vtl_engine):
    presets = {BILABIAL: "ll-labial-closure(a)", ALVEOLAR: "tt-alveolar-closure(a)"}
    shapes = [
        np.linspace(vtl_engine.speaker.read_preset_shape(name), vtl_engine.speaker.read_preset_shape("a"), 8)
        for name in presets.values()
    ]
    transitions = vtl_engine.compute_tubes(np.array(shapes))
    errors = [compute_locus_error(place, transitions, speaker_size=1) for place in presets]
    assert np.argmin(errors, 0).tolist() == [0, 1]


def test_compute_vowel_error_womans_repertoire_is_nearest_to_her_goals():
    woman, vowels = find_speaker("woman"), ["IY", "EH", "AA", "UW", "ER"]
    repertoire, shapes = read_repertoire(find_repertoire("repertoire", woman)), []
    for vowel in vowels:
        plan = MotorPlan(build_segments("", ("HH", f"{vowel}1", "D")), woman)
        tract = plan.build_tract_tier(repertoire.build_search_space(plan).start[None])
        shapes.append(tract.compute_positions(tract.compute_arrival_times_s())[0, 1])
    tubes = VtlEngine(woman).compute_tubes(np.array(shapes))
    errors = np.array([compute_vowel_error(vowel, tubes, woman.size, is_woman=True) for vowel in vowels])
    assert errors.argmin(0).tolist() == list(range(len(vowels)))
    assert errors.diagonal().max() < 2
