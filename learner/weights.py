"""Saving and loading of trained models.

A model is a safetensors file. Its header holds two JSON objects: `sizes`, the constructor arguments, and
`report`, the training settings and held-out results. The attribute and argument names of a saved module are
therefore part of the file format.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_file

SHIPPED_MODEL_DIRECTORY = Path(__file__).parent / "models"


def save_model(
    model: torch.nn.Module, path: Path, sizes: Mapping[str, int], report: Mapping[str, Any]
) -> None:
    """Write `model` to `path`, storing tensors of two or more dimensions as float16.

    Args:
        model: The module to save.
        path: The output file.
        sizes: The constructor arguments that rebuild `model`.
        report: The training settings and held-out results.
    """
    tensors = {
        name: tensor.half() if tensor.ndim > 1 else tensor for name, tensor in model.state_dict().items()
    }
    # `safetensors.torch.save_file` would not raise OSError when the disk is full.
    write_file(path, save(tensors, {"sizes": json.dumps(sizes), "report": json.dumps(report)}))


def load_model[Model: torch.nn.Module](
    model_factory: Callable[..., Model], path: Path, training_command: str
) -> Model:
    """Load a model for inference, in evaluation mode and without gradients.

    Args:
        model_factory: Builds the module from the `sizes` in the file's header.
        path: A file written by `save_model`.
        training_command: The command that creates such a file, quoted in error messages.

    Raises:
        InputError: The file is missing, or its contents do not match `model_factory`.
    """
    if not path.is_file():
        raise InputError(f"The model file {path} is missing. Run `{training_command}` to create it.")
    try:
        with safe_open(path, "pt") as file:
            model = model_factory(**json.loads(file.metadata()["sizes"]))
        model.load_state_dict(load_file(path))
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a model file created by `{training_command}`.") from error
    return model.eval().requires_grad_(False)


def read_model_report(path: Path) -> dict[str, Any]:
    """Read the training settings and held-out results from a model file's header."""
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["report"])
