"""Refusing what the network was not trained for. It would draw a spectrum all the same."""

from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError

from .. import reference
from ..config import Config
from .detector import Detector, detector_of

CHECKED_SAMPLES = 1 << 18
_MOST_VOLTS = 20  # from a stream's lowest sample to its highest
_OUTLIERS = 4  # samples at either extreme that are ignored, as glitches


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


def check_recording_fits(design: Design[Config], codes: np.ndarray, name: object) -> None:
    """Raise if the stream's polarity, baseline or pulse length is plainly not the design's.

    Each test holds at any rate, and passes a stream of noise alone.
    """
    codes = np.asarray(codes[:CHECKED_SAMPLES])
    if len(codes) > 8 * _OUTLIERS and (fault := _misfit(design.config, detector_of(design), codes)):
        raise PulsegateError(
            f"{name} does not fit {design.name}: {fault}. Train on a low-rate recording of this "
            f"detector: `pulsegate train {design.name} --data LOW_RATE_RECORDING --out FOLDER`"
        )


def _misfit(config: Config, detector: Detector, codes: np.ndarray) -> str | None:
    adc = config.adc
    x = adc.sign * (codes.astype(np.float64) - adc.baseline)
    noise = max(detector.noise_rms * adc.codes_per_unit, 0.5)
    ranks = [_OUTLIERS, max(_OUTLIERS, len(x) // 2000), len(x) // 2, len(x) - 1 - _OUTLIERS]
    lowest, floor, median, highest = np.partition(x, ranks)[ranks]
    if median - lowest > max(3 * (highest - median), 12 * noise):
        return f"its pulses are not {adc.polarity}"

    # Even at the highest rates the signal comes back to within a little of the baseline.
    template = detector.shapes.mean(axis=0)
    undershoot = 3 * max(-template.min() / template.max(), 0) * (highest - floor)
    few_gaps = min(1.0, 0.03 + 100 * len(template) / len(x)) * (median - floor)
    if not -(8 if detector.measured else 5) * noise - undershoot <= floor <= 3 * noise + few_gaps:
        return (
            f"its quietest samples are at code {adc.baseline + adc.sign * floor:.0f}, and the "
            f"design has a baseline of {adc.baseline} with {noise:.2g} codes of noise"
        )

    clipped = reference.is_clipped(codes, adc).mean() > 1e-3
    if clipped or x.var() < 10 * noise**2 or len(x) < 100 * len(template):
        return None
    expected = np.array([_correlation_time(shape) for shape in detector.shapes[::16]])
    x = np.maximum(x, lowest)
    found = _correlation_time(x - x.mean(), len(x) * noise**2)
    ratio = found / np.median(expected)
    if abs(np.log(ratio)) > (0.2 if detector.measured else 0.05) + 2 * np.log(expected).std():
        return f"its pulses are {ratio:.2f} times as long as the design's"
    return None


def _correlation_time(x: np.ndarray, noise_power: float = 0.0) -> float:
    """The lag at which the autocorrelation halves. Poisson pile-up leaves it that of one pulse."""
    spectrum = np.fft.rfft(x, 2 * len(x))
    correlation = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[: len(x) + 1]
    correlation[0] -= noise_power
    half = correlation[0] / 2
    lag = int(np.argmax(correlation <= half))
    return float(lag - (half - correlation[lag]) / (correlation[lag - 1] - correlation[lag]))
