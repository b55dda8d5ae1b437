"""Coverage of the 95% intervals of pooled psychometric functions, in simulation.

Usage: python -m benchmarks.calibration_psychometric [--studies N]
"""

import argparse

import pandas as pd

from tests.evaluation.statistics.psychometric_simulation import DESIGNS, measure_coverage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    study_count = parser.parse_args().studies
    figures = pd.DataFrame({design.name: measure_coverage(design, study_count) for design in DESIGNS}).T
    print(figures.round(1).to_string())


if __name__ == "__main__":
    main()
