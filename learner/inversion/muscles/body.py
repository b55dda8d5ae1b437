"""Discretisation of the anatomy into material points, their grids, and the load of each muscle.

Units are cm, g and s. The density is 1 g/cm3, and the midsagittal slice is 1 cm thick.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.path import Path
from numpy.typing import ArrayLike, NDArray

from babblelab.learner.inversion.midsagittal import interpolate_gridlines
from babblelab.learner.inversion.muscles import anatomy

type Float64Array = NDArray[np.float64]
type PointIndices = NDArray[np.intp]

TIME_STEP_S = 1 / 600  # an elastic wave travels less than one cell per step
POINT_SPACING_CELLS = 0.6
# Tissue is incompressible, but a slice of it can also expand out of the plane.
BULK_TO_SHEAR_RATIO = 2.5
# Drag per unit mass, and a dashpot in parallel with each spring. Together they give near-critical damping.
DRAG_PER_S, SPRING_RELAXATION_S = 45.0, 0.018
# Stiffness per unit mass of the springs to the surrounding tissue and to bone.
SURROUNDING_STIFFNESS_PER_S2, ATTACHMENT_STIFFNESS_PER_S2 = 40.0**2, 0.3 / TIME_STEP_S**2
ATTACHMENT_RADIUS_CM = 0.6
MUSCLE_STIFFNESS_PER_S2 = 60.0**2  # converts a muscle's `displacement_cm` to a force per unit mass
FLOOR_ENDPOINTS_CM = ((12.3, -5.0), (-20.0, 5.0))  # fixed points that extend the floor across every gridline


class BodyMechanics(NamedTuple):
    """The arrays that the numba kernels read."""

    rest_cm: Float64Array  # (points, 2)
    node_indices: NDArray[np.uint32]  # (points, 9): the grid nodes around each point
    shape_functions: Float64Array  # (points, 9, 3): each node's weight and its gradient; 0 for a fixed point
    inertia: Float64Array  # (points, 3): the mass, and its second moment along x and along y
    shear_stiffness: Float64Array  # (points,): the modulus times the volume
    bulk_stiffness: Float64Array  # (points,): likewise
    spring_stiffness: Float64Array  # (points,): towards the rest position
    mobility: Float64Array  # (nodes,): the inverse of the mass, including the implicit damping
    roof_indices: NDArray[np.uint32]  # (sections,): the point at which each gridline starts
    gridline_directions: Float64Array  # (sections, 2): unit vectors
    floor_indices: NDArray[np.uint32]  # the chain of points that forms the floor of the airway


@dataclass(frozen=True)
class SoftBody:
    """The discretised body.

    Attributes:
        mechanics: The arrays that the simulation reads.
        muscle_loads: Each muscle's force (x, y) and stress (xx, xy, yy) at full activation,
            (muscles, points, 5).
        tissue_names: The tissue of each point. It is empty for a fixed point.
        outlines: The points on the boundary of each tissue, in order.
        surfaces: The part of each outline that faces the airway.
        length_cm: The length of the airway at rest.
    """

    mechanics: BodyMechanics
    muscle_loads: Float64Array
    tissue_names: NDArray[np.str_]
    outlines: dict[str, PointIndices]
    surfaces: dict[str, PointIndices]
    length_cm: float


@cache
def soft_body() -> SoftBody:
    """Build the soft body from the anatomy.

    Returns:
        The body. It is cached and shared by all callers, so it must not be modified.
    """
    gridlines, length_cm = interpolate_gridlines(np.reshape(anatomy.REFERENCE_LINES, (-1, 2, 2)))
    # The roof's points come first, then the floor's two endpoints, then the points of each tissue.
    points_cm: list[Any] = [*gridlines[:, 0], *FLOOR_ENDPOINTS_CM]
    point_tissues = [*map(_find_roof_tissue, gridlines[:, 0]), "", ""]
    outlines, surfaces = {}, {}
    for name, tissue in anatomy.TISSUES.items():
        surface, outer_boundary, interior = _sample_tissue(tissue)
        surfaces[name] = len(points_cm) + np.arange(len(surface))
        outlines[name] = len(points_cm) + np.arange(len(surface) + len(outer_boundary))
        points_cm += [*surface, *outer_boundary, *interior]
        point_tissues += [name] * (len(points_cm) - len(point_tissues))
    tissue_names = np.array(point_tissues)
    mechanics = _build_mechanics(np.array(points_cm), tissue_names, gridlines, surfaces)
    muscle_loads = _compute_muscle_loads(mechanics, tissue_names)
    return SoftBody(mechanics, muscle_loads, tissue_names, outlines, surfaces, length_cm)


def _build_mechanics(
    rest_cm: Float64Array,
    tissue_names: NDArray[np.str_],
    gridlines: Float64Array,
    surfaces: dict[str, PointIndices],
) -> BodyMechanics:
    point_count, line_count = len(rest_cm), len(gridlines)
    node_indices, shape_functions = np.zeros((point_count, 9), np.uint32), np.zeros((point_count, 9, 3))
    inertia = np.zeros((point_count, 3))
    shear_stiffness, spring_stiffness = np.zeros(point_count), np.zeros(point_count)
    for name, tissue in anatomy.TISSUES.items():
        mask = tissue_names == name
        mass_g = _compute_area_cm2(tissue) / mask.sum()
        local_indices, shape_functions[mask] = _compute_stencils(rest_cm[mask], tissue.cell_size_cm)
        node_indices[mask] = node_indices.max() + 1 + local_indices
        inertia[mask] = mass_g * np.array([1, tissue.cell_size_cm**2 / 4, tissue.cell_size_cm**2 / 4])
        shear_stiffness[mask] = mass_g * tissue.shear_modulus_kpa * 1e4
        attachment = np.max(
            [_compute_proximity(rest_cm[mask], line, ATTACHMENT_RADIUS_CM) for line in tissue.attachments], 0
        )
        spring_stiffness[mask] = mass_g * (
            SURROUNDING_STIFFNESS_PER_S2 + ATTACHMENT_STIFFNESS_PER_S2 * attachment
        )

    # Damping is integrated implicitly, which is equivalent to increasing the mass.
    damping = DRAG_PER_S * inertia[:, 0] + SPRING_RELAXATION_S * spring_stiffness
    effective_mass_g = inertia[:, 0] + TIME_STEP_S * damping
    node_mass_g = np.bincount(
        node_indices.ravel(), (effective_mass_g[:, None] * shape_functions[..., 0]).ravel()
    )
    directions = gridlines[:, 1] - gridlines[:, 0]
    floor_surfaces = [surfaces[name] for name in anatomy.FLOOR_TISSUES]
    return BodyMechanics(
        rest_cm=rest_cm,
        node_indices=node_indices,
        shape_functions=shape_functions,
        inertia=inertia,
        shear_stiffness=shear_stiffness,
        bulk_stiffness=BULK_TO_SHEAR_RATIO * shear_stiffness,
        spring_stiffness=spring_stiffness,
        mobility=1 / node_mass_g.clip(1e-12),
        roof_indices=np.arange(line_count, dtype=np.uint32),
        gridline_directions=directions / np.linalg.norm(directions, axis=1, keepdims=True),
        floor_indices=np.hstack([line_count, *floor_surfaces, line_count + 1]).astype(np.uint32),
    )


def _compute_muscle_loads(mechanics: BodyMechanics, tissue_names: NDArray[np.str_]) -> Float64Array:
    rest_cm, mass_g = mechanics.rest_cm, mechanics.inertia[:, 0]
    loads = {name: np.zeros((len(rest_cm), 5)) for name in anatomy.MUSCLES}

    # A jaw muscle moves the bone, and with it the anchors of the springs.
    jaw_tissues = [name for name, tissue in anatomy.TISSUES.items() if tissue.moves_with_jaw]
    jaw_stiffness = np.isin(tissue_names, jaw_tissues) * mechanics.spring_stiffness
    x, y = (rest_cm - anatomy.JAW_PIVOT).T
    for name, (rotation, translation_cm) in anatomy.JAW_MUSCLES.items():
        loads[name][:, :2] = (jaw_stiffness * [translation_cm - rotation * y, rotation * x]).T

    for part in anatomy.MUSCLE_PARTS:
        weight = (tissue_names == part.tissue) * _compute_proximity(rest_cm, part.line, part.radius_cm)
        x, y = np.subtract(*part.line) / np.linalg.norm(np.subtract(*part.line))
        stress = weight * mechanics.shear_stiffness * part.stress
        loads[part.name][:, :2] += np.outer(weight * mass_g * MUSCLE_STIFFNESS_PER_S2, part.displacement_cm)
        loads[part.name][:, 2:] += np.outer(stress, [x * x, x * y, y * y])
    return np.stack(list(loads.values()))


def _find_roof_tissue(point_cm: Float64Array) -> str:
    """Return the tissue on which a gridline starts, or "" for bone and for the pharyngeal wall."""
    x, y = point_cm
    if x < 4.9:
        return "upper lip"
    return "velum" if x > 10.4 and y > 10.1 else ""


def _sample_tissue(tissue: anatomy.Tissue) -> tuple[Float64Array, Float64Array, Float64Array]:
    """Return the material points on the tissue's surface, on its outer boundary and in its interior."""
    spacing_cm = POINT_SPACING_CELLS * tissue.cell_size_cm
    surface = _sample_polyline(tissue.surface, 0.75 * spacing_cm)
    boundary_vertices = [tissue.surface[-1], *tissue.outer_boundary, tissue.surface[0]]
    outer_boundary = _sample_polyline(boundary_vertices, spacing_cm)[1:-1]

    vertices = np.array([*tissue.surface, *tissue.outer_boundary])
    axes = (np.arange(values.min(), values.max(), spacing_cm) for values in vertices.T)
    lattice = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
    clearance_cm = np.linalg.norm(lattice[:, None] - np.vstack([surface, outer_boundary]), axis=-1).min(1)
    is_interior = (clearance_cm > 0.6 * spacing_cm) & Path(vertices).contains_points(lattice)
    return surface, outer_boundary, lattice[is_interior]


