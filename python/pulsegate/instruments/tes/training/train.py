"""`train`: from unlabelled records to a folder with both models and the threshold."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pulsegate.designs import Design, save_design
from pulsegate.designs.store import CONFIG_FILE, FLOAT_FILE, QUANTIZED_FILE, TRAINED_FILE
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_folder
from pulsegate.network import load_network

from ..config import Config
from ..layers import Dense, Stack, load_stack
from ..reference import Tagger, normalise
from ..settings import FLOAT_FILTERS, QUANTIZED_FILTERS, Learned, fixed_keys, highest_score
from .filters import matched_filters
from .rounding import Rounding
from .selection import Subspace, median_pulse
from .threshold import keeping
from .training_set import TrainingSet, training_set

_LEAST_RESIDUAL_THRESHOLD = 1.0  # the ADC's own rounding scores nearly this
_DOUBTFUL_MISFIT = 10.0  # times the median
_ROOM_FOR_FILTERS = 1.5  # over the threshold that the variance's rounding alone asks for
_GAIN_STEP = 0.8


def train(
    design: Design[Config],
    data: Sequence[Source],
    out: Path,
    *,
    seed: int = 0,
    channel: str | int | None = None,
    keep_fraction: float | None = None,
) -> dict[str, object]:
    config = _with_keep_fraction(design.config, keep_fraction)
    writes = [CONFIG_FILE, TRAINED_FILE, FLOAT_FILE, QUANTIZED_FILE]
    with atomic_folder(out, "train", writes=writes, inputs=data) as folder:
        records = training_set(design, data, channel, seed)
        autoencoder, subspace = _fit_autoencoder(records, config, folder, seed)
        threshold = _fit_score(records, autoencoder, subspace, config, folder)
        if threshold >= (highest := highest_score(config.score.kind)):
            raise PulsegateError(
                f"{records.source}: good pulses score up to {threshold:.3g}, and scores saturate "
                f"at {highest:.3g}: the records are too noisy, so scale their codes down"
            )
        learned = Learned(
            record_samples=records.pulses.shape[1],
            signed=records.signed,
            polarity=records.polarity,
            flat_span_codes=records.flat_span_codes,
            threshold=threshold,
            fixed_keys=fixed_keys(config),
        )
        provenance = {
            "data": records.source,
            "seed": seed,
            "records_read": records.records_read,
            "records_fitted": len(records.fitted),
            "records_for_threshold": len(records.held_out),
        }
        # Read back before they replace earlier models. That also spares `run` and `compare` from
        # loading TensorFlow.
        for model in folder.glob(f"*{QUANTIZED_FILE}"):
            load_network(model)
        for model in folder.glob(f"*{FLOAT_FILE}"):
            load_stack(model)
        save_design(folder, config, learned.model_dump(), provenance)
    return {
        "records": records.records_read,
        "fit_to_train_on": len(records.good),
        "record_samples": learned.record_samples,
        "polarity": learned.polarity,
        "threshold": learned.threshold,
    }


def _with_keep_fraction(config: Config, keep_fraction: float | None) -> Config:
    """A threshold in the config belongs to the earlier weights, so it is dropped."""
    if keep_fraction is None:
        keep_fraction = config.score.keep_fraction
    if not 0.5 <= keep_fraction < 1:
        raise PulsegateError(f"the keep fraction must be from 0.5 to under 1, not {keep_fraction}")
    score = config.score.model_copy(update={"keep_fraction": keep_fraction, "threshold": None})
    return config.model_copy(update={"score": score})


def _fit_autoencoder(
    data: TrainingSet, config: Config, folder: Path, seed: int
) -> tuple[Stack, Subspace]:
    """Train and save it, float and quantized. Returns the float one, and the shapes it draws."""
    from ..float_models import float_model
    from . import quantization  # TensorFlow takes seconds to load: bad input is refused before
    from .autoencoder import train_autoencoder

    model, training, fitted = config.model, config.training, data.fitted
    rng = np.random.default_rng(seed)
    records, span = normalise(data.pulses)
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
    data: TrainingSet, autoencoder: Stack, subspace: Subspace, config: Config, folder: Path
) -> float:
    """Returns the threshold, and saves the matched filters if the score has them."""
    from ..float_models import float_model
    from .quantization import quantized_filters

    def cut(filters: Dense | None) -> float:
        scores = Tagger(autoencoder, filters).scores(data.pulses[data.held_out])
        return keeping(scores, config.score.keep_fraction)

    pulses = data.pulses[data.fitted]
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
