"""The tissues and muscles of an adult at rest, in the midsagittal plane.

Coordinates are in cm. The head faces left, and y increases upwards. The geometry is schematic, with
proportions from the mean contours of Serrurier and Neuschaefer-Rube (2023). The stiffnesses and muscle
strengths are tuned so that the body reaches the articulations of speech. They are not measurements.
"""

from dataclasses import dataclass

type Point = tuple[float, float]
type Line = tuple[Point, Point]


@dataclass(frozen=True)
class Tissue:
    """An elastic region with its own grid. Its outline is `surface` followed by `outer_boundary`."""

    cell_size_cm: float
    shear_modulus_kpa: float
    surface: tuple[Point, ...]  # the boundary that faces the airway, starting at the glottal end
    outer_boundary: tuple[Point, ...]
    attachments: tuple[Line, ...]  # where the tissue is attached to bone
    moves_with_jaw: bool = False


@dataclass(frozen=True)
class MusclePart:
    """The action of the muscle `name` on `tissue`, within about `radius_cm` of `line`.

    Fibres that lie along the line contract it with `stress`, in multiples of the shear modulus. Fibres that
    leave the plane or attach to the skull apply a force, given as `displacement_cm`: roughly the distance by
    which it would move unattached tissue.
    """

    name: str
    tissue: str
    line: Line
    radius_cm: float
    stress: float = 0.0
    displacement_cm: Point = (0.0, 0.0)


