"""`generate`: a simulated stream of ADC codes, with its true spectrum and rate beside it."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Arrays, Source
from pulsegate.files.output import atomic_file, fingerprint, is_ours
from pulsegate.files.recordings.reading import sidecar_path

from ..config import SPECTRUM_BINS, Adc, Config
from ..signals.detector import detector_of
from ..signals.readouts import SETUPS, Setup
from ..signals.streams import SampleStream

DEFAULT_SOURCE = "Cs-137+Ba-133"
MAX_FRAMES = 100_000
# For `compare` and `sim` with views: sources, and rates as shares of the highest trained for.
GENERATED = (("Cs-137+Co-60", 0.055 / 0.3), ("Eu-152", 0.5), ("Ba-133+Na-22", 0.295 / 0.3))


@dataclass(frozen=True)
class Truth:
    spectrum: np.ndarray  # sums to 1
    rate: float  # pulses a sample
    codes_per_bin: float | None = None  # of a readout's pulse heights; else the bins are a view's

    def in_channels(self, config: Config) -> "Truth | None":
        """With the shares that fall in the design's channels, if it can read such a stream."""
        if config.filters is None or self.codes_per_bin is None:
            return self if config.filters is None and self.codes_per_bin is None else None
        width = config.filters.codes_per_channel
        edges = np.arange(config.channels + 1) * width / self.codes_per_bin
        below = np.interp(
            edges, np.arange(len(self.spectrum) + 1), np.append(0, self.spectrum.cumsum())
        )
        return Truth(np.diff(below), self.rate, width)


@dataclass(frozen=True)
class _Plan:
    source: str
    truth: Truth
    adc: Adc
    sample_period_s: float | None  # of a readout
    frame: Callable[[], np.ndarray]  # makes the next


def default_rate(config: Config) -> float:
    share = 1 / 100 if config.filters else 1 / 3
    return round(max(config.training.highest_rate * share, config.training.lowest_rate), 9)


