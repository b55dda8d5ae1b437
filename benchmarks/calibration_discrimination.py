"""Interval coverage of identification and discrimination: `python -m benchmarks.calibration_discrimination`.

It prints the calibration tables of docs/tasks/identification.md and docs/tasks/discrimination.md.
"""

from tests.evaluation.statistics.perception_simulation import (
    ANALYSES,
    CrossedDesign,
    DiscriminationDesign,
    IdentificationDesign,
    estimate_coverage,
)


def main() -> None:
    """Print the coverage of every design."""
    designs: list[CrossedDesign] = [
        IdentificationDesign(*size)
        for size in ((1, 1, 140), (8, 1, 70), (20, 1, 70), (60, 1, 21), (20, 8, 14))
    ]
    for task in ANALYSES:
        designs += [
            DiscriminationDesign(*size, task) for size in ((1, 1, 120), (8, 1, 48), (24, 1, 48), (20, 12, 4))
        ]
        designs += [DiscriminationDesign(12, 1, 48, task, d_prime) for d_prime in (0.7, 4.0)]
    for design in designs:
        cells = (f"{measure} {percentage:.1f}" for measure, percentage in estimate_coverage(design).items())
        print(design, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
