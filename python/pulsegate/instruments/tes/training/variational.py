"""Train the VAEs of any number of channels, as one Keras model with an axis for the channel."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..formats import FEATURES, HIDDEN, LATENTS
from ..layout import BLOCKS
from .fitting import compiled, keras, run_steps
from .lessons import DIRECTIONS, EXAMPLES, Learned, Lesson

_LEARNING_RATE = 5e-3
_FIRST_LOG_SIGMA = -4.0
_ops = keras.ops


class Channels(keras.Model):
    """Takes the numbers of some examples, and gives each channel's loss on its own ones."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.seeds, conditions = keras.random.SeedGenerator(0), len(FEATURES)
        self.splits = np.cumsum([2, conditions, DIRECTIONS]).tolist()

        def variable(*shape: int, trainable: bool = True) -> keras.Variable:
            return self.add_weight((channels, *shape), "zeros", trainable=trainable)

        self.examples = variable(EXAMPLES, self.splits[-1] + 1, trainable=False)
        self.scales = variable(1, DIRECTIONS, trainable=False)
        self.encoder, self.log_sigma = variable(DIRECTIONS, LATENTS), variable(1, LATENTS)
        self.hidden = variable(3 + LATENTS, HIDDEN)
        self.decoder = variable(conditions + LATENTS + HIDDEN, DIRECTIONS)

    def start(self, lessons: Sequence[Lesson], seed: int) -> None:
        # Half of the hidden units start as kinks along the size, which saturation needs.
        hidden = np.random.default_rng(seed).normal(0, 0.4, self.hidden.shape[1:])
        hidden[:, ::2] = 0
        hidden[0, ::2], hidden[-1, ::2] = 1, np.linspace(1.6, -1.6, HIDDEN // 2)
        unheard = ((len(FEATURES), HIDDEN), (0, 0))
        for variable, values in (
            (self.examples, [np.c_[o.point, o.conditions, o.shapes, o.size] for o in lessons]),
            (self.scales, [own.scales[None] for own in lessons]),
            (self.encoder, [own.first_encoder for own in lessons]),
            (self.log_sigma, _FIRST_LOG_SIGMA),
            (self.hidden, hidden),
            (self.decoder, [np.pad(own.first_decoder, unheard) for own in lessons]),
            (self.seeds.state, [seed % 2**31, 0]),
        ):
            variable.assign(np.broadcast_to(np.asarray(values, variable.dtype), variable.shape))

    def call(self, numbers: keras.KerasTensor) -> keras.KerasTensor:
        batch = _ops.take(self.examples, _ops.cast(numbers, "int32"), axis=1)
        point, conditions, shapes, size = _ops.split(batch, self.splits, axis=-1)
        mean, sigma = _ops.matmul(shapes, self.encoder), _ops.exp(self.log_sigma)
        latent = mean + sigma * keras.random.normal(_ops.shape(mean)[1:], seed=self.seeds)
        inputs = _ops.concatenate([point, latent, _ops.ones_like(size)], -1)
        hidden = _ops.relu(_ops.matmul(inputs, self.hidden))
        drawn = _ops.matmul(_ops.concatenate([conditions, latent, hidden], -1), self.decoder)
        # In units of the noise, which is all that the other directions hold.
        squares = _ops.sum(_ops.square((drawn - shapes) * self.scales * size), -1)
        misfit = BLOCKS / 2 * _ops.log(_ops.mean(squares, 1) + BLOCKS - DIRECTIONS)
        divergence = _ops.sum((_ops.square(mean) + _ops.square(sigma) - 1) / 2 - self.log_sigma, -1)
        return _ops.reshape(_ops.sum(misfit + _ops.mean(divergence, 1)), (1, 1))


@lru_cache(1)
def _compiled(channels: int, steps: int) -> Channels:
    """Compiling takes longer than training, so the next call of the same size uses this again."""
    return compiled(Channels(channels), lambda _, loss: loss, _LEARNING_RATE, steps)


def train_vaes(lessons: Sequence[Lesson], steps: int, seed: int) -> list[Learned]:
    model, numbers = _compiled(len(lessons), steps), np.arange(EXAMPLES)
    model.start(lessons, seed)
    run_steps(model, numbers, numbers, steps, np.random.default_rng(seed), "VAE")
    encoders, hidden = (
        np.asarray(_ops.convert_to_numpy(v), float) for v in (model.encoder, model.hidden)
    )
    return list(map(Learned, encoders, hidden))
