"""`train`: simulate frames, fit the float U-Net, then its quantized twin."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pulsegate.cache import digest
from pulsegate.designs import Design, save_design
from pulsegate.designs.store import CONFIG_FILE, FLOAT_FILE, QUANTIZED_FILE, TRAINED_FILE
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_folder, work_folder
from pulsegate.files.recordings import open_recording
from pulsegate.files.reports import REPORT_FILES
from pulsegate.firmware.parts import check_fits

from ..config import MAX_FRAMES, MIN_FRAMES, Adc, Config, filters_of
from ..firmware import emulation
from ..firmware.core import build_core
from ..signals.detector import DETECTOR_FILE, detector_of
from ..signals.library import LIBRARY_FILE, Library, library_of
from ..signals.sources import load_library
from ..signals.tuning import tune
from . import correction
from .calibration import Calibration, calibrate
from .check_report import check_summary, check_text, write_check
from .correction import Lessons, make_lessons
from .dataset import Frames, make_frames
from .lines import Wishes

QUANTIZED_LEARNING_RATE = 0.02  # of the float stage's
RANGE_FRAMES = 256  # these set each activation's integer bits
PART_SHARE = 0.75  # of the part's RAM and multipliers, that a core with the network may declare
_FILES = (
    CONFIG_FILE,
    TRAINED_FILE,
    FLOAT_FILE,
    QUANTIZED_FILE,
    DETECTOR_FILE,
    LIBRARY_FILE,
    *REPORT_FILES,
)

F = TypeVar("F", Frames, Lessons)

_log = logging.getLogger("pulsegate")


def train(
    design: Design[Config],
    data: Sequence[Source],
    out: Path,
    *,
    seed: int = 0,
    channel: str | int | None = None,
    library: Path | None = None,
    frames: int | None = None,
    steps: int | None = None,
    fresh: bool = False,
    front_end: str | None = None,
    line: Sequence[float] = (),
    hold: float | None = None,
    channels: int | None = None,
    full_scale: float | None = None,
    adc_bits: int | None = None,
) -> dict[str, object]:
    """Train, from the design's weights where they fit. Run again after an interrupt to resume."""
    started = time.process_time()
    config, learned = design.config, dict(design.learned)
    learned.pop("steady_training", None)  # that is said of the old weights
    if config.filters and config.filters.method == "network":
        learned.pop("self_check", None)  # and so is that
    _with_budget(config, frames, steps)  # refuses a bad one before any work
    wishes = Wishes(tuple(line), hold, channels, full_scale)
    calibration = None
    if data:
        recordings = [open_recording(path, channel) for path in data]
        if adc_bits is not None:
            if not 8 <= adc_bits <= 16:
                raise PulsegateError(f"--adc-bits must be from 8 to 16, not {adc_bits}")
            config = config.model_copy(update={"adc": Adc(bits=adc_bits)})
        calibration = calibrate(config, recordings, wishes, front_end, seed)
        config, detector, learned["findings"] = (
            calibration.config,
            calibration.detector,
            calibration.findings,
        )
        learned["measured_pulses"], pulses = calibration.pulses, calibration.library
        learned["own_pulses"] = pulses is not None
    elif front_end or adc_bits or wishes != Wishes():
        raise PulsegateError(
            "--adc-bits, --front-end, --line, --hold, --channels and --full-scale need --data"
        )
    else:
        detector, pulses = None if config.filters else detector_of(design), library_of(design)
    config = _with_budget(config, frames, steps)
    fits = design.folder and not design.weights_fault and _shape(config) == _shape(design.config)
    if config.filters:  # another detector's factors are no better a start than none
        fits = fits and not data and "network_test" in learned
    start = design.float_model if fits and not fresh else None
    spectra = load_library(library, config) if library else {}

    summary: dict[str, object] = {}
    with atomic_folder(out, "train", writes=_FILES, inputs=data) as folder:
        shapes = (
            detector.shapes.tobytes() if detector else pulses.heads.tobytes() if pulses else b""
        )
        job = [config.model_dump_json(), str(seed), start or "", shapes]
        work = work_folder(out, "train") / digest([*job, *(s.tobytes() for s in spectra.values())])
        work.mkdir(exist_ok=True)
        if detector:
            views = partial(emulation.front_end, config, tune(config, detector))
            made = _kept(
                Frames, work, lambda: make_frames(config, detector, views(), spectra, seed)
            )
            fit = _fit_models(config, made, start, seed, work, folder)
        else:
            lessons = _kept(Lessons, work, partial(make_lessons, config, pulses, spectra, seed))
            fit = correction.fit_models(config, lessons, start, seed, work, folder)
            config, summary = _judged(config, calibration, pulses, folder, seed, learned)
        provenance = {
            "seed": seed,
            "data": [path.name for path in data],
            "library": list(spectra),
            "started_from": dict(design.provenance) if start else None,
            **fit,
        }
        if pulses:
            pulses.save(folder)
        if "self_check" in learned:
            write_check(folder, config, learned["self_check"], learned["findings"])
        if detector and detector.measured:
            detector.save(folder)
        provenance["cpu_seconds"] = round(time.process_time() - started)
        save_design(folder, config, learned, provenance)
    return summary | {"device": fit["device"]}


