import numpy as np
import pytest
import torch

from babblelab.learner.inversion.simulator.synthesis import (
    Clock,
    Simulator,
    Source,
    compute_excitation_spectra,
    create_excitation,
    render_audio,
)
from babblelab.learner.inversion.tract import Airway
from babblelab.stimuli.errors import InputError
from tests.learner.physics.area_functions import create_random_tubes


@pytest.mark.parametrize("control_name", Airway._fields + Source._fields[1:])
def test_simulator_numba_gradient_matches_finite_difference(control_name):
    controls = Airway(*create_random_tubes(6))._asdict() | Source.steady(6, noise_rms=0.05, rd=1.03)._asdict()
    rng = torch.Generator().manual_seed(1)
    output_weights = torch.randn(960, generator=rng)
    direction = torch.randn(controls[control_name].shape, generator=rng) * controls[control_name]

    def project_output(step_size, dtype):
        inputs = {name: values.to(dtype) for name, values in controls.items()}
        inputs[control_name] = inputs[control_name] + step_size * direction.to(dtype)
        airway = Airway(inputs.pop("area_cm2"), inputs.pop("length_cm"))
        return Simulator()(airway, Source(**inputs)) @ output_weights.to(dtype)

    step_size = torch.zeros((), requires_grad=True)
    project_output(step_size, torch.float32).backward()
    expected = (project_output(1e-5, torch.float64) - project_output(-1e-5, torch.float64)) / 2e-5
    assert step_size.grad.item() == pytest.approx(expected.item(), rel=2e-3)


@pytest.mark.parametrize("clock", [Clock(), Clock(44_100, 40, 10), Clock(11_025, 25, 6.25)])
def test_simulator_steady_source_has_its_pitch_and_level_in_both_backends(clock):
    airway, source = Airway(torch.full((40, 32), 3.0), torch.full((40,), 17.0)), Source.steady(40, 125)
    samples, torch_samples = (Simulator(clock, plain=plain)(airway, source) for plain in (False, True))
    assert len(samples) == 40 * clock.hop_size
    assert samples.numpy() == pytest.approx(torch_samples.numpy(), abs=1e-4)
    assert samples.std() == pytest.approx(0.1, rel=0.2)
    autocorrelation = np.correlate(samples.numpy(), samples.numpy(), "full")[len(samples) - 1 :]
    assert clock.rate_hz / (40 + autocorrelation[40:].argmax()) == pytest.approx(125, rel=0.01)


@pytest.mark.slow
def test_simulator_meta_inputs_stay_on_their_device():
    excitation = create_excitation(np.full(4, 120.0), Clock())
    spectra = compute_excitation_spectra(excitation, Clock(), 0, 4, torch.device("meta"))
    airway = Airway(*(values.to("meta").requires_grad_() for values in create_random_tubes(4)))
    source = Source(*(values.to("meta") for values in Source.steady(4)))
    Simulator()(airway, source, spectra).sum().backward()
    assert airway.area_cm2.grad.is_meta


def test_simulator_closures_and_extreme_areas_give_finite_output_and_gradient():
    area_cm2 = create_random_tubes(6, log_area_std=4)[0].clamp_max(30)
    area_cm2[0], area_cm2[1, ::2], area_cm2[2, -1] = 0, 0, 0
    samples = Simulator()(Airway(area_cm2.requires_grad_(), torch.full((6,), 17.0)), Source.steady(6))
    samples.square().sum().backward()
    assert samples.isfinite().all()
    assert area_cm2.grad.isfinite().all()


def test_render_audio_multiple_blocks_equals_single_pass():
    airway = Airway(*create_random_tubes(450))
    source = Source.steady(450, noise_rms=0.05)._replace(pitch_hz=torch.linspace(80, 300, 450))
    arrays = {name: values.numpy() for name, values in (airway._asdict() | source._asdict()).items()}
    assert np.abs(render_audio(arrays, Clock()).samples - Simulator()(airway, source).numpy()).max() < 1e-5


@pytest.mark.parametrize(
    ("rate_hz", "window_ms", "hop_ms"), [(100, 20, 10), (16_000, 10, 10), (16_000, 20, float("nan"))]
)
def test_clock_out_of_range_argument_raises_input_error(rate_hz, window_ms, hop_ms):
    with pytest.raises(InputError):
        Clock(rate_hz, window_ms, hop_ms)
