"""The tract file: a recording's area function and source as NetCDF 3, with named axes and units.

xarray, R's ncdf4 and MATLAB's ncread can also open these files.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import netcdf_file

from babblelab.learner.inversion.fitting import Inversion
from babblelab.learner.inversion.simulator.synthesis import Clock, render_audio
from babblelab.learner.inversion.tract import ArrayAxes, FrameArrays, Tract
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_atomically

FORMAT_VERSION = 1
REQUIRED_VARIABLES: ArrayAxes = {
    "area_cm2": (("place",), "cm2"),
    "length_cm": ((), "cm"),
    "pitch_hz": ((), "Hz"),
    "voice_rms": ((), "1"),
    "noise_rms": ((), "1"),
    "rd": ((), "1"),
    "glottis_resistance": ((), "dPa s cm-3"),
    "airflow_cm3_per_s": ((), "cm3 s-1"),
    "noise_tilt_db": ((), "dB/octave"),
}


@dataclass(frozen=True)
class TractFile:
    """The contents of a tract file.

    Attributes:
        arrays: Every variable, including `time` in seconds and `place` from 0 (glottis) to 1 (lips).
        clock: The simulator's clock.
        seed: The seed of the noise.
        loss: The final loss of the fit.
        original_sha256: The checksum of the recording that was fitted.
    """

    arrays: FrameArrays
    clock: Clock
    seed: int
    loss: float
    original_sha256: str

    def render(self) -> Audio:
        """Synthesise the audio from `arrays`, including any changes made to them.

        Returns:
            The resynthesis, at the sample rate of `clock`.
        """
        return render_audio(self.arrays, self.clock, self.seed)


def read_tract(path: Path | str) -> TractFile:
    """Read a tract file.

    Args:
        path: A `.tract.nc` file that `invert` wrote.

    Returns:
        The file's variables and attributes.

    Raises:
        InputError: If the file is missing, corrupt or in a newer format.
    """
    try:
        with Path(path).open("rb") as stream, netcdf_file(stream, mmap=False) as file:
            if file.babblelab_format > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer version of babblelab. Upgrade to read it.")
            arrays = {
                name: variable.data.astype(variable.typecode()) for name, variable in file.variables.items()
            }
            clock = Clock(int(file.rate_hz), float(file.window_ms), float(file.hop_ms))
            if missing_names := REQUIRED_VARIABLES.keys() - arrays.keys():
                raise ValueError(f"the variable {min(missing_names)} is missing")
            return TractFile(arrays, clock, int(file.seed), float(file.loss), file.original_sha256.decode())
    except (OSError, TypeError, ValueError, AttributeError, LookupError, MemoryError) as error:
        raise InputError(f"{path} is not a tract file from `babblelab invert`: {error}") from error


def write_tract(path: Path, inversion: Inversion, tract_class: type[Tract], original_sha256: str) -> None:
    """Write `inversion` atomically. `tract_class` supplies the axes and the units of the pose."""
    clock, (frame_count, section_count) = inversion.clock, inversion.arrays["area_cm2"].shape
    with write_atomically(path) as temporary_path, netcdf_file(temporary_path, "w", version=2) as file:
        file.babblelab_format, file.seed, file.rate_hz = FORMAT_VERSION, str(inversion.seed), clock.rate_hz
        file.window_ms, file.hop_ms = np.float64(clock.window_ms), np.float64(clock.hop_ms)
        file.loss, file.original_sha256 = inversion.loss, original_sha256
        _add_variable(file, "time", np.arange(frame_count) / clock.frames_per_s, ("time",), "s")
        _add_variable(file, "place", (np.arange(section_count) + 0.5) / section_count, ("place",), "1")
        file.variables["place"].long_name = "middle of a section, from 0 at the glottis to 1 at the lips"
        for name, values in inversion.arrays.items():
            axes, unit = REQUIRED_VARIABLES.get(name) or tract_class.pose_axes[name]
            _add_variable(file, name, values, ("time", *axes), unit)


def _add_variable(file: netcdf_file, name: str, values: np.ndarray, axes: tuple[str, ...], unit: str) -> None:
    for axis, size in zip(axes, values.shape, strict=True):
        if axis not in file.dimensions:
            file.createDimension(axis, size)
    variable = file.createVariable(name, values.dtype, axes)
    variable[:], variable.units = values, unit or "1"
