"""Finding pretrained weights in a folder or on Hugging Face, and telling whether they are the right ones."""

import hashlib
import os
import time
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from shift_core.storage.schema import storable

DEFAULT_WEIGHTS = "facebook/dinov2-small"
VARIABLE = "SCR_DINO_IMAGE_WEIGHTS"
FILE_NAME = "model.safetensors"
SECONDS_TO_ANSWER = 5
SECONDS_BETWEEN_TRIES = 300

# "auto", a folder, a repository on Hugging Face, or None for no pretrained network.
WeightsSetting: TypeAlias = str | os.PathLike[str] | None


class NoPretrainedWeightsWarning(UserWarning):
    """The default weights could not be fetched, so images are described by their pixels alone."""


@storable("pretrained_weights")
@dataclass(frozen=True)
class Weights:
    """What a model remembers of the weights that it was fitted with."""

    name: str
    sha256: str

    @classmethod
    def find(cls, setting: WeightsSetting) -> "Weights | None":
        """Weights that the user names must exist. The default ones are used if they can be had."""
        if not isinstance(setting, str | os.PathLike | None):
            raise TypeError(f"image_weights must be 'auto', a folder, a Hugging Face name or None; got {setting!r}.")
        name = os.environ.get(VARIABLE) or None if setting == "auto" else os.fspath(setting or "none")
        if name is not None and name.lower() == "none":
            return None
        try:
            file = weights_file(name or DEFAULT_WEIGHTS)
        except FileNotFoundError as error:
            if name is not None:
                raise
            message = f"Fitting without pretrained image features, which is usually less accurate. {error}"
            warnings.warn(f"{message} {_HOW_TO_NAME}", NoPretrainedWeightsWarning, stacklevel=1)
            return None
        return cls(os.path.abspath(name) if name and os.path.exists(name) else name or DEFAULT_WEIGHTS, _sha256(file))

    def file(self) -> Path:
        """The file with this checksum, from where the environment points or else from where it first came."""
        named = os.environ.get(VARIABLE) or "none"
        needed = f"This model needs the pretrained weights {self.name} (SHA-256 {self.sha256[:12]})"
        try:
            file = weights_file(self.name if named.lower() == "none" else named)
        except FileNotFoundError as error:
            raise FileNotFoundError(f"{needed}. {error} {_HOW_TO_NAME}") from error
        if (found := _sha256(file)) != self.sha256:
            raise ValueError(f"{needed}, but {file} holds other weights (SHA-256 {found[:12]}). {_HOW_TO_NAME}")
        return file


_HOW_TO_NAME = f"Name a folder that holds their {FILE_NAME} with --image_weights, or in the variable {VARIABLE}."


def weights_file(name: str) -> Path:
    """`name` is a folder with `model.safetensors`, that file itself, or a repository on Hugging Face."""
    path = Path(name).expanduser()
    if path.exists() or path.is_absolute() or name.startswith(".") or name.count("/") != 1:
        file = path if path.is_file() else path / FILE_NAME
        if not file.is_file():
            raise FileNotFoundError(f"There is no file {file}.")
        return file
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(name, FILE_NAME)
    fetched = cached if isinstance(cached, str) else _download(name, time.monotonic() // SECONDS_BETWEEN_TRIES)
    if isinstance(fetched, Exception):
        raise FileNotFoundError(
            f"{name!r} is not a folder, and https://huggingface.co/{name}/resolve/main/{FILE_NAME} "
            f"could not be fetched ({type(fetched).__name__})."
        ) from fetched
    return Path(fetched)


@lru_cache(maxsize=1)
def _download(name: str, period: float) -> str | Exception:
    """A failure is remembered for the `period`, so that the fits of one comparison do not each wait for it."""
    import huggingface_hub as hub

    try:
        # Offline, this fails at once, where a download would retry for minutes.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, FILE_NAME), timeout=SECONDS_TO_ANSWER)
        return hub.hf_hub_download(name, FILE_NAME)
    # The client's releases use different HTTP libraries, whose errors have no common base.
    except Exception as error:
        return error


def _sha256(file: Path) -> str:
    status = file.stat()
    return _digest(file.absolute(), status.st_mtime_ns, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=8)
def _digest(file: Path, *version: int) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
