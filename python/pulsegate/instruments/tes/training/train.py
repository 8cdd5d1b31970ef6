"""`train`: from unlabelled records to a folder with the weights and the threshold."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pulsegate.designs import Design, save_design
from pulsegate.designs.store import CONFIG_FILE, FLOAT_FILE, QUANTIZED_FILE, TRAINED_FILE
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_folder

from ..config import EDGE_SIGMAS, Config
from ..energy import Line
from ..kept import ShareKept
from ..layout import Layout
from ..lines import named_line
from ..reference import height_sigma, judge, measure
from ..settings import Blocks, Learned
from ..signals.records import spread_rows
from ..weight_files import FILES, save_weights
from .calibration import GoodRecords, calibrate
from .dense.train import train_dense
from .drafts import Draft, trained
from .edge import fit_edge
from .lessons import Lesson
from .noise import autocovariance, block_covariance
from .selection import Selection, select
from .survey import Pulse
from .tagger import fit_tagger
from .training_set import TrainingSet, noise_records, training_set

_ONSET_GRID = 8  # so that channels whose files state no pre-trigger mostly get one layout


def train(
    design: Design[Config],
    data: Sequence[Source],
    out: Path,
    draft_file: Path | None = None,
    *,
    seed: int = 0,
    channel: str | int | None = None,
    keep_fraction: float | None = None,
    noise: Path | None = None,
    line: Sequence[float | str] = (),
) -> dict[str, object]:
    """A `draft_file` holds the VAE, if it was trained with other channels'."""
    config = _with_keep_fraction(design.config, keep_fraction)
    dense = config.model.kind == "dense"
    lines = list({own.name: own for own in map(named_line, line)}.values())
    if dense and (noise or lines or config.array.channels):
        raise PulsegateError(
            f"{design.name} has the dense network, which gives no heights and serves no array: "
            "--noise, --line and array.channels do not apply"
        )
    writes = [CONFIG_FILE, TRAINED_FILE, *([FLOAT_FILE, QUANTIZED_FILE] if dense else FILES)]
    with atomic_folder(
        out, "train", writes=writes, inputs=[*data, *filter(None, [noise])]
    ) as folder:
        records = training_set(design, data, channel, seed)
        quiet = noise_records(noise, records, channel) if noise else None
        draft = Draft.read(draft_file) if draft_file else None
        layout = _layout(records, config)
        chosen = Selection.of(records, layout, draft.choice) if draft else select(records, layout)
        if dense:
            learned, summary = train_dense(records, chosen.rows, config, folder, seed)
        else:
            draft = draft or trained([_draft(chosen)], config.training.steps, seed)[0]
            learned, summary = _train_tagger(records, chosen, draft, quiet, lines, config, folder)
            summary["noise"] = noise.name if noise else "pre-triggers"
        fitted = round(learned.good_fraction * records.records_read)
        provenance = {
            "data": records.source,
            "noise": summary.get("noise"),
            "device": summary["device"],
            "seed": seed,
            "records_read": records.records_read,
            "records_fitted": fitted,
        }
        save_design(folder, config, learned.model_dump(), provenance)
    if data and not (dense or noise):
        logging.getLogger("pulsegate").warning(
            "there are no noise records, so the noise is that of the pre-triggers. Those are too "
            "short to show slow noise, and --noise can give narrower lines"
        )
    return {
        "records": records.records_read,
        "fit_to_train_on": fitted,
        "record_samples": learned.record_samples,
        "polarity": learned.polarity,
        "threshold": learned.threshold,
        **summary,
    }


def write_draft(
    design: Design[Config], data: Source, out: Path, channel: str | int | None, seed: int
) -> None:
    records = training_set(design, [data], channel, seed)
    _draft(select(records, _layout(records, design.config))).write(out)


def train_drafts(config: Config, files: Sequence[Path], seed: int) -> None:
    drafts = trained([*map(Draft.read, files)], config.training.steps, seed)
    for draft, file in zip(drafts, files, strict=True):
        draft.write(file)


def _draft(chosen: Selection) -> Draft:
    return Draft(chosen.choice, Lesson.of(chosen.examples, chosen.good))


def _with_keep_fraction(config: Config, keep_fraction: float | None) -> Config:
    """A threshold in the config belongs to the earlier weights, so it is dropped."""
    if keep_fraction is None:
        keep_fraction = config.score.keep_fraction
    if not 0.5 <= keep_fraction < 1:
        raise PulsegateError(f"the keep fraction must be from 0.5 to under 1, not {keep_fraction}")
    score = config.score.model_copy(update={"keep_fraction": keep_fraction, "threshold": None})
    return config.model_copy(update={"score": score})


def _train_tagger(
    data: TrainingSet,
    chosen: Selection,
    draft: Draft,
    quiet: np.ndarray | None,
    lines: Sequence[Line],
    config: Config,
    folder: Path,
) -> tuple[Learned, dict[str, object]]:
    assert draft.learned
    layout, pulse = chosen.examples.layout, chosen.examples.pulse
    noise = chosen.autocovariance if quiet is None else autocovariance(quiet, layout.samples)
    vae = draft.lesson.first_layers(draft.learned, chosen.examples)
    weights, threshold = fit_tagger(chosen, vae, noise, config.score.keep_fraction)
    save_weights(folder, weights, pulse.shape)
    sigmas = config.trigger.edge_sigmas or EDGE_SIGMAS
    edge = fit_edge(chosen.records[chosen.good], pulse, noise, sigmas)
    learned = data.learned(chosen.rows, threshold)
    learned.blocks = Blocks(
        presamples=layout.presamples,
        edge=edge,
        graded=True,
        rise_frames=max(pulse.peak - pulse.onset, 1),
    )

    measured, kept = measure(weights, layout.means(data.pulses)), ShareKept()
    verdict = judge(weights, measured, layout)
    good = verdict.score <= threshold
    kept.add(measured.height, good, verdict.score / threshold)
    judged = float(verdict.judged[good].mean())
    summary = {"judged_fraction": judged, **kept.summary(data.source), "device": draft.device}
    if lines:
        sign = -1 if data.polarity == "negative" else 1  # `run` gives baselines as digitized
        sigma = height_sigma(weights, measured.place[good], block_covariance(noise, layout))
        area = measured.levels @ layout.lengths
        records = GoodRecords(
            measured.height[good], area[good], (sign * measured.baseline)[good], sigma
        )
        learned.calibration, calibrated = calibrate(records, lines, data.source)
        summary |= calibrated
    return learned, summary


def _layout(data: TrainingSet, config: Config) -> Layout:
    return Layout(data.pulses.shape[1], _presamples(data, config), data.signed)


def _presamples(data: TrainingSet, config: Config) -> int:
    """Where the layout's shortest blocks go."""
    samples = data.pulses.shape[1]
    if (asked := config.model.presamples) is not None:
        if asked >= samples:
            raise PulsegateError(f"model.presamples is {asked}, in records of {samples} samples")
        return asked
    some = data.pulses[spread_rows(len(data.pulses), 500)]
    pulse = Pulse.of(np.median(some - some[:, :1], axis=0)[None])
    stated = data.first.presamples
    if stated is not None and abs(stated - pulse.onset) <= _ONSET_GRID + pulse.rise:
        return min(stated, samples - 1)
    return min(round(pulse.onset / _ONSET_GRID) * _ONSET_GRID, samples - 1)
