"""Seeded random models of every supported layer: skips, odd sizes, strides, 4 to 16 bits."""

import os
import random

import numpy as np

if "TF_USE_LEGACY_KERAS" in os.environ:  # for keras_2_topologies.py
    import qkeras
    from tensorflow import keras
else:
    from pulsegate.network.keras_models import keras, qkeras

layers = keras.layers


class Topology:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rank = self.random.choice([1, 2, 2])

    def pick(self, *choices):
        return self.random.choice(choices)

    def sizes(self, low, high):
        return tuple(self.random.randint(low, high) for _ in range(self.rank))

    def layer(self, name, library=layers):
        return getattr(library, f"{name}{self.rank}D")

    def wrapped(self, layer):
        return layer

    def quantizer(self):
        bits, integer = self.random.randint(4, 16), self.random.randint(0, 3)
        return self.pick(
            qkeras.quantized_bits(bits, integer, alpha=1),
            qkeras.quantized_bits(bits, integer, symmetric=1, alpha=1),
            qkeras.quantized_relu(bits, integer),
            qkeras.quantized_relu(bits, integer),
            qkeras.quantized_sigmoid(bits),
            qkeras.quantized_tanh(bits),
        )

    def weighted(self, make, x, *arguments, roles=("kernel",), **options):
        inline = self.random.random() < 0.5
        for role in roles:
            bits, alpha = self.random.randint(4, 16 // len(roles)), self.pick(1, 1, "auto_po2")
            options[f"{role}_quantizer"] = qkeras.quantized_bits(bits, 1, alpha=alpha)
        layer = make(
            *arguments,
            bias_quantizer=qkeras.quantized_bits(self.random.randint(4, 16), 1, alpha=1),
            use_bias=self.random.random() < 0.8,
            activation=self.quantizer() if inline else None,
            **options,
        )
        y = self.wrapped(layer)(x)
        return y if inline else qkeras.QActivation(self.quantizer())(y)

    def convolve(self, x, channels=None, keep_size=False):
        kernel, strides = self.sizes(1, 3), self.sizes(1, 1 if keep_size else 2)
        padding = "same"
        dilation = (
            self.sizes(1, 2) if max(strides) == 1 and self.pick(0, 0, 1) else self.sizes(1, 1)
        )
        if not keep_size and min(x.shape[1:-1]) >= 5 and self.pick(0, 1):
            padding = "valid"
        channels = channels or self.random.randint(1, 5)
        options = {"strides": strides, "padding": padding, "dilation_rate": dilation}
        return self.weighted(self.layer("QConv", qkeras), x, channels, kernel, **options)

    def pool(self, x):
        if min(x.shape[1:-1]) >= 2 and self.pick(0, 1):
            return self.layer("AveragePooling")(self.sizes(1, 2), self.sizes(1, 2))(x)
        return self.layer("MaxPooling")(self.sizes(1, 3), self.sizes(1, 3), padding="same")(x)

    def upsample(self, x):
        size = self.sizes(1, 3 if np.prod(x.shape[1:]) < 60 else 1)
        return self.layer("UpSampling")(size if self.rank == 2 else size[0])(x)

    def reframe(self, x):
        padded = self.layer("ZeroPadding")(self.margins(1, 2))(x)
        return self.layer("Cropping")(self.margins(0, 1))(padded)

    def margins(self, low, high):
        pairs = tuple(zip(self.sizes(low, high), self.sizes(low, high), strict=True))
        return pairs if self.rank == 2 else pairs[0]

    def merge(self, x, other):
        kinds = [layers.Add, layers.Subtract, layers.Multiply]
        kinds += [self.pick(layers.Maximum, layers.Minimum, layers.Average)]
        if x.shape == other.shape:
            kinds += [lambda: layers.Concatenate(self.random.randint(1, self.rank + 1))]
        return qkeras.QActivation(self.quantizer())(self.pick(*kinds)()([x, other]))

    def skip(self, x):
        branch = self.convolve(x, keep_size=True)
        if self.pick(0, 1):
            return layers.Concatenate()([x, branch, x][: self.pick(2, 2, 3)])
        return self.merge(x, self.convolve(branch, self.pick(1, x.shape[-1]), keep_size=True))

    def down_and_up(self, x):
        low = self.convolve(self.layer("MaxPooling")(2, padding="same")(x), x.shape[-1], True)
        spare = tuple((0, size % 2) for size in x.shape[1:-1])
        high = self.layer("UpSampling")(2)(low)
        return self.merge(x, self.layer("Cropping")(spare if self.rank == 2 else spare[0])(high))

    def embed(self, x):
        summary = self.layer("GlobalMaxPooling")(keepdims=self.pick(False, True))(x)
        vector = self.weighted(qkeras.QDense, summary, x.shape[-1])
        return self.merge(x, layers.Reshape((1,) * self.rank + (x.shape[-1],))(vector))

    def curve(self, x):
        narrow = qkeras.QActivation(qkeras.quantized_bits(self.random.randint(4, 10), 2))(x)
        real = self.pick(
            qkeras.quantized_sigmoid(8, use_real_sigmoid=True),
            qkeras.quantized_tanh(7, use_real_tanh=True),
            qkeras.quantized_relu(8, 2, negative_slope=0.25),
        )
        return qkeras.QActivation(real)(narrow)

    def depthwise(self, x):
        size, options = self.sizes(1, 3), {"padding": "same", "depth_multiplier": self.pick(1, 2)}
        options["strides"] = self.pick(1, 2)
        if self.rank == 1 or self.pick(0, 1):
            make, roles = self.layer("QSeparableConv", qkeras), ("depthwise", "pointwise")
            return self.weighted(make, x, self.random.randint(1, 4), size, roles=roles, **options)
        make = self.pick(qkeras.QDepthwiseConv2D, qkeras.QDepthwiseConv2DBatchnorm)
        return self.weighted(make, x, size, roles=("depthwise",), **options)

    def transposed(self, x):
        strides = self.sizes(1, 3 if np.prod(x.shape[1:]) < 60 else 1)
        options = {"strides": strides, "padding": self.pick("same", "valid")}
        make = getattr(qkeras, f"QConv{self.rank}DTranspose")
        return self.weighted(make, x, self.random.randint(1, 3), self.sizes(1, 4), **options)

    def normalise(self, x):
        if self.pick(0, 1):
            normalised = self.pick(layers.BatchNormalization, qkeras.QBatchNormalization)()(x)
            return qkeras.QActivation(self.quantizer())(normalised)
        if self.rank == 2 and self.pick(0, 1):
            return self.weighted(qkeras.QConv2DBatchnorm, x, 3, self.sizes(1, 3), padding="same")
        flat = self.weighted(qkeras.QDenseBatchnorm, layers.Flatten()(x), 3 * 2**self.rank)
        return layers.Reshape((2,) * self.rank + (3,))(flat)

    def average(self, x):
        padding = self.pick("same", "valid") if min(x.shape[1:-1]) >= 3 else "same"
        pooled = self.layer("AveragePooling")(self.sizes(2, 3), self.sizes(1, 2), padding)(x)
        return qkeras.QActivation(self.quantizer())(pooled)

    def coarse(self, x):
        steps = self.pick(
            *("binary(alpha=1)", "ternary(alpha=1)", "quantized_po2(4)", "quantized_relu_po2(3)"),
            *("quantized_relu(6,1,use_sigmoid=1)", "quantized_tanh(6,use_real_tanh=True)"),
        )
        weights = self.pick("binary(alpha=1)", "quantized_po2(4)", "quantized_bits(12,1,alpha=1)")
        sums = qkeras.QDense(3, kernel_quantizer=weights, bias_quantizer="quantized_bits(9)")(x)
        return qkeras.QActivation(steps)(sums)

    def floating(self, x):
        kind = self.pick("Conv", "SeparableConv")
        padding = "causal" if (kind, self.rank) == ("Conv", 1) else "same"
        options = self.pick({}, {"strides": 2}, {"dilation_rate": 2}) | {"padding": padding}
        x = self.layer(kind)(self.random.randint(2, 4), self.sizes(1, 3), **options)(x)
        x = layers.BatchNormalization()(x) if self.pick(0, 1) else x
        curve = self.pick(
            "relu", "sigmoid", "tanh", "softmax", "softmax", "elu", "leaky_relu", None
        )
        return layers.Activation(curve)(x) if curve else layers.PReLU()(x)

    def permute(self, x):
        return layers.Permute(self.random.sample(range(1, self.rank + 2), self.rank + 1))(x)

    def nest(self, x):
        source = keras.Input(x.shape[1:])
        return keras.Model(source, self.pick(self.convolve, self.skip)(source))(x)

    def model(self):
        source = keras.Input((*self.sizes(3, 9), self.random.randint(1, 3)))
        x = qkeras.QActivation(qkeras.quantized_bits(self.random.randint(4, 15), 1))(source)
        x = self.convolve(x)
        plain = [self.convolve, self.pool, self.upsample, self.reframe, self.curve, self.permute]
        joins = [self.skip, self.down_and_up, self.embed, self.nest]
        others = [self.depthwise, self.transposed, self.normalise, self.average, self.coarse]
        others += [self.floating]
        blocks = [self.pick(*plain), self.pick(*joins), *self.random.sample(others, 2)]
        for block in self.random.sample(blocks, len(blocks)):
            x = block(x)
        if self.pick(0, 1):
            x = self.weighted(qkeras.QDense, layers.Flatten()(x), self.random.randint(1, 11))
        return keras.Model(source, x)


def random_model(seed):
    return with_random_weights(Topology(seed).model(), seed)


def with_random_weights(model, seed=0):
    """Weights that keep values near 1, and batch statistics that are not the initial ones."""
    rng = np.random.default_rng(seed)
    for weight in model.weights:
        name = weight.name.rpartition("/")[2].partition(":")[0]  # Keras 2 gives a path
        if name in ("gamma", "moving_variance"):
            weight.assign(rng.uniform(0.5, 1.5, weight.shape))
        elif "kernel" in name and "mask" not in name:
            weight.assign(rng.normal(0, 1.5 / np.sqrt(np.prod(weight.shape[:-1])), weight.shape))
        elif name in ("bias", "beta", "moving_mean", "alpha"):
            weight.assign(rng.normal(0, 0.3, weight.shape))
    return model
