"""What the report shows of the firmware's inside: its reconstructions, and each stage's error."""

from typing import Any

import numpy as np

from pulsegate.designs import Design

from ..config import Config
from ..dense.formats import QUANTIZED_FILTERS, SAMPLE_FRACTION
from ..dense.reference import normalise
from ..firmware.agreement import FloatTagger
from ..firmware.dense import network_taps
from ..firmware.tagging import FirmwareTagger
from ..weights import FEATURE_FRACTION, MEAN_FRACTION, SHAPE_FRACTION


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
    measured = reference.measure(codes)
    stages = {
        "encoder": ("latents", measured.latents, MEAN_FRACTION),
        "features": ("feature_values", measured.features, FEATURE_FRACTION),
        "decoder": ("shapes", measured.decoded, SHAPE_FRACTION),
        "residual": ("residuals", measured.residual, MEAN_FRACTION),
    }
    rows = []
    for stage, (name, floating, fraction) in stages.items():
        word, error = (
            firmware.core.stream(name).word,
            np.abs(streams[name] / 2**fraction - floating),
        )
        rows.append(
            {
                "layer": stage,
                "format": f"{word.bits} bits, {fraction} of fraction",
                "rms_error": float(np.sqrt(np.mean(error**2))),
                "max_error": float(error.max()),
                "saturated": float(np.isin(streams[name], (word.low, word.high)).mean()),
            }
        )
    return rows


def _dense_errors(
    design: Design[Config],
    firmware: FirmwareTagger,
    reference: FloatTagger,
    streams: dict[str, np.ndarray],
) -> list[dict[str, Any]]:
    """Each network's float twin is given the firmware's own input to it."""
    from pulsegate.network import load_network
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
