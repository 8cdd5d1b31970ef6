"""The VAE as the Keras models that a trained folder holds. Their decoder gets the latent's mean."""

from functools import cache

from pulsegate.network.keras_models import keras, qkeras

from .formats import FEATURE, FEATURES, LATENT, SHAPE, VAE_LAYERS, Fixed
from .layout import BLOCKS
from .weights import Vae


def keras_model(vae: Vae, quantized: bool) -> keras.Model:
    """From a pulse of size 1, its features and its point to the pulse's reconstruction.

    Building a model is slow, so each call gives the same one new weights.
    """
    model = _model(quantized)
    for name in VAE_LAYERS:
        bias = [vae.hidden_bias] * (name == "hidden")
        model.get_layer(name).set_weights([getattr(vae, name), *bias])
    return model


@cache
def _model(quantized: bool) -> keras.Model:
    def limited(
        x: keras.KerasTensor, fixed: Fixed, name: str, relu: bool = False
    ) -> keras.KerasTensor:
        if quantized:
            return qkeras.QActivation(_quantizer(fixed, relu), name=name)(x)
        if relu:
            return keras.layers.ReLU(fixed.largest, name=name)(x)
        return keras.layers.Identity(name=name)(x)

    def dense(name: str, *parts: keras.KerasTensor) -> keras.KerasTensor:
        (_, units, fixed), biased = VAE_LAYERS[name], name == "hidden"
        keys = {"units": units, "use_bias": biased, "name": name}
        roles = ["kernel_quantizer", *["bias_quantizer"] * biased]
        quantizers = {role: _quantizer(fixed) for role in roles}
        layer = qkeras.QDense(**keys, **quantizers) if quantized else keras.layers.Dense(**keys)
        return layer(
            keras.layers.Concatenate(name=f"{name}_inputs")(parts) if parts[1:] else parts[0]
        )

    sizes = {"shape": BLOCKS, "features": len(FEATURES), "point": 2}
    inputs = [keras.Input((size,), name=name) for name, size in sizes.items()]
    shape, features, point = map(
        limited, inputs, (SHAPE, FEATURE, FEATURE), (f"{name}_codes" for name in sizes)
    )
    latent = limited(dense("encoder", shape, features), LATENT, "latent")
    hidden = limited(dense("hidden", point, latent), LATENT, "hidden_out", relu=True)
    components = limited(dense("components", features, latent, hidden), SHAPE, "components_out")
    return keras.Model(
        inputs, limited(dense("basis", components), SHAPE, "reconstruction"), name="vae"
    )


def _quantizer(fixed: Fixed, relu: bool = False) -> object:
    integer = fixed.bits - 1 - fixed.fraction
    # Without a sign this is a ReLU. quantized_relu would round its input to float32 first.
    return qkeras.quantized_bits(fixed.bits - relu, integer, keep_negative=not relu, alpha=1)
