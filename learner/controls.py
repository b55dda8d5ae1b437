"""Names, units, order and sampling rate of VocalTractLab's controls, and the array types that hold them.

A state is one value of every control. The last axis of a control array follows the order of `TRACT_CONTROLS`
or `GLOTTIS_CONTROLS`. The control names are stored in gesture files and must not change.
"""

import numpy as np
from numpy.typing import NDArray

type Float32Array = NDArray[np.float32]
type Float64Array = NDArray[np.float64]

SYNTHESIS_RATE_HZ = 44_100
SAMPLES_PER_STATE = 220  # the controls are sampled every 5 ms, as in Xu et al. (2024)
SEQUENCE_STEP_SAMPLES = 110  # between the states of VocalTractLab's tract sequence files
STATE_PERIOD_S = SAMPLES_PER_STATE / SYNTHESIS_RATE_HZ

# Hyoid, jaw, lips and velum; then the tongue's centre, tip, blade, root (set by VocalTractLab) and sides.
TRACT_UNITS = {
    "HX": "cm", "HY": "cm", "JX": "cm", "JA": "degrees", "LP": "cm", "LD": "cm", "VS": "", "VO": "cm2",
    "TCX": "cm", "TCY": "cm", "TTX": "cm", "TTY": "cm", "TBX": "cm", "TBY": "cm", "TRX": "cm", "TRY": "cm",
    "TS1": "cm", "TS2": "cm", "TS3": "cm",
}  # fmt: skip
# Fundamental frequency, lung pressure, lower and upper rest displacement of the vocal folds, chink area,
# phase lag, relative amplitude, double pulsing, pulse skewness, flutter and aspiration strength.
GLOTTIS_UNITS = {
    "F0": "Hz", "PR": "dPa", "XB": "cm", "XT": "cm", "CA": "cm2", "PL": "rad", "RA": "", "DP": "", "PS": "",
    "FL": "%", "AS": "dB",
}  # fmt: skip
TRACT_CONTROLS = tuple(TRACT_UNITS)
GLOTTIS_CONTROLS = tuple(GLOTTIS_UNITS)
