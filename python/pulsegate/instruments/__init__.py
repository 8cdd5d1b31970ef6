"""The instruments, and opening a design with the config of its own."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pulsegate.errors import PulsegateError

from .custom.instrument import Custom
from .gamma.instrument import Gamma
from .protocol import Instrument
from .tes.instrument import Tes

if TYPE_CHECKING:
    from pulsegate.designs import BaseConfig, Design

_ALL: tuple[Instrument, ...] = (Tes(), Gamma(), Custom())
INSTRUMENTS = {instrument.name: instrument for instrument in _ALL}


def config_class(instrument: str) -> "type[BaseConfig]":
    if instrument not in INSTRUMENTS:
        raise PulsegateError(f"instrument: must be {', '.join(INSTRUMENTS)}; not {instrument}")
    return INSTRUMENTS[instrument].config_class()


def instrument_of(design: "Design[Any]") -> Instrument:
    return INSTRUMENTS[design.config.instrument]


def open_design(name: str | Path) -> "Design[Any]":
    """A built-in design's name, a YAML file, a folder written by `train`, or a model file."""
    from pulsegate.designs import load_design

    return Custom.design_of_model_file(name) or load_design(name, config_class)
