"""Coverage of MOS and paired-comparison intervals: `python -m benchmarks.calibration_ratings [STUDIES]`."""

import sys

from tests.evaluation.tasks.rating_simulation import PAIRED_DESIGNS, RATING_DESIGNS, measure_coverage


def main() -> None:
    study_count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for is_paired, designs in ((False, RATING_DESIGNS), (True, PAIRED_DESIGNS)):
        for design in designs:
            coverage = measure_coverage(design, is_paired, study_count)
            print(design, *(f"{name}: {rate:.1%}" for name, rate in coverage.items()), sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
