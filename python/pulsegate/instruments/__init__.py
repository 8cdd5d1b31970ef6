"""Finding an instrument's code by name. Each part is imported only when a command needs it."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from pulsegate.designs import BaseConfig, Design, load_design
from pulsegate.errors import PulsegateError
from pulsegate.options import flag

INSTRUMENTS = ("tes", "gamma", "model")
_MODULES = {
    "train": "training",
    "build_core": "firmware",
    "benches": "verification",
    "soak": "verification",
    "full_frames": "verification",
    "compare": "comparison",
    "run": "running",
    "generate": "generation",
}
_HINTS = ("jobs",)  # an instrument that cannot use one gives the same result without it


def config_class(instrument: str) -> type[BaseConfig]:
    if instrument not in INSTRUMENTS:
        raise PulsegateError(f"instrument: must be {', '.join(INSTRUMENTS)}; not {instrument}")
    schema: type[BaseConfig] = import_module(f"pulsegate.{instrument}.config").Config
    return schema


def open_design(name: str | Path) -> Design[Any]:
    """A built-in design's name, a YAML file, a folder written by `train`, or a .keras file."""
    if Path(name).suffix.lower() in (".keras", ".h5", ".hdf5"):
        keys = {"instrument": "model", "model": Path(name).name}
        return Design(str(name), config_class("model").model_validate(keys))
    return load_design(name, config_class)


def parts_of(design: Design[Any]) -> Mapping[str, Any]:
    """The pieces of its core that can be built alone."""
    return getattr(import_module(f"pulsegate.{design.config.instrument}.firmware"), "PARTS", {})


def call(action: str, design: Design[Any], *arguments: Any, **options: Any) -> Any:
    return prepare(action, design, **options)(*arguments)


def prepare(action: str, design: Design[Any], **options: Any) -> Callable[..., Any]:
    """The function of this name in the design's instrument, given the design and the options."""
    instrument = design.config.instrument
    if (instrument, action) == ("model", "train"):
        raise PulsegateError(f"{design.name} is your own model: train it in Keras")
    module = import_module(f"pulsegate.{instrument}.{_MODULES[action]}")
    if not hasattr(module, action):
        raise PulsegateError(f"{flag(action)} does not apply to a {instrument} design")
    function = getattr(module, action)
    accepted = inspect.signature(function).parameters
    for option in options:
        if option not in accepted and option not in _HINTS:
            raise PulsegateError(f"{flag(option)} does not apply here to a {instrument} design")
    return partial(function, design, **{k: v for k, v in options.items() if k in accepted})
