"""Pretrained models: downloading their files from Hugging Face, and selecting torch's device."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from babblelab.stimuli.errors import InputError

if TYPE_CHECKING:
    import torch

MAX_TIMEOUT_S = 86_400
MODEL_CARD_FILE_NAME = "README.md"


def fetch_model_file(repository: str, filename: str) -> Path:
    """Return the local path of a repository's file. The network is used only if the file is not cached."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with _convert_hub_errors(repository, filename):
        cached_path = try_to_load_from_cache(repository, filename)
        return Path(cached_path if isinstance(cached_path, str) else hf_hub_download(repository, filename))


def fetch_model_directory(repository: str, weights_file_names: Sequence[str]) -> Path:
    """Return a directory with a repository's JSON files, its model card and one file of weights.

    That file is the first of `weights_file_names` that the repository has. It is downloaded last, so the
    network is used only if it is not cached.
    """
    from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache

    with _convert_hub_errors(repository):
        for name in weights_file_names:
            if isinstance(cached_path := try_to_load_from_cache(repository, name), str):
                return Path(cached_path).parent
        names = [name for name in list_repo_files(repository) if "/" not in name]
        weights_names = [name for name in weights_file_names if name in names][:1]
        settings_names = [name for name in names if name.endswith(".json") or name == MODEL_CARD_FILE_NAME]
        paths = [hf_hub_download(repository, name) for name in settings_names + weights_names]
        return Path(paths[-1]).parent


@contextmanager
def _convert_hub_errors(repository: str, filename: str = "") -> Iterator[None]:
    """Raise `InputError` if a download from `repository` fails."""
    from huggingface_hub import constants

    # httpcore2 2.19 raises OverflowError for a timeout above 24 days, which users set to mean "no timeout".
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_S)
    try:
        yield
    except Exception as error:  # the errors of the hub, its HTTP client and hf-xet have no common base
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        directory_name = "--".join(["models", *repository.split("/")])
        subject = f"file {filename} of {repository}" if filename else repository
        command = f"hf download {repository} {filename}".strip()
        raise InputError(
            f"The model {subject} is not on this computer and could not be downloaded. "
            f"Check the name and the connection, or run '{command}' on another "
            f"computer and copy the directory {directory_name} from its cache into {constants.HF_HUB_CACHE}. "
            f"The cause: {cause}"
        ) from error


def find_device(name: str = "auto") -> torch.device:
    """Return the device with torch's `name`, such as "cpu" or "cuda:1". "auto" is a GPU if there is one."""
    import torch

    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"torch cannot use the device {name!r} here. Try --device cpu.") from error
