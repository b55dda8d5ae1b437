"""VocalTractLab calls that can crash the interpreter, each run in a subprocess.

The module is its own subprocess entry point. It imports nothing else from the package, so it starts quickly.
"""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from typing import Any, Literal

DIAGNOSTIC_LINE = re.compile(r"^(?:Error|Gesture|Fatal).*", re.MULTILINE)


def run_vtl_subprocess(command: Literal["scale", "validate", "score", "states"], *arguments: str) -> None:
    """Run `command` in a new interpreter.

    Args:
        command: "scale" saves a speaker of a given age and sex; "validate" loads and runs a speaker file;
            "score" synthesises a gestural score, and "states" the arrays `tract`, `glottis` and `step` of a
            `.npz` file.
        *arguments: The age in months, sex and output path for "scale"; the speaker's path for "validate";
            otherwise the paths of the speaker, the input and the waveform's `.npy` file.

    Raises:
        subprocess.CalledProcessError: VocalTractLab failed or crashed.
    """
    subprocess.run([sys.executable, "-m", __name__, command, *arguments], check=True, capture_output=True)


def format_vtl_failure(error: subprocess.CalledProcessError) -> str:
    """Return the diagnostics that VocalTractLab printed before it failed, as a clause."""
    lines = dict.fromkeys(DIAGNOSTIC_LINE.findall(error.stdout.decode(errors="replace")))
    # The library reports a clamped value as corrected, but then rejects the file.
    causes = [line.strip(" .!\r").removesuffix(" and has been corrected") for line in lines]
    return "VocalTractLab rejected it" + (f" ({'; '.join(causes)})" if causes else "")


def _save_scaled_speaker(age_months: str, sex: str, output_path: str) -> None:
    import vocaltractlab_cython as api

    api.set_anatomy_from_age(int(age_months), sex == "male")
    api.save_speaker(output_path)


def _load_library(speaker_path: str) -> Any:
    import vocaltractlab_cython as api

    api.VocalTractLabApi._close()
    api.VocalTractLabApi._initialize(speaker_path)
    return api


def _validate_speaker_file(path: str) -> None:
    api = _load_library(path)
    neutral_states = [[row["standard"] for row in api.get_param_info(name)] for name in ("tract", "glottis")]
    api.synth_block(*(api.np.array([state] * 2) for state in neutral_states))


def _synthesise_score(speaker_path: str, score_path: str, output_path: str) -> None:
    api = _load_library(speaker_path)
    api.np.save(output_path, api.gesture_file_to_audio(score_path))


def _synthesise_states(speaker_path: str, states_path: str, output_path: str) -> None:
    api = _load_library(speaker_path)
    states = api.np.load(states_path)
    step_samples = int(states["step"])
    # The last state only ends the interval before it.
    api.np.save(
        output_path, api.synth_block(states["tract"], states["glottis"], step_samples)[:-step_samples]
    )


def _run_command(command: str, *arguments: str) -> None:
    functions: dict[str, Callable[..., None]] = {
        "scale": _save_scaled_speaker,
        "validate": _validate_speaker_file,
        "score": _synthesise_score,
        "states": _synthesise_states,
    }
    functions[command](*arguments)
    os._exit(0)  # after a change of anatomy, VocalTractLab crashes during interpreter shutdown


if __name__ == "__main__":
    _run_command(*sys.argv[1:])
