"""The VAE inside a core, against QKeras."""

from collections.abc import Mapping

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError

from ..config import Config
from ..firmware.networks import vae_network
from ..weight_files import read_weights

_INPUTS = ("shapes", "feature_values", "point")
_CHECKED = ("latent", "hidden_out", "components_out", "reconstruction")


def check_vae(design: Design[Config], streams: Mapping[str, np.ndarray]) -> int:
    """Raise unless each layer on a core's `streams` equals QKeras's. Counts the values."""
    from pulsegate.network.keras_models import exact_outputs, load_model

    from ..vae import keras_model

    network = vae_network()
    model = (
        keras_model(read_weights(design).vae, True)
        if design.arrays
        else load_model(design.quantized_model)
    )
    wanted = exact_outputs(
        model, network.input_values([streams[name] for name in _INPUTS]), _CHECKED
    )
    for layer, values in zip(_CHECKED, wanted, strict=True):
        tensor = network.layer_outputs[layer]
        got = tensor.values(streams[f"vae_{tensor.name}"])
        for record, place in np.argwhere(got != values)[:1]:
            raise PulsegateError(
                f"{design.name}, record {record}, layer {layer}, value {place}: the firmware gives "
                f"{got[record, place]:.9g}, and QKeras {values[record, place]:.9g}"
            )
    return sum(values.size for values in wanted)