# fmt: off
TISSUES = {
    "larynx": Tissue(
        0.9, 4.0, ((12.3, 2.6), (12.35, 4.3), (12.45, 5.2)), ((11.4, 5.1), (11.1, 4), (11.4, 2.6)),
        attachments=(((10.2, 3), (10.2, 4.5)),)),
    "tongue": Tissue(
        0.9, 4.5, ((12.5, 5.9), (12.75, 6.8), (12.75, 8), (12.45, 9.2), (11.8, 10.2), (10.8, 10.85),
                   (9.6, 11.1), (8.4, 10.95), (7.4, 10.5), (6.6, 10), (6.15, 9.45)),
        ((6.4, 9), (7.1, 8.6), (7.2, 7.5), (7.2, 6.1), (8, 5.3), (10, 5), (11.7, 5.2)),
        attachments=(((7, 7), (7.3, 5.6)), ((7.3, 5.6), (10.5, 4.7))), moves_with_jaw=True),
    "mandible": Tissue(
        1.5, 6.0, ((5.9, 8.6), (5.3, 9.3)),
        ((5.3, 8.5), (5.9, 7.3), (6, 5.7), (6.8, 5.5), (7.3, 6.3), (6.9, 7.6)),
        attachments=(((5.4, 9), (6.8, 5.8)),), moves_with_jaw=True),
    "lower lip": Tissue(
        0.8, 3.0, ((5, 9.2), (4.5, 9.4), (3.9, 9.2)),
        ((3.9, 8.5), (4.7, 7.7), (4.7, 6.2), (5.4, 5.2), (6.5, 5), (6, 5.8), (5.9, 7.3), (5.3, 8.4)),
        attachments=(((5.9, 7.4), (6.1, 5.3)),), moves_with_jaw=True),
    "velum": Tissue(
        0.8, 3.0, ((13.5, 10.1), (13, 10.95), (12.3, 11.6), (11.2, 12.05), (10.4, 12.25)),
        ((10.4, 12.9), (12.2, 12.8), (13.4, 12.1), (13.8, 11)),
        attachments=(((10, 12.3), (10, 12.9)),)),
    "upper lip": Tissue(
        0.8, 3.0, ((4.9, 10.45), (4.4, 10.3), (3.75, 10.45)),
        ((3.65, 11), (4.05, 11.7), (4.05, 12.6), (5.4, 12.6), (5.1, 11.4)),
        attachments=(((4, 13), (5.5, 12.7)),)),
    "cheek": Tissue(  # viewed from above and drawn above the head; it bulges upwards as the mouth widens
        0.9, 1.0, ((10.5, 14.6), (7.5, 14.8), (4.5, 14.6)), ((4.5, 15.2), (7.5, 15.5), (10.5, 15.2)),
        attachments=(((10.9, 14.6), (10.9, 15.2)), ((4.1, 14.6), (4.1, 15.2)))),
}
# The floor of the airway follows the surfaces of these tissues, from the glottis to the lips.
FLOOR_TISSUES = ("larynx", "tongue", "mandible", "lower lip")
# Lines across the airway, as `interpolate_gridlines` describes. Their outer ends form the airway's roof.
REFERENCE_LINES = (
    (13.1, 3.6, 12.1, 3.6), (13.3, 5, 12.1, 5), (14, 6.2, 12.1, 6.2), (14, 8, 12, 7.9),
    (13.75, 9.6, 11.9, 8.9), (13, 10.95, 11.4, 9.7), (12.3, 11.6, 11, 10), (11.2, 12.05, 10.5, 10.2),
    (10, 12.3, 9.7, 10.3), (8.6, 12.35, 8.8, 10.3), (7.4, 12, 8.1, 10.1), (6.6, 11.4, 7.4, 9.6),
    (6, 10.85, 6.6, 9.1), (5.1, 10.3, 5.25, 8.6), (4.4, 10.3, 4.4, 8.6), (3.75, 10.4, 3.75, 8.6),
)
JAW_PIVOT = (15.5, 9.5)  # behind and below the joint, which translates forwards as it rotates
JAW_MUSCLES = {  # the rotation in radians and the translation in cm at full activation
    "masseter": (-0.095, 0.0), "digastric": (0.14, 0.0), "lateral pterygoid": (0.0, -0.4),
}
MUSCLE_GROUPS = {
    "cheeks": (
        MusclePart("buccinator", "cheek", ((6, 14.7), (9, 14.7)), 2, displacement_cm=(0, -0.7)),
        MusclePart("zygomaticus", "cheek", ((6, 15.3), (9, 15.3)), 2, displacement_cm=(0, 0.7)),
    ),
    "tongue": (
        MusclePart("posterior genioglossus", "tongue", ((7.6, 6.5), (12.6, 7.2)), 1.0, stress=3),
        MusclePart("middle genioglossus", "tongue", ((8, 7), (11.6, 10.2)), 0.9, stress=3),
        MusclePart("anterior genioglossus", "tongue", ((7.8, 7), (8.7, 10.9)), 0.8, stress=3),
        MusclePart("hyoglossus", "tongue", ((11, 5.4), (9.9, 10.5)), 1.1, stress=2.5),
        MusclePart("superior longitudinal", "tongue", ((9.6, 10.9), (6.5, 9.9)), 0.4, stress=2),
        MusclePart("inferior longitudinal", "tongue", ((9.3, 8.6), (6.4, 9.2)), 0.6, stress=3),
        MusclePart("anterior transversus", "tongue", ((6.9, 9.6), (6.3, 9.5)), 0.7,
                   displacement_cm=(-2.5, 9)),
        MusclePart("posterior transversus", "tongue", ((8.6, 9), (8.1, 10.5)), 1.0,
                   displacement_cm=(-2.2, 5)),
        MusclePart("styloglossus", "tongue", ((10, 9.6), (11.3, 10.1)), 1.1, displacement_cm=(3.5, 6.5)),
        MusclePart("glossopharyngeus", "tongue", ((11.5, 7.3), (12.5, 7.3)), 1.2, displacement_cm=(5.5, 0)),
    ),
    "lips": (
        MusclePart("orbicularis oris", "lower lip", ((4.6, 8.4), (4.5, 9.2)), 0.8, displacement_cm=(0, 3)),
        MusclePart("orbicularis oris", "upper lip", ((4.4, 11.2), (4.3, 10.4)), 0.8, displacement_cm=(0, -2)),
        MusclePart("depressor and levator labii", "lower lip", ((5, 7), (4.5, 9.2)), 0.8, stress=1.5),
        MusclePart("depressor and levator labii", "upper lip", ((4.6, 12.4), (4.3, 10.4)), 0.8, stress=1),
        MusclePart("incisivus", "lower lip", ((4.8, 8.8), (4, 8.9)), 0.8, displacement_cm=(-1.2, 0.8)),
        MusclePart("incisivus", "upper lip", ((4.8, 10.8), (3.9, 10.7)), 0.8, displacement_cm=(-1, -0.5)),
    ),
    "velum": (
        MusclePart("levator palatini", "velum", ((12.3, 12), (13.2, 11.6)), 0.9, displacement_cm=(0.1, 0.35)),
        MusclePart("palatoglossus", "velum", ((12.3, 12), (13.3, 10.8)), 0.9, displacement_cm=(-0.25, -0.25)),
    ),
    "glottis": (
        MusclePart("aryepiglottic", "larynx", ((11.8, 3), (11.9, 4.8)), 2, displacement_cm=(0.7, 0)),
        MusclePart("thyroepiglottic", "larynx", ((12.3, 3), (12.3, 4.8)), 2, displacement_cm=(-0.6, 0)),
        MusclePart("sternothyroid", "larynx", ((11.8, 4.8), (11.8, 2.8)), 2, displacement_cm=(0, -0.45)),
        MusclePart("thyrohyoid", "larynx", ((11.5, 3), (11.5, 5)), 2, displacement_cm=(0, 0.45)),
    ),
}
# fmt: on

MUSCLE_PARTS = [part for parts in MUSCLE_GROUPS.values() for part in parts]
# The group of each muscle. The order of the keys is the order of the activations.
MUSCLES = dict.fromkeys(JAW_MUSCLES, "jaw") | {
    part.name: group for group, parts in MUSCLE_GROUPS.items() for part in parts
}
