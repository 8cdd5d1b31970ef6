"""A linear map to a pulse's blocks, as the VAE's two rounded output layers."""

from collections.abc import Mapping

import numpy as np

from .formats import COMPONENTS, FORMATS, GAINS, HIDDEN, LATENTS, VAE_LAYERS, Fixed
from .reference import features
from .weights import Vae

_FULLEST = 0.8  # of a format, so that a weight has room to make up for others
_DAMPING = 1e-8
_REACH_RMS = 2.0  # so that a component has room for 8 times its rms


def output_layers(
    weights: np.ndarray, spread: np.ndarray, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The components and the basis whose product comes nearest to `weights`, inputs x blocks.

    `spread` holds the inputs' second moments. An error counts by its length along `axes`.
    """
    power, directions = np.linalg.eigh(spread)
    power, fixed = power.clip(0)[:, None], FORMATS["components"]
    heard = np.sqrt(power) * directions.T @ weights
    basis = np.linalg.svd(heard @ axes, False)[0][:, :COMPONENTS].T @ heard
    basis *= _FULLEST / np.abs(basis).max(1, keepdims=True).clip(1e-300)
    wanted = directions.T @ np.linalg.lstsq((basis @ axes).T, (weights @ axes).T)[0].T
    # Inputs that nearly cancel can have weights that no format holds, and others can stand in.
    for ridge in np.geomspace(1e-14, 1e-2, 25) * power.max():
        components = directions @ (power / (power + ridge) * wanted)
        if np.abs(components).max() < fixed.largest * _FULLEST:
            break
    # A weak component gives some of its range to the basis. The first input is 1.
    balance = np.sqrt(np.abs(components).max(0) / fixed.largest / _FULLEST)
    rms = np.sqrt(np.sum(components * (spread @ components), axis=0).clip(0) / spread[0, 0])
    balance = np.maximum(balance, _REACH_RMS * rms).clip(1e-6, 1)
    components = _rounded(components / balance, spread, fixed)
    basis *= balance[:, None]
    spread, missed = components.T @ spread @ components, spread @ (weights - components @ basis)
    basis += np.linalg.solve(_damped(spread), components.T @ missed)
    return components, _rounded(basis, spread, FORMATS["basis"])


def linear_vae(decoder: np.ndarray, filters: Mapping[str, np.ndarray]) -> Vae:
    """One that draws the features times `decoder`, as nearly as a channel's `filters` can tell."""
    judged, borders = filters["judged"], np.r_[0, filters["edges"], 1]
    places = np.linspace(borders[:-1][judged], borders[1:][judged], 16).reshape(-1, 1)
    inputs = features(*np.broadcast_arrays(places, np.sin(np.linspace(-1, 1, 15)) ** 3))
    inputs = inputs.reshape(-1, len(decoder))
    axes = filters["matched"] * GAINS[filters["gains"][judged]].mean(0)
    axes = np.c_[axes, np.eye(len(axes)) * np.abs(axes).mean() / 4]
    components, basis = output_layers(decoder, inputs.T @ inputs, axes)
    encoder, hidden = (np.zeros(VAE_LAYERS[name][:2]) for name in ("encoder", "hidden"))
    unused = ((0, LATENTS + HIDDEN), (0, 0))
    return Vae(encoder, hidden, np.zeros(HIDDEN), np.pad(components, unused), basis)


def _damped(spread: np.ndarray) -> np.ndarray:
    return spread + (_DAMPING * np.trace(spread) + 1e-300) * np.eye(len(spread))


def _rounded(weights: np.ndarray, spread: np.ndarray, fixed: Fixed) -> np.ndarray:
    """Row by row, the strongest input's first. Each makes up for those before it."""
    order = np.argsort(np.diag(spread))
    root = np.linalg.cholesky(_damped(spread)[order][:, order], upper=True)
    wanted, rounded = root @ weights[order], np.zeros_like(weights)
    for row in reversed(range(len(root))):
        rest = wanted[row] - root[row] @ rounded[order]
        rounded[order[row]] = fixed.rounded(rest / root[row, row])
    return rounded
