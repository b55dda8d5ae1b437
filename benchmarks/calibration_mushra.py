"""The coverage of the MUSHRA report's 95% intervals, in simulated studies with listener and item effects.

Run `python -m benchmarks.calibration_mushra [STUDY_COUNT]`.
"""

import sys

from tests.evaluation.tasks.mushra_simulation import BATCH_SIZE, measure_coverage

DESIGNS = ((10, 6, 6), (20, 10, 10), (26, 30, 30), (60, 40, 10))  # listeners, items, items per listener


def main() -> None:
    """Print the coverage in each design."""
    study_count = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    for design in DESIGNS:
        print("{} listeners, {} items, {} per listener".format(*design))
        print(
            (100 * measure_coverage(design, max(study_count // BATCH_SIZE, 1))).round(1).to_string(),
            flush=True,
        )


if __name__ == "__main__":
    main()