def _kept(kind: type[F], work: Path, make: Callable[[], F]) -> F:
    """The simulated frames, which an interrupted training has left in `work`."""
    if (work / "frames.npz").exists():
        _log.warning("resuming the interrupted training in %s", work)
        return kind.load(work / "frames.npz")
    (frames := make()).save(work / "partial.npz")
    (work / "partial.npz").replace(work / "frames.npz")
    return frames


def _judged(
    config: Config,
    calibration: Calibration | None,
    pulses: Library | None,
    folder: Path,
    seed: int,
    learned: dict[str, Any],
) -> tuple[Config, dict[str, object]]:
    """With the method that wins, and the highest rate at which that holds. It adds to `learned`."""
    model, check = folder / QUANTIZED_FILE, None
    # Frames above the rates of the network's training are flagged.
    rate = min(filters_of(config).highest_rate or 1, config.training.highest_rate / 1.1)
    if calibration and calibration.recheck:
        check = calibration.recheck(correction.estimator(model))
        rate = check["highest_rate"]
    verdict = correction.judge(config, pulses, model, rate, seed)
    learned.update(network_test=verdict.misplaced, leftover=verdict.leftover)
    if verdict.wins and not _fits(Design(folder.name, config, folder, learned)):
        obstacle = f"it is too large for the {config.target.part}"
        verdict = replace(verdict, wins=False, obstacle=obstacle)
    _log.warning("%s", verdict.text)
    keys: dict[str, object] = {"method": "network" if verdict.wins else "classical"}
    summary = {**keys, "network_test": verdict.misplaced}
    if verdict.wins:
        keys["highest_rate"] = float(f"{rate:.3g}")
    elif calibration:
        check = calibration.check
    if check:
        learned["self_check"] = check_summary(config, check)
        learned["findings"] += f". {verdict.text}"
        _log.warning("%s", check_text(config, learned["self_check"]))
        summary |= learned["self_check"]
    return config.with_filters(**keys), summary


def _fits(design: Design[Config]) -> bool:
    """Whether the network leaves the core within its part, where it was so without."""
    faults = []
    for method in "classical", "network":
        try:
            core = build_core(replace(design, config=design.config.with_filters(method=method)))
            check_fits(core, PART_SHARE if method == "network" else 1)
        except PulsegateError:
            faults.append(method)
    return faults != ["network"]


def _shape(config: Config) -> tuple[object, ...]:
    """What must be the same for one design's weights to start another's training."""
    return bool(config.filters), config.network, [view.duration_bins for view in config.views]


def _with_budget(config: Config, frames: int | None, steps: int | None) -> Config:
    changes = {}
    if frames is not None:
        if not MIN_FRAMES <= frames <= MAX_FRAMES:
            raise PulsegateError(f"frames must be from {MIN_FRAMES} to {MAX_FRAMES}, not {frames}")
        changes["frames"] = frames
    if steps is not None:
        if steps < 1:
            raise PulsegateError(f"steps must be at least 1, not {steps}")
        changes["float_steps"] = steps
        changes["quantized_steps"] = min(config.training.quantized_steps, math.ceil(steps / 20))
    return config.model_copy(update={"training": config.training.model_copy(update=changes)})


def _fit_models(
    config: Config, frames: Frames, start: Path | None, seed: int, work: Path, folder: Path
) -> Mapping[str, Any]:
    """Save both models in `folder`, and return what the provenance says of the fit."""
    from pulsegate.network.devices import devices, training_device
    from pulsegate.network.keras_models import load_model

    from . import fitting, model

    keys, device, on_gpu = config.training, training_device(), devices()[0] == "gpu"
    model.keras.utils.set_random_seed(seed)
    plain = model.new_model(config)
    if start:
        plain.set_weights(load_model(start).get_weights())

    def stage(name: str, source: Any, formats: Any, steps: int, learning_rate: float) -> Any:
        with fitting.data_parallel():
            mirrored = model.build_model(config, formats, mixed=on_gpu and not formats)
            mirrored.set_weights(source.get_weights())
            losses[f"{name}_loss"] = fitting.fit(
                mirrored,
                frames,
                steps=steps,
                batch_frames=keys.batch_frames,
                learning_rate=learning_rate,
                seed=seed,
                checkpoints=work / name,
            )
        # The copy has no optimizer, devices or 16-bit floats to be saved with it.
        copy = model.build_model(config, formats)
        copy.set_weights(mirrored.get_weights())
        return copy

    losses: dict[str, float] = {}
    plain = stage("float", plain, None, keys.float_steps, keys.learning_rate)
    plain.save(folder / FLOAT_FILE)
    formats = model.integer_bits(plain, frames.inputs(np.arange(min(len(frames), RANGE_FRAMES))))
    slower = QUANTIZED_LEARNING_RATE * keys.learning_rate
    stage("quantized", plain, formats, keys.quantized_steps, slower).save(folder / QUANTIZED_FILE)
    return {"backend": model.keras.backend.backend(), "device": device, **losses}
