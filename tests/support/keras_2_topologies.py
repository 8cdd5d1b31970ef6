"""Seeded random models, as the real Keras 2 and QKeras 0.9 save and compute them.

They cannot share a process with Keras 3, so this is a script: FOLDER SEED...
"""

import sys
from pathlib import Path

import numpy as np
from tensorflow_model_optimization.sparsity import keras as sparsity

from support.topologies import Topology, keras, layers, qkeras, with_random_weights


class Keras2Topology(Topology):
    """QKeras 0.9 has fewer layers, and Keras 2 has ways of its own to say some things."""

    def __init__(self, seed):
        super().__init__(seed)
        self.prunes = self.pick(0, 0, 1)

    def wrapped(self, layer):
        return sparsity.prune_low_magnitude(layer) if self.prunes and self.pick(0, 1) else layer

    def transposed(self, x):
        options = {"strides": self.sizes(1, 2), "padding": self.pick("same", "valid")}
        return getattr(layers, f"Conv{self.rank}DTranspose")(2, self.sizes(2, 4), **options)(x)

    def normalise(self, x):
        make = self.pick(layers.BatchNormalization, qkeras.QBatchNormalization)
        return qkeras.QActivation(self.quantizer())(make(trainable=self.pick(True, False))(x))

    def depthwise(self, x):
        options = {
            "padding": "same",
            "depth_multiplier": self.pick(1, 2),
            "strides": self.pick(1, 2),
        }
        if self.rank == 1:
            return layers.DepthwiseConv1D(self.sizes(1, 3), **options)(x)
        if self.pick(0, 1):
            roles = ("depthwise", "pointwise")
            return self.weighted(
                qkeras.QSeparableConv2D, x, 3, self.sizes(1, 3), roles=roles, **options
            )
        return self.weighted(
            qkeras.QDepthwiseConv2D, x, self.sizes(1, 3), roles=("depthwise",), **options
        )

    def coarse(self, x):
        activation = self.pick(
            *("hard_sigmoid", "swish", "gelu", "selu", layers.LeakyReLU(0.125), layers.ReLU(1.5)),
            *(layers.ELU(0.5), qkeras.quantized_relu(6, 2)),
        )
        if self.pick(0, 1):
            return super().coarse(x)
        return layers.Dropout(0.3)(self.wrapped(layers.Dense(3, activation=activation))(x))

    def nest(self, x):
        if self.pick(0, 1):
            return super().nest(x)
        stack = [layers.Dense(x.shape[-1]), layers.BatchNormalization(), layers.LeakyReLU()]
        shared = self.pick(keras.Sequential(stack), stack[0])
        return layers.Add()([x, shared(x), shared(layers.ReLU()(x))])


def save(folder, seed):
    topology = Keras2Topology(seed)
    model, numbers = with_random_weights(topology.model(), seed), np.random.default_rng(seed)
    for weight in model.weights:
        if "/mask" in weight.name:
            weight.assign(numbers.integers(0, 2, weight.shape).astype(np.float32))
    suffix = ".h5" if topology.prunes else (".h5", ".json", ".h5", ".keras")[seed % 4]
    if suffix == ".json":
        (folder / f"{seed}.json").write_text(model.to_json())
        model.save_weights(folder / f"{seed}_weights.h5")
    else:
        model.save(folder / f"{seed}{suffix}")
    inputs = numbers.normal(0, 1, (32, *model.input_shape[1:])).astype(np.float32)
    np.savez(folder / f"{seed}.npz", name=f"{seed}{suffix}", inputs=inputs, outputs=model(inputs))


if __name__ == "__main__":
    for seed in sys.argv[2:]:
        save(Path(sys.argv[1]), int(seed))
