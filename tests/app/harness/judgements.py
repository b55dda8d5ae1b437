"""Stimulus sets for ratings and paired comparisons, in which a tone's frequency identifies the system."""

import numpy as np
import soundfile

from tests.app.harness.materials import NO_SCREENING, decode_wav

RATE_HZ = 22_050
FREQUENCIES_HZ = {
    **{"natural": 500, "proposed": 1000, "baseline": 1500, "old": 2000},
    **{"training": 2500, "traps": 3000, "gold": 3500},
}
SYSTEMS = ["natural", "proposed", "baseline"]


def write_system_set(directory, name, item_count=4, duration_s=0.1, **columns):
    """Write the set `name`, with a manifest if there are `columns`, each of which has a cell per item."""
    (directory / name).mkdir()
    files = [f"utt_{index:03}.wav" for index in range(item_count)]
    for index, file in enumerate(files):
        time_s = np.arange(round((duration_s + 0.005 * index) * RATE_HZ)) / RATE_HZ
        soundfile.write(
            directory / name / file, 0.2 * np.cos(2 * np.pi * FREQUENCIES_HZ[name] * time_s), RATE_HZ
        )
    if columns:
        rows = [["file", *columns], *zip(files, *columns.values(), strict=True)]
        (directory / name / "manifest.csv").write_text(
            "".join(",".join(map(str, row)) + "\n" for row in rows)
        )


def write_systems(directory, systems=SYSTEMS, item_count=4, duration_s=0.1):
    """Write a set for each system, and return the start of a study file that presents them."""
    for name in systems:
        write_system_set(directory, name, item_count, duration_s)
    return f"stimuli = {systems}\n{NO_SCREENING}"


def write_check_sets(directory):
    write_system_set(directory, "training", 5)
    write_system_set(directory, "traps", 2, expected=[2, "Poor"])
    write_system_set(directory, "gold", 1, Expected=[5])


def identify_system(samples, rate_hz):
    peak_hz = np.abs(np.fft.rfft(samples)).argmax() * rate_hz / len(samples)
    return min(FREQUENCIES_HZ, key=lambda name: abs(FREQUENCIES_HZ[name] - peak_hz))


def identify_trial_systems(listener):
    """Return the system of each sound of a `ListenerClient`'s current trial."""
    position, sound_count = listener.progress["position"], listener.progress.get("sound_count", 1)
    sounds = (decode_wav(listener.fetch_sound(position, index)) for index in range(sound_count))
    return [identify_system(samples[0], rate_hz) for samples, rate_hz in sounds]
