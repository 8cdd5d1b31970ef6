"""The config of a user's own model. `pulsegate hls model.keras` takes every default."""

from pathlib import Path

from pydantic import Field

from pulsegate.designs import BaseConfig, Design
from pulsegate.errors import PulsegateError


class Config(BaseConfig):
    model: str = Field(description="a .keras file of a QKeras model, relative to this file")


def model_file(design: Design[Config]) -> Path:
    path = Path(design.name).parent / design.config.model
    if path.suffix != ".keras":
        raise PulsegateError(f"{path}: Keras's safe mode needs the model saved as a .keras file")
    if not path.is_file():
        raise PulsegateError(f"no model file {path}")
    return path
