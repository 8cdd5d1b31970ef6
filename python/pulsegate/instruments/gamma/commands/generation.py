"""`generate`: a simulated stream of ADC codes, with its true spectrum and rate beside it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Arrays, Source
from pulsegate.files.output import atomic_file, fingerprint

from ..config import SPECTRUM_BINS, Config
from ..signals.detector import detector_of

DEFAULT_SOURCE = "Cs-137+Ba-133"
MAX_FRAMES = 100_000


@dataclass(frozen=True)
class Truth:
    spectrum: np.ndarray  # sums to 1
    rate: float  # pulses a sample


def default_rate(config: Config) -> float:
    return round(max(config.training.highest_rate / 3, config.training.lowest_rate), 9)


def generate(
    design: Design[Config],
    out: Path,
    *,
    seed: int = 0,
    source: str = DEFAULT_SOURCE,
    rate: float | None = None,
    frames: int = 1,
    library: Path | None = None,
) -> dict[str, object]:
    """Write a 1-D .npy file a frame at a time, and NAME.truth.json for `compare`."""
    if out.suffix.lower() != ".npy":
        raise PulsegateError(f"{out}: a gamma stream is written as .npy")
    truth = _truth(design.config, source, rate, library)
    streams = _frames(design, truth, frames, seed)
    dtype = "<i2" if design.config.adc.signed else "<u2"
    shape = (frames * design.config.frame_samples,)
    with atomic_file(_truth_path(out)) as beside, atomic_file(out) as stream:
        with stream.open("wb") as file:
            header = {"descr": dtype, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(codes.data for codes in streams)
        facts = {"stream": fingerprint(stream), "source": source, "rate_per_sample": truth.rate}
        beside.write_text(json.dumps(facts | {"spectrum": truth.spectrum.tolist()}) + "\n")
    return {
        "frames": frames,
        "samples": shape[0],
        "source": source,
        "rate_per_sample": truth.rate,
        "truth": str(_truth_path(out)),
    }


def generated_stream(
    design: Design[Config],
    *,
    source: str = DEFAULT_SOURCE,
    rate: float | None = None,
    frames: int = 1,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """The codes that `generate` would write, and the true spectrum."""
    truth = _truth(design.config, source, rate, None)
    return np.concatenate(list(_frames(design, truth, frames, seed))), truth.spectrum


def read_truth(stream: Source) -> Truth | None:
    """What `generate` wrote beside this stream; None if it is another file, or has changed."""
    if isinstance(stream, Arrays) or not (path := _truth_path(stream)).is_file():
        return None
    try:
        facts = json.loads(path.read_bytes())
        spectrum = np.array(facts["spectrum"], float).reshape(SPECTRUM_BINS)
        truth = Truth(spectrum, float(facts["rate_per_sample"]))
        return truth if facts["stream"] == fingerprint(stream) else None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PulsegateError(f"{path} is not the truth file that `generate` wrote") from error


def _truth_path(stream: Path) -> Path:
    return stream.with_suffix(".truth.json")


def _truth(config: Config, source: str, rate: float | None, library: Path | None) -> Truth:
    from ..signals.sources import load_library, named_spectrum

    rate = default_rate(config) if rate is None else rate
    if not 0 <= rate <= 1:
        raise PulsegateError(
            f"the rate is in pulses a sample, from 0 to 1, not {rate:g}: "
            "multiply counts a second by the sample period"
        )
    spectra = load_library(library, config) if library else None
    return Truth(named_spectrum(source, config, spectra), rate)


def _frames(design: Design[Config], truth: Truth, frames: int, seed: int) -> Iterator[np.ndarray]:
    from ..signals.simulator import simulate

    if not 1 <= frames <= MAX_FRAMES:
        raise PulsegateError(f"frames must be from 1 to {MAX_FRAMES}, not {frames}")
    config, detector, rng = design.config, detector_of(design), np.random.default_rng(seed)
    return (
        simulate(config, detector, truth.spectrum, truth.rate, config.frame_samples, rng)
        for _ in range(frames)
    )
