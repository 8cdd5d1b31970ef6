"""From unlabelled records to the dense network's models and threshold."""

from pathlib import Path

import numpy as np

from pulsegate.designs.store import FLOAT_FILE, QUANTIZED_FILE
from pulsegate.errors import PulsegateError

from ...config import Config
from ...dense.formats import FLOAT_FILTERS, QUANTIZED_FILTERS
from ...dense.layers import Dense, Stack
from ...dense.loading import load_stack
from ...dense.reference import Tagger, normalise
from ...settings import Learned, highest_score
from ..threshold import keeping
from ..training_set import TrainingSet
from .filters import matched_filters
from .rounding import Rounding
from .subspace import Subspace, median_pulse

_HELD_OUT_EVERY = 4
_LEAST_RESIDUAL_THRESHOLD = 1.0  # the ADC's own rounding scores nearly this
_DOUBTFUL_MISFIT = 10.0  # times the median
_ROOM_FOR_FILTERS = 1.5  # over the threshold that the variance's rounding alone asks for
_GAIN_STEP = 0.8


def train_dense(
    data: TrainingSet, good: np.ndarray, config: Config, folder: Path, seed: int
) -> tuple[Learned, dict[str, object]]:
    """Save the float and the quantized models in the folder. `good` are the rows to train on."""
    from pulsegate.network import load_network
    from pulsegate.network.devices import training_device

    device = training_device()
    held_out = good[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    fitted = np.setdiff1d(good, held_out)
    autoencoder, subspace = _fit_autoencoder(data.pulses, fitted, config, folder, seed)
    threshold = _fit_score(
        data.pulses[fitted], data.pulses[held_out], autoencoder, subspace, config, folder
    )
    if threshold >= (highest := highest_score(config.score.kind)):
        raise PulsegateError(
            f"{data.source}: good pulses score up to {threshold:.3g}, and scores saturate "
            f"at {highest:.3g}: the records are too noisy, so scale their codes down"
        )
    # Read back before they replace earlier models. That also spares `run` and `compare` from
    # loading TensorFlow.
    for model in folder.glob(f"*{QUANTIZED_FILE}"):
        load_network(model)
    for model in folder.glob(f"*{FLOAT_FILE}"):
        load_stack(model)
    return data.learned(good, threshold), {"device": device}


def _fit_autoencoder(
    pulses: np.ndarray, fitted: np.ndarray, config: Config, folder: Path, seed: int
) -> tuple[Stack, Subspace]:
    """Train and save it, float and quantized. Returns the float one, and the shapes it draws."""
    from ...dense.float_models import float_model
    from . import quantization  # TensorFlow takes seconds to load: bad input is refused before
    from .autoencoder import train_autoencoder

    model, training = config.model, config.training
    rng = np.random.default_rng(seed)
    records, span = normalise(pulses)
    subspace = Subspace.fit(records[fitted], span[fitted])
    layers = train_autoencoder(records[fitted], span[fitted], subspace, model, training.steps, rng)

    reconstructed = Stack(layers)(records)
    # Fixed point must follow float wherever the verdict is in doubt, not only on fitted records.
    misfit = (records - reconstructed).std(1) * span
    doubtful = records[misfit <= _DOUBTFUL_MISFIT * np.median(misfit[fitted])]
    layers = quantization.equalised(layers, doubtful)
    float_model(layers, "record").save(folder / FLOAT_FILE)
    quantized = quantization.quantized_autoencoder(
        layers, doubtful, model.weight_bits, model.activation_bits
    )
    if steps := training.quantized_steps:
        wanted = reconstructed[fitted]
        quantization.fine_tune(quantized, records[fitted], wanted, model.weight_bits, steps, rng)
    quantized.save(folder / QUANTIZED_FILE)
    return Stack(layers), subspace


def _fit_score(
    pulses: np.ndarray,
    held_out: np.ndarray,
    autoencoder: Stack,
    subspace: Subspace,
    config: Config,
    folder: Path,
) -> float:
    """Returns the threshold, and saves the matched filters if the score has them."""
    from ...dense.float_models import float_model
    from .quantization import quantized_filters

    def cut(filters: Dense | None) -> float:
        scores = Tagger(autoencoder, filters).scores(held_out)
        return keeping(scores, config.score.keep_fraction)

    records, span = normalise(pulses)
    reconstructed = autoencoder(records)
    rounding = Rounding.of(reconstructed, config.model.output)
    if config.score.kind == "paper":
        return max(cut(None), rounding.least_threshold())

    residuals = (records - reconstructed) * span[:, None]
    weights = matched_filters(residuals, *median_pulse(pulses), subspace.axes)
    scale = span.max() ** 2
    least = max(_ROOM_FOR_FILTERS * rounding.least_threshold() * scale, _LEAST_RESIDUAL_THRESHOLD)
    # A filter hears rounding as it hears noise, so on very quiet data the filters are turned down.
    while True:
        filters = Dense("matched_filters", weights, np.zeros(weights.shape[1]), "linear")
        threshold = max(cut(filters), least)
        if threshold >= rounding.least_threshold(weights) * scale:
            break
        weights = weights * _GAIN_STEP
    float_model([filters], "blocks").save(folder / FLOAT_FILTERS)
    quantized = quantized_filters(filters, records.shape[1], config.model.weight_bits)
    quantized.save(folder / QUANTIZED_FILTERS)
    return threshold