def _sample_polyline(vertices: ArrayLike, spacing_cm: float) -> Float64Array:
    """Return evenly spaced points on a polyline, including both its ends."""
    distances = np.append(0, np.linalg.norm(np.diff(vertices, axis=0), axis=1).cumsum())
    positions = np.linspace(0, distances[-1], round(distances[-1] / spacing_cm) + 1)
    return np.stack([np.interp(positions, distances, values) for values in np.transpose(vertices)], 1)


def _compute_area_cm2(tissue: anatomy.Tissue) -> float:
    x, y = np.array([*tissue.surface, *tissue.outer_boundary]).T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def _compute_stencils(points_cm: Float64Array, cell_size_cm: float) -> tuple[NDArray[np.intp], Float64Array]:
    """Return each point's nine node indices, from 0, and their quadratic B-spline weights and gradients."""
    grid_positions = points_cm[:, None] / cell_size_cm
    nodes = grid_positions.round() + np.mgrid[-1:2, -1:2].reshape(2, 9).T
    offsets = nodes - grid_positions
    axis_weights = np.where(abs(offsets) < 0.5, 0.75 - offsets**2, 0.5 * (1.5 - abs(offsets)) ** 2)
    weights = axis_weights.prod(-1, keepdims=True)
    gradients = weights * offsets * 4 / cell_size_cm  # the moving-least-squares approximation
    node_indices = np.unique(nodes.reshape(-1, 2), axis=0, return_inverse=True)[1]
    return node_indices.reshape(-1, 9), np.concatenate([weights, gradients], -1)


def _compute_proximity(points_cm: Float64Array, line: ArrayLike, radius_cm: float) -> Float64Array:
    """Compute a Gaussian of each point's distance from the segment `line`. It is 1 on the segment."""
    start, end = np.asarray(line, float)
    fraction = np.clip((points_cm - start) @ (end - start) / np.square(end - start).sum(), 0, 1)
    return np.exp(-np.square(points_cm - start - fraction[:, None] * (end - start)).sum(1) / radius_cm**2)