def generate(
    design: Design[Config],
    out: Path,
    *,
    seed: int = 0,
    source: str | None = None,
    rate: float | None = None,
    rate_cps: float | None = None,
    detector: str | None = None,
    frames: int = 1,
    library: Path | None = None,
) -> dict[str, object]:
    """Write a 1-D .npy file a frame at a time, and NAME.truth.json for `compare`.

    A readout's stream also gets NAME.npy.yaml, which gives its sample rate.
    """
    if out.suffix.lower() != ".npy":
        raise PulsegateError(f"{out}: a gamma stream is written as .npy")
    setup = _setup(design.config, detector)
    if rate_cps is not None:
        if rate is not None:
            raise PulsegateError("give --rate or --rate-cps, not both")
        rate = rate_cps * (setup or design.config).sample_period_s
    elif rate is None and detector and setup:
        rate = 10_000 * setup.sample_period_s
    plan = _plan(design, setup, source, rate, library, seed)
    streams, truth = _frames(plan, frames), plan.truth
    dtype, sidecar = "<i2" if plan.adc.signed else "<u2", sidecar_path(out)
    shape = (frames * design.config.frame_samples,)
    with ExitStack() as stack:
        if plan.sample_period_s:
            rate_hz = f"sample_rate_hz: {1 / plan.sample_period_s:.1f}\n"
            stack.enter_context(atomic_file(sidecar)).write_text(rate_hz)
        beside, stream = (stack.enter_context(atomic_file(p)) for p in (_truth_path(out), out))
        with stream.open("wb") as file:
            header = {"descr": dtype, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(codes.data for codes in streams)
        facts = {
            "stream": fingerprint(stream),
            "source": plan.source,
            "rate_per_sample": truth.rate,
        }
        bins = {"codes_per_bin": truth.codes_per_bin} if truth.codes_per_bin else {}
        beside.write_text(json.dumps(facts | bins | {"spectrum": truth.spectrum.tolist()}) + "\n")
    if not plan.sample_period_s and is_ours(sidecar):
        sidecar.unlink()  # an earlier stream's
    return {
        "frames": frames,
        "samples": shape[0],
        "source": plan.source,
        "rate_per_sample": truth.rate,
        "truth": str(_truth_path(out)),
    }


def generated_stream(
    design: Design[Config],
    *,
    source: str | None = None,
    rate: float | None = None,
    frames: int = 1,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """The codes that `generate` would write, and the true spectrum in the design's channels."""
    plan = _plan(design, _setup(design.config, None), source, rate, None, seed)
    truth = plan.truth.in_channels(design.config)
    assert truth
    return np.concatenate(list(_frames(plan, frames))), truth.spectrum


def generated_inputs(design: Design[Config]) -> list[tuple[SampleStream, Truth | None]]:
    """A frame at each of a few rates, up to the highest that the detector's range still holds."""
    config, high = design.config, design.config.training.highest_rate
    wanted: list[tuple[str | None, float]] = [(source, share * high) for source, share in GENERATED]
    if (filters := config.filters) and config.readout:
        high = 0.8 * filters.highest_rate if filters.highest_rate else high / 4
        if config.readout.kind == "rc" and filters.decay_samples:
            room = abs(filters.ceiling - config.adc.baseline)
            high = min(high, 2 * room / filters.full_scale_codes / filters.decay_samples)
        wanted = [(None, high / 10), (None, high)]
    inputs: list[tuple[SampleStream, Truth | None]] = []
    for seed, (source, rate) in enumerate(wanted):
        codes, spectrum = generated_stream(design, source=source, rate=rate, seed=seed)
        name = f"Generated at {rate / config.sample_period_s:,.0f} counts a second"
        name = f"Generated {source} at {rate:.3g} pulses a sample" if source else name
        inputs.append((SampleStream.of_codes(name, codes, config), Truth(spectrum, rate)))
    return inputs


def read_truth(stream: Source, config: Config | None = None) -> Truth | None:
    """What `generate` wrote beside this stream; None if it is another file, or has changed."""
    if isinstance(stream, Arrays) or not (path := _truth_path(stream)).is_file():
        return None
    try:
        facts = json.loads(path.read_bytes())
        width = float(facts["codes_per_bin"]) if "codes_per_bin" in facts else None
        spectrum = np.array(facts["spectrum"], float).reshape(-1 if width else SPECTRUM_BINS)
        truth = Truth(spectrum, float(facts["rate_per_sample"]), width)
        if facts["stream"] != fingerprint(stream):
            return None
        return truth.in_channels(config) if config else truth
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PulsegateError(f"{path} is not the truth file that `generate` wrote") from error


def _truth_path(stream: Path) -> Path:
    return stream.with_suffix(".truth.json")


def _setup(config: Config, detector: str | None) -> Setup | None:
    """The readout to simulate; None for the pulses of a design with views."""
    if detector is not None:
        if detector not in SETUPS:
            raise PulsegateError(f"no detector {detector}: choose from {', '.join(SETUPS)}")
        return SETUPS[detector]
    if config.filters and config.readout:
        full_scale_kev = config.filters.full_scale_codes / config.readout.codes_per_kev
        source = SETUPS["sdd" if full_scale_kev < 100 else "hpge"].source
        return Setup(config.readout, config.adc, config.sample_period_s, source)
    return None


def _plan(
    design: Design[Config],
    setup: Setup | None,
    source: str | None,
    rate: float | None,
    library: Path | None,
    seed: int,
) -> _Plan:
    from ..signals import sources
    from ..signals.library import library_of
    from ..signals.readout import Emission, Simulation
    from ..signals.simulator import simulate

    config, rng = design.config, np.random.default_rng(seed)
    pulses, samples = default_rate(config) if rate is None else rate, config.frame_samples
    if not 0 <= pulses <= 1:
        raise PulsegateError(
            f"the rate is in pulses a sample, from 0 to 1, not {pulses:g}: "
            "multiply counts a second by the sample period"
        )
    source = (setup.source if setup else DEFAULT_SOURCE) if source is None else source
    spectra = sources.load_library(library, config) if library else None
    if setup is None:
        spectrum, shapes = sources.named_spectrum(source, config, spectra), detector_of(design)
        return _Plan(
            source,
            Truth(spectrum, pulses),
            config.adc,
            None,
            lambda: simulate(config, shapes, spectrum, pulses, samples, rng),
        )
    if spectra:
        width = sources.simulated_kev_per_bin(config)
        emission = Emission(sources.named_spectrum(source, config, spectra), width)
    else:
        emission = Emission(*sources.emitted_spectrum(source, setup.readout))
    pulses_of = library_of(design) if setup.readout is config.readout else None
    simulation = Simulation(setup.readout, setup.adc, rng, pulses_of)
    return _Plan(
        source,
        Truth(emission.shares, pulses, emission.kev_per_bin * setup.readout.codes_per_kev),
        setup.adc,
        setup.sample_period_s,
        lambda: simulation.next(samples, pulses, emission).codes,
    )


def _frames(plan: _Plan, frames: int) -> Iterator[np.ndarray]:
    if not 1 <= frames <= MAX_FRAMES:
        raise PulsegateError(f"frames must be from 1 to {MAX_FRAMES}, not {frames}")
    return (plan.frame() for _ in range(frames))
