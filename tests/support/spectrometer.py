"""Designs and streams for the tests of the gamma firmware."""

from dataclasses import replace
from functools import cache

import numpy as np

from pulsegate.designs import load_design
from pulsegate.instruments.gamma.commands.generation import generated_stream
from pulsegate.instruments.gamma.config import Config


@cache
def builtin(name="gamma"):
    return load_design(name, lambda _: Config)


def changed(design, **keys):
    return replace(design, config=Config.model_validate(design.config.model_dump() | keys))


def digitize(signal, adc):
    """The ADC's codes for a floating-point signal."""
    codes = np.rint(signal * adc.float_scale + adc.float_offset).clip(adc.lowest, adc.highest)
    return codes.astype(np.int16 if adc.signed else np.uint16)


@cache
def stream(source="Cs-137", rate=0.1, frames=1):
    return generated_stream(builtin(), source=source, rate=rate, frames=frames)[0]
