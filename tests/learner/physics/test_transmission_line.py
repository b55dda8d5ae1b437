import pytest
import torch

from babblelab.learner.physics.constants import RADIATION_RESISTANCE
from babblelab.learner.physics.transmission_line import (
    LadderElements,
    compute_frequency_terms,
    compute_ladder_elements,
    compute_transfer_function,
    compute_turbulence_dpa,
)
from babblelab.learner.physics.viscosity import compute_viscous_resistance
from tests.learner.physics.area_functions import create_random_tubes


def test_transfer_function_random_tube_equals_chain_matrix_product():
    (area_cm2, length_cm), frequency_hz = create_random_tubes(1, 6), torch.linspace(100, 2000, 20)
    resistance, airflow = torch.tensor([300.0]), torch.tensor([400.0])
    elements = LadderElements(
        *(values.double().T for values in compute_ladder_elements(area_cm2, length_cm, resistance, airflow))
    )
    terms, ones = compute_frequency_terms(frequency_hz.double()), torch.ones(20, dtype=torch.complex128)
    phase = 2 * terms.half_wavenumber * length_cm / 6
    impedances = (
        1j * elements.inertance * (phase / 2).tan()
        + elements.resistance
        + elements.boundary_layer_resistance * terms.sqrt_omega
    )
    admittances = (
        elements.radiation_conductance
        + elements.wall_area * torch.complex(terms.wall_conductance, terms.wall_susceptance)
        + 1j * (elements.compliance * phase.sin() - elements.radiation_susceptance * terms.inverse_omega)
    )

    pressure, flow = ones, 0 * ones  # propagated from the lips to the glottis
    for z, y in zip(impedances.flip(0), admittances.flip(0), strict=True):
        pressure, flow = (1 + z * y) * pressure + z * flow, y * pressure + flow
    expected_transfer = resistance / pressure

    # By reciprocity, a noise source's gain is the flow that a source at the lips would drive through it.
    pressure, flow, flows = 0 * ones, ones, []
    for z, y in zip(impedances, admittances, strict=True):
        flows.append(flow)
        pressure, flow = pressure + z * flow, y * pressure + (1 + z * y) * flow
    expected_noise_power = (elements.noise_power * (torch.stack(flows) / flow).abs() ** 2).sum(0)

    transfer = compute_transfer_function(area_cm2, length_cm, frequency_hz, resistance, airflow)

    actual_transfer = torch.complex(transfer.real, transfer.imag)[0]
    assert actual_transfer.numpy() == pytest.approx(expected_transfer.numpy(), rel=1e-3)
    assert transfer.noise_power[0].numpy() == pytest.approx(expected_noise_power.numpy(), rel=1e-3)


def test_ladder_elements_single_section_match_fast_engine_losses():
    area_cm2, length_cm = torch.tensor([[0.2]]), torch.tensor([0.5])
    elements = compute_ladder_elements(area_cm2, length_cm, torch.zeros(1), torch.zeros(1))
    assert elements.resistance.sum() == pytest.approx(compute_viscous_resistance.py_func(0.2, 0.5))
    assert 1 / elements.radiation_conductance[0, -1] == pytest.approx(RADIATION_RESISTANCE / 0.2)


def test_turbulence_without_constriction_or_flow_is_negligible():
    open_dpa, constricted_dpa, low_flow_dpa = compute_turbulence_dpa(
        torch.tensor([3, 0.1, 0.1]), torch.tensor([200, 200, 10])
    )
    assert constricted_dpa > 100 * max(open_dpa, low_flow_dpa) > 0
