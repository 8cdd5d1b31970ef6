"""The files of a trained folder that hold a channel's weights. Reading them needs no TensorFlow."""

import io
import zipfile
from dataclasses import fields
from pathlib import Path

import h5py
import numpy as np

from pulsegate.designs import Design
from pulsegate.designs.store import FLOAT_FILE, QUANTIZED_FILE
from pulsegate.errors import PulsegateError

from .config import Config
from .formats import (
    CONSTANT,
    FEATURES,
    FILTER_REASONS,
    FORMATS,
    GAINS,
    HIDDEN,
    LINEAR_FILTERS,
    OFFSET,
    RIPPLE,
    SEGMENTS,
    VAE_LAYERS,
)
from .grades import (
    AGES,
    LONGEST_GAP,
    NO_ROOM,
    RATE,
    SCALING,
    SHORT_GRADES,
    WEIGHT,
    WIDENINGS,
    Grades,
)
from .layout import BLOCKS
from .output_layers import linear_vae
from .settings import Settings
from .weights import Vae, Weights

FILTERS_FILE, GRADES_FILE, PULSE_FILE = "filters.npz", "grades.npz", "pulse.npy"
FILES = (FLOAT_FILE, QUANTIZED_FILE, FILTERS_FILE, GRADES_FILE, PULSE_FILE)

# Each array of FILTERS_FILE: its shape, and the least and the greatest value that a core can hold.
_FILTERS = {
    **{name: ((rows, columns), -2 * f.largest * rows, 2 * f.largest * rows)
       for name, (rows, columns, f) in LINEAR_FILTERS.items()},
    "offsets": (LINEAR_FILTERS["measures"][1:2], -OFFSET.largest, OFFSET.largest),
    "middle_size": ((), 1, CONSTANT.largest),
    "edges": ((SEGMENTS - 1,), 0, 1),
    "judged": ((SEGMENTS,), 0, 1),
    "gains": ((SEGMENTS, len(FILTER_REASONS)), 0, len(GAINS) - 1),
    "ripple": ((), 0, RIPPLE.largest),
    "ripple_gain": ((), 0, len(GAINS) - 1),
}  # fmt: skip
_GRADES = {
    **dict.fromkeys(("quiet_gap", "least_dip"), ((), 0, LONGEST_GAP)),
    **dict.fromkeys(("least_before", "least_after"), ((NO_ROOM - 1,), 0, LONGEST_GAP)),
    "first": ((NO_ROOM - 1,), 1, BLOCKS - 1),
    "stop": ((NO_ROOM - 1,), 1, BLOCKS),
    "widening": ((NO_ROOM - 1, 4), 0, len(WIDENINGS) - 1),
    "rates": ((AGES,), 0, RATE.largest),
    "fill_scale": ((), 0, 15),
    "fill": ((SHORT_GRADES, BLOCKS, 3), -4, 4),
    "filters": ((SHORT_GRADES, BLOCKS), -WEIGHT.largest, WEIGHT.largest),
    "scaling": ((SHORT_GRADES, len(FEATURES)), -SCALING.largest, SCALING.largest),
}
_DAMAGE = (ValueError, KeyError, OSError, EOFError, zipfile.BadZipFile, zipfile.zlib.error)  # type: ignore[attr-defined]


def save_weights(folder: Path, weights: Weights, pulse: np.ndarray) -> None:
    from .vae import keras_model

    keras_model(weights.vae, quantized=False).save(folder / FLOAT_FILE)
    keras_model(weights.vae, quantized=True).save(folder / QUANTIZED_FILE)
    np.savez(folder / FILTERS_FILE, **{name: getattr(weights, name) for name in _FILTERS})
    np.savez(folder / GRADES_FILE, **{name: getattr(weights.grades, name) for name in _GRADES})
    np.save(folder / PULSE_FILE, pulse.astype(np.float32))


def read_weights(design: Design[Config]) -> Weights:
    if arrays := dict(design.arrays):
        return Weights(linear_vae(arrays.pop("decoder"), arrays), **arrays)
    file = design.quantized_model
    try:
        vae = _read_vae(file)
        with np.load(file := design.trained_file(FILTERS_FILE)) as stored:
            arrays = {name: _checked(name, stored[name], *_FILTERS[name]) for name in _FILTERS}
        if (blocks := Settings.of(design).learned.blocks) and blocks.graded:
            with np.load(file := design.trained_file(GRADES_FILE)) as stored:
                tables = {name: _checked(name, stored[name], *_GRADES[name]) for name in _GRADES}
            arrays["grades"] = Grades(**tables)  # type: ignore[arg-type]
    except _DAMAGE as error:
        raise PulsegateError(
            f"{file} is not what `train` wrote for this design: {error}"
        ) from error
    return Weights(vae, **arrays)


def read_pulse(design: Design[Config]) -> np.ndarray:
    """The average good pulse of the training data, positive-going and of height 1."""
    file, samples = design.trained_file(PULSE_FILE), Settings.of(design).record_samples
    try:
        return _checked(
            "the pulse", np.lib.format.open_memmap(file, "r"), (samples,), -1e3, 1e3
        ).astype(float)
    except _DAMAGE as error:
        raise PulsegateError(
            f"{file} is not what `train` wrote for this design: {error}"
        ) from error


def _read_vae(file: Path) -> Vae:
    with zipfile.ZipFile(file) as archive:
        content = io.BytesIO(archive.read("model.weights.h5"))
    with h5py.File(content) as stored:
        layers = {layer["vars"].attrs["name"]: layer["vars"] for layer in stored["layers"].values()}
        arrays: dict[str, tuple[np.ndarray, tuple[int, ...]]] = {
            name: (layers[name]["0"], (rows, columns))
            for name, (rows, columns, _) in VAE_LAYERS.items()
        }
        arrays["hidden_bias"] = layers["hidden"]["1"], (HIDDEN,)
        return Vae(
            *(
                FORMATS[own.name.removesuffix("_bias")].rounded(
                    _checked(own.name, *arrays[own.name], -np.inf, np.inf).astype(float)
                )
                for own in fields(Vae)
            )
        )


def _checked(
    name: str, stored: np.ndarray, shape: tuple[int, ...], low: float, high: float
) -> np.ndarray:
    if stored.shape != shape:
        raise ValueError(f"{name} has the shape {stored.shape}, not {shape}")
    values: np.ndarray = np.array(stored)[()]
    if not np.all((low <= values) & (values <= high)):
        raise ValueError(f"{name} has a value that the core cannot hold")
    return values
