"""Refusing a recording of another detector, or in other units, before any work is done on it."""

from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError

from .. import reference
from ..config import Config
from .detector import detector_of
from .readout_misfit import readout_misfit

CHECKED_SAMPLES = 1 << 18
_MOST_VOLTS = 20  # from a stream's lowest sample to its highest
_OUTLIERS = 4  # samples at either extreme that are ignored, as glitches
_EXTREMES = [_OUTLIERS, -1 - _OUTLIERS]
_LENGTH_SLACK = 0.25  # the core follows less than this, and flags what it cannot


def check_units(design: Design[Config], values: np.ndarray, name: str) -> None:
    """Raise if floats are on a far smaller scale than the design's signal units, as volts are.

    Pile-up can give volts the spread of the design's noise, but not once the tails are cancelled.
    """
    values, config = np.asarray(values[:CHECKED_SAMPLES], np.float64), design.config
    if len(values) < 8 * _OUTLIERS or not 0 < np.ptp(values) < _MOST_VOLTS:
        return
    roughness = np.abs(np.diff(values[1:] - config.views[-1].pole_zero * values[:-1]))
    noise = np.quantile(roughness, 0.25) * abs(config.adc.units_per_float)
    if noise < detector_of(design).noise / 10:  # white noise gives 0.45 of its sigma, or more
        raise PulsegateError(
            f"{name}: samples of {values.min():g} to {values.max():g} are not the design's signal "
            f"units; if they are volts, put `codes_per_unit: N` in {Path(name).name}.yaml"
        )


def check_recording_fits(
    design: Design[Config], codes: np.ndarray, name: object, sample_period_s: float | None = None
) -> None:
    if fault := misfit(design, codes, sample_period_s):
        raise PulsegateError(
            f"{name} does not fit {design.name}: {fault}. Train on a low-rate recording of this "
            f"detector: `pulsegate train {design.name} --data LOW_RATE_RECORDING --out FOLDER`"
        )


def misfit(
    design: Design[Config], codes: np.ndarray, sample_period_s: float | None = None
) -> str | None:
    """How the stream's polarity or pulse length is plainly not the design's, if it is not.

    Each test holds at any rate and baseline, steady or not, and passes a stream of noise alone.
    """
    if design.config.filters:
        return readout_misfit(design.config, codes[:CHECKED_SAMPLES], sample_period_s)
    adc, detector = design.config.adc, detector_of(design)
    codes, length = np.asarray(codes[:CHECKED_SAMPLES]), detector.shapes.shape[1]
    if len(codes) < 100 * length:
        return None
    # Changes over a pulse's rise leave out whatever is slow. Pulses make them skewed.
    x = adc.sign * codes.astype(np.float64)
    noise = max(detector.noise_rms * adc.codes_per_unit, 0.5)
    rise = max(1, int(detector.shapes.mean(axis=0).argmax()) // 2)
    changes = x[rise:] - x[:-rise]
    fall, climb = np.partition(changes, _EXTREMES)[_EXTREMES]
    if -fall > max(1.5 * changes.max(), 16 * noise):
        return f"its pulses are not {adc.polarity}"

    if reference.is_clipped(codes, adc).mean() > 1e-3 or climb < 30 * noise:
        return None
    expected = np.array([_correlation_time(shape, length) for shape in detector.shapes[::16]])
    found = _correlation_time(_without_glitches(x), length, len(x) * noise**2)
    ratio = found / np.median(expected)
    if abs(np.log(ratio)) > _LENGTH_SLACK + 2 * np.log(expected).std():
        return f"its pulses are {ratio:.2f} times as long as the design's"
    return None


def _without_glitches(x: np.ndarray) -> np.ndarray:
    x = np.maximum(x, np.partition(x, _OUTLIERS)[_OUTLIERS])
    return np.asarray(x - x.mean())


def _correlation_time(x: np.ndarray, length: int, noise_power: float = 0.0) -> float:
    """The lag at which the autocorrelation is half way down to its value at a pulse's length.

    Poisson pile-up leaves it that of one pulse.
    """
    spectrum = np.fft.rfft(x, 2 * len(x))
    correlation = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[: length + 1]
    correlation[0] -= noise_power
    half = (correlation[0] + correlation[-1]) / 2
    lag = max(1, int(np.argmax(correlation <= half)))
    return float(lag - (half - correlation[lag]) / (correlation[lag - 1] - correlation[lag]))
