"""`train`: from unlabelled records to a folder with the weights and the threshold."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pulsegate.designs import Design, save_design
from pulsegate.designs.store import CONFIG_FILE, FLOAT_FILE, QUANTIZED_FILE, TRAINED_FILE
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_folder

from ..config import EDGE_SIGMAS, Config
from ..layout import Layout
from ..settings import PULSE_FILE, WEIGHTS_FILE, Blocks, Digitizer, Learned, Settings
from .blocks import fit_blocks
from .dense.train import train_dense
from .edge import fit_edge
from .survey import Pulse
from .training_set import TrainingSet, noise_records, training_set

_ONSET_GRID = 8  # so that channels whose files state no pre-trigger mostly get one layout


def train(
    design: Design[Config],
    data: Sequence[Source],
    out: Path,
    *,
    seed: int = 0,
    channel: str | int | None = None,
    keep_fraction: float | None = None,
    noise: Path | None = None,
) -> dict[str, object]:
    config = _with_keep_fraction(design.config, keep_fraction)
    dense = config.asks_for_dense
    if dense and (noise or config.array.channels):
        raise PulsegateError(
            f"{design.name} has the dense network, which gives no heights and serves no array: "
            "--noise and array.channels do not apply"
        )
    models = [FLOAT_FILE, QUANTIZED_FILE] if dense else [WEIGHTS_FILE, PULSE_FILE]
    writes, inputs = [CONFIG_FILE, TRAINED_FILE, *models], [*data, *filter(None, [noise])]
    with atomic_folder(out, "train", writes=writes, inputs=inputs) as folder:
        records = training_set(design, data, channel, seed)
        if dense:
            learned = train_dense(records, config, folder, seed)
        else:
            quiet = noise_records(noise, records, channel) if noise else None
            learned = _train_blocks(records, quiet, config, folder)
        fitted = round(learned.good_fraction * records.records_read)
        provenance = {
            "data": records.source,
            "noise": noise.name if noise else "pre-triggers",
            "seed": seed,
            "records_read": records.records_read,
            "records_fitted": fitted,
        }
        save_design(folder, config, learned.model_dump(), provenance)
    return {
        "records": records.records_read,
        "fit_to_train_on": fitted,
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


def _train_blocks(
    data: TrainingSet, noise: np.ndarray | None, config: Config, folder: Path
) -> Learned:
    layout = Layout(data.pulses.shape[1], _presamples(data, config), data.signed)
    fit = fit_blocks(data, noise, layout, config.score.keep_fraction)
    sigmas = config.trigger.edge_sigmas or EDGE_SIGMAS
    edge = fit_edge(data.pulses[fit.good], fit.pulse, fit.autocovariance, sigmas)
    learned = data.learned(fit.good, fit.threshold)
    learned.blocks = Blocks(presamples=layout.presamples, edge=edge)
    digitizer = Digitizer.of(config.adc, data.signed, data.polarity, learned.flat_span_codes)
    settings = Settings(learned, digitizer, "sigmas", fit.threshold)
    np.save(folder / WEIGHTS_FILE, settings.load(fit.weights, config.trigger))
    np.save(folder / PULSE_FILE, fit.pulse.shape.astype(np.float32))
    return learned


def _presamples(data: TrainingSet, config: Config) -> int:
    """Where the layout's shortest blocks go."""
    samples = data.pulses.shape[1]
    if (asked := config.model.presamples) is not None:
        if asked >= samples:
            raise PulsegateError(f"model.presamples is {asked}, in records of {samples} samples")
        return asked
    pulse = Pulse.of(np.median(data.pulses - data.pulses[:, :1], axis=0)[None])
    stated = data.first.presamples
    if stated is not None and abs(stated - pulse.onset) <= _ONSET_GRID + pulse.rise:
        return min(stated, samples - 1)
    return min(round(pulse.onset / _ONSET_GRID) * _ONSET_GRID, samples - 1)
