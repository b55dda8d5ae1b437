"""Bias, precision and interval coverage of the estimates from adaptive tracks, in simulation.

Usage: python -m benchmarks.calibration_adaptive [--studies N]
"""

import argparse

import pandas as pd

from tests.evaluation.statistics.track_simulation import DESIGNS, Design, measure_design


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    study_count = parser.parse_args().studies
    designs = (*DESIGNS, Design("20 sentences of 5 words, 1 listener", 1, 20, 5))
    figures = pd.DataFrame({design.name: measure_design(design, study_count) for design in designs}).T
    print(figures.round(2).to_string())


if __name__ == "__main__":
    main()
