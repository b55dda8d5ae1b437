"""Constants of the air, the tract walls, lip radiation and the time discretisation.

Units are CGS (cm, g, s), so pressures are in dPa. The physical values are VocalTractLab's, so that a gesture
optimised on the fast engine transfers to it.
"""

from math import pi

from babblelab.learner.controls import SYNTHESIS_RATE_HZ

AIR_DENSITY = 1.14e-3
AIR_VISCOSITY = 1.86e-4
SOUND_SPEED = 3.5e4

CLOSED_AREA_CM2 = 1e-4  # VocalTractLab's minimum cross-sectional area
SLIT_HALF_WIDTH_CM = 0.6  # a tube of smaller radius is modelled as an ellipse with this semi-major axis

# Mass and resistance per cm2 of wall.
SOFT_WALL = (2.4, 5000.0)
TRACHEAL_WALL = (0.25, 1000.0)
WALL_STIFFNESS = 1e5

SAMPLE_PERIOD_S = 1 / SYNTHESIS_RATE_HZ
# The theta method solves each step at this fraction of the sample period, then extrapolates to its end.
# A value above 0.5 damps the highest resonances.
THETA = 0.505
INVERSE_TIME_STEP = SYNTHESIS_RATE_HZ / THETA
EXTRAPOLATION_FACTOR = 1 / THETA

# The radiation load of a piston of 1 cm2 in a baffle. The inertance is divided by the time step.
RADIATION_RESISTANCE = 128 * AIR_DENSITY * SOUND_SPEED / (9 * pi**2)
RADIATION_INERTANCE = 8 * AIR_DENSITY / (3 * pi**1.5) * INVERSE_TIME_STEP
