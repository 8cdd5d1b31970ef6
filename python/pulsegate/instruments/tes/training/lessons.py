"""One channel's examples as the VAE is trained on them, and its weights on the real inputs again.

A change of shape that matters is a thousandth of the pulse. So training sees only what the
features leave unexplained, along its principal directions and at unit variance.
"""

from dataclasses import dataclass

import numpy as np

from ..formats import FORMATS, LATENT, LATENTS
from ..layout import BLOCKS
from ..reference import POINT, splines
from ..weights import Vae
from .copies import SHIFT_WEIGHTS, SHIFTS
from .examples import Examples
from .regression import FEATURE_PRIOR, Regression

DIRECTIONS, EXAMPLES = 16, 8192

_LEAST_SPREAD = 0.1  # of 2 x place - 1
_HEADROOM = 2.0
_LIKELY_SHARE = 0.03


@dataclass(frozen=True)
class Learned:
    encoder: np.ndarray  # DIRECTIONS x LATENTS
    hidden: np.ndarray  # the point, the latent and 1, to the hidden units


@dataclass(frozen=True)
class Lesson:
    point: np.ndarray
    conditions: np.ndarray
    shapes: np.ndarray
    size: np.ndarray
    scales: np.ndarray  # size x this x a shape is in sigmas of the noise
    first_encoder: np.ndarray
    first_decoder: np.ndarray
    to_shapes: np.ndarray  # from the encoder's real inputs
    to_point: np.ndarray  # the real point's scales, and then its offsets

    @classmethod
    def of(cls, examples: Examples, good: np.ndarray) -> "Lesson":
        rng = np.random.default_rng(0)
        drawn = (
            rng.choice(np.flatnonzero(good), EXAMPLES),
            rng.choice(len(SHIFTS), EXAMPLES, p=SHIFT_WEIGHTS / SHIFT_WEIGHTS.sum()),
        )
        features, shapes = examples.features[drawn], examples.shapes[drawn]
        size = np.minimum(examples.size[drawn] / examples.middle_size, 1)[:, None]
        explained = Regression(examples, examples.features, FEATURE_PRIOR).weights(good)
        # No likely change of shape stands out of the noise along rough axes, so they count less.
        likely = examples.strength * (_LIKELY_SHARE * examples.middle_size) ** 2
        axes = examples.axes * np.sqrt(likely / (1 + likely))
        left = (shapes - features @ explained) @ axes
        power, directions = np.linalg.eigh((left * size).T @ (left * size) / np.sum(size**2))
        sigma, directions = np.sqrt(power[-DIRECTIONS:]).clip(1e-9), directions[:, -DIRECTIONS:]
        to_shapes = np.vstack([np.eye(BLOCKS), -explained]) @ axes @ directions / sigma
        targets = left @ directions / sigma

        # The latents start as the directions that the size does not explain.
        point = features[:, POINT]
        spread = np.maximum(point.std(0), _LEAST_SPREAD)
        to_point = np.array([1 / spread, -point.mean(0) / spread])
        point = point * to_point[0] + to_point[1]
        of_size = np.c_[features, splines(3 * point[:, 0] + 5, 11)] * size
        rest = (
            targets * size - of_size @ np.linalg.lstsq(of_size, targets * size, 1e-6)[0]
        ) * sigma
        first = np.linalg.eigh(rest.T @ rest)[1][:, -LATENTS:]
        encoder = sigma[:, None] * first
        latent_spread = np.sqrt(np.sum((targets @ encoder * size) ** 2, 0) / np.sum(size**2))

        power, directions = np.linalg.eigh(features.T @ features / len(features))
        return cls(
            point=point.astype(np.float32),
            conditions=(features @ directions / np.sqrt(power.clip(1e-4))).astype(np.float32),
            shapes=targets.astype(np.float32),
            size=size.astype(np.float32),
            scales=sigma * examples.middle_size,
            first_encoder=encoder / latent_spread,
            first_decoder=(first * latent_spread).T / sigma,
            to_shapes=to_shapes,
            to_point=to_point,
        )

    def first_layers(self, learned: Learned, examples: Examples) -> Vae:
        """Rounded, and scaled to use their formats. The output layers are left empty."""
        encoder = self.to_shapes @ learned.encoder
        # The size of a shape is 1, like the first feature. So this changes no latent, and the
        # firmware's rounding of the size then does not reach them.
        heard = examples.mean_shape @ encoder[:BLOCKS]
        encoder[: BLOCKS + 1] += np.outer(np.r_[-examples.size_filter, 1], heard)
        # A latent saturates just beyond what good pulses need, so the decoder cannot draw a fault.
        # Noise takes a small pulse's further, but need not be drawn.
        reach = np.quantile(np.abs(self.shapes @ learned.encoder * self.size), 0.999, axis=0)
        shrink = np.maximum(
            np.abs(encoder).max(0) / FORMATS["encoder"].largest,
            reach / np.median(self.size) / LATENT.largest,
        ).clip(1e-3)
        of_point, of_latent, [bias] = np.split(learned.hidden, [2, 2 + LATENTS])
        hidden = np.vstack([of_point * self.to_point[0][:, None], of_latent * shrink[:, None]])
        bias = bias + self.to_point[1] @ of_point
        inputs = np.c_[self.point, self.shapes @ learned.encoder, np.ones(len(self.point))]
        fixed = FORMATS["hidden"]
        scale = np.maximum(
            _HEADROOM * np.quantile(inputs @ learned.hidden, 0.999, axis=0) / LATENT.largest,
            np.abs(np.vstack([hidden, bias])).max(0) / fixed.largest,
        )
        encoder, empty = FORMATS["encoder"].rounded(encoder / shrink), np.empty(0)
        return Vae(
            encoder, fixed.rounded(hidden / scale), fixed.rounded(bias / scale), empty, empty
        )
