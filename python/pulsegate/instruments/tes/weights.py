"""One channel's weights."""

from dataclasses import dataclass

import numpy as np

from .grades import Grades


@dataclass(frozen=True)
class Vae:
    """Its matrices, of inputs x outputs, as VAE_LAYERS has them."""

    encoder: np.ndarray  # a pulse of size 1 and its features, to the latent mean
    hidden: np.ndarray  # its place, its phase and the latent, to the hidden layer
    hidden_bias: np.ndarray
    components: np.ndarray  # the features, the latent and the hidden layer, to a few components
    basis: np.ndarray  # those, to the blocks of the pulse


@dataclass(frozen=True)
class Weights:
    """Every number is one that the firmware's formats hold."""

    vae: Vae
    measures: np.ndarray  # block means, less the first, to MEASURES and the height filters' outputs
    offsets: np.ndarray  # which are added to those
    middle_size: int  # a pulse's place is size / (size + this)
    timing: np.ndarray  # features to the height's error from the arrival time, and that time
    matched: np.ndarray  # the residual's blocks to one output for each fault
    edges: np.ndarray  # the places at which one segment ends and the next begins
    judged: np.ndarray  # whether the shape is known in each segment
    gains: np.ndarray  # segments x filters, as places in GAINS; they bring the outputs to sigmas
    # The tests that need no shape allow this share of a pulse's top, and the rest has this gain.
    ripple: float
    ripple_gain: int
    grades: Grades | None = None  # then only whole records are measured
