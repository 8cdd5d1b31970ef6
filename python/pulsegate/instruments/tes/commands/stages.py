"""What the report shows of the firmware's inside: its reconstructions, and each stage's error."""

from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.network import load_network

from ..config import Config
from ..dense.formats import QUANTIZED_FILTERS, SAMPLE_FRACTION
from ..dense.reference import normalise
from ..firmware.agreement import FloatTagger
from ..firmware.dense import network_taps
from ..firmware.networks import filter_bank, vae_network
from ..firmware.tagging import FirmwareTagger
from ..formats import LATENT, LEVEL, MEAN_FRACTION, MEASURE, SHAPE
from ..reference import judge


def reconstructions(firmware: FirmwareTagger, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The firmware's, and what they leave of the records, in ADC codes."""
    settings, streams = firmware.settings, firmware.streams(codes)
    mirrored = settings.digitizer.pulses
    if not settings.dense:
        layout, left = settings.layout, mirrored(streams["residuals"] / 2**MEAN_FRACTION)
        return layout.spread(layout.means(codes) - left), layout.spread(left)
    pulses = mirrored(codes)
    outputs = streams[network_taps(firmware.core)[1]] / 2**SAMPLE_FRACTION
    left = pulses - outputs * normalise(pulses)[1][:, None]
    # The residual score ignores an offset, so the picture does too.
    left = mirrored(left - (pulses.min(1) if settings.kind == "paper" else left.mean(1))[:, None])
    return codes - left, left


def stage_errors(
    design: Design[Config], firmware: FirmwareTagger, reference: FloatTagger, codes: np.ndarray
) -> list[dict[str, Any]]:
    """Rows for `layer_table`."""
    streams = firmware.streams(codes)
    if firmware.settings.dense:
        return _dense_errors(design, firmware, reference, streams)
    measured, network = reference.measure(codes), vae_network()
    layers = {name: f"vae_{tensor.name}" for name, tensor in network.layer_outputs.items()}
    residual = judge(reference.weights, measured, reference.layout).residual
    stages = {
        "linear filters": (
            f"measures_{filter_bank('measures').outputs[0].name}",
            measured.measures,
            MEASURE,
        ),
        "latent": (layers["latent"], measured.latent, LATENT),
        "reconstruction": (layers["reconstruction"], measured.reconstruction, SHAPE),
        "residual": ("residuals", residual, LEVEL),
    }
    rows = []
    for stage, (name, floating, fixed) in stages.items():
        values = streams[name] / 2**fixed.fraction
        error = np.abs(values - floating)
        rows.append(
            {
                "layer": stage,
                "format": f"ap_fixed<{fixed.bits},{fixed.bits - fixed.fraction}>",
                "rms_error": float(np.sqrt(np.mean(error**2))),
                "max_error": float(error.max()),
                "saturated": float(np.mean(np.abs(values) >= fixed.largest)),
            }
        )
    return rows


def latent_means(design: Design[Config], firmware: FirmwareTagger, codes: np.ndarray) -> np.ndarray:
    """The firmware's, a row for each record."""
    if not len(codes):
        return np.empty((0, 0))
    if firmware.settings.dense:
        prefix, latent = "", load_network(design.quantized_model).layer_outputs["latent_out"]
    else:
        prefix, latent = "vae_", vae_network().layer_outputs["latent"]
    return latent.values(firmware.streams(codes)[prefix + latent.name])


def _dense_errors(
    design: Design[Config],
    firmware: FirmwareTagger,
    reference: FloatTagger,
    streams: dict[str, np.ndarray],
) -> list[dict[str, Any]]:
    """Each network's float twin is given the firmware's own input to it."""
    from pulsegate.network.diagnosis import layer_errors

    normalised, _, *blocks = (streams[name] for name in network_taps(firmware.core))
    networks = [(design.quantized_model, reference.autoencoder, normalised)]
    if reference.filters is not None:
        networks += [(design.trained_file(QUANTIZED_FILTERS), reference.filters, blocks[0])]
    flat, rows = {name: beats.ravel() for name, beats in streams.items()}, []
    for model_file, floating, inputs in networks:
        network = load_network(model_file)
        _, *outputs = floating.activations(network.inputs[0].values(inputs))
        names = [layer.output_name for layer in floating.layers]
        rows += layer_errors(network, flat, dict(zip(names, outputs, strict=True)))
    return rows
