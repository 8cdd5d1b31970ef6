"""Refusing a recording of another detector, or in other units, before any work is done on it."""

from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError

from .. import reference
from ..config import Config, filters_of
from .detector import detector_of
from .survey import FEWEST_PULSES, edges, steps

CHECKED_SAMPLES = 1 << 18
_MOST_VOLTS = 20  # from a stream's lowest sample to its highest
_OUTLIERS = 4  # samples at either extreme that are ignored, as glitches
_RAIL_SAMPLES = 32  # in a frame, at its very highest or lowest code
_EXTREMES = [_OUTLIERS, -1 - _OUTLIERS]
_LENGTH_SLACK = 0.25  # the core follows less than this, and flags what it cannot


def check_units(design: Design[Config], values: np.ndarray, name: str) -> None:
    """Raise if floats are on a far smaller scale than the design's signal units, as volts are.

    Pile-up can give volts the spread of the design's noise, but not once the tails are cancelled.
    """
    values, config = np.asarray(values[:CHECKED_SAMPLES], np.float64), design.config
    span = np.ptp(values) if len(values) >= 8 * _OUTLIERS else 0
    if not 0 < span < _MOST_VOLTS:
        return
    roughness = np.abs(np.diff(values[1:] - config.views[-1].pole_zero * values[:-1]))
    noise = np.quantile(roughness, 0.25) * abs(config.adc.units_per_float)
    if config.filters:  # floats that it was trained on may have no noise from sample to sample
        too_small = span * abs(config.adc.float_scale) < max(
            config.filters.noise_codes, _MOST_VOLTS * (not config.adc.maps_floats)
        )
    else:  # white noise gives 0.45 of its sigma, or more
        too_small = noise < detector_of(design).noise / 10
    if too_small:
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
    if (config := design.config).filters:
        if sample_period_s and abs(sample_period_s / config.sample_period_s - 1) > 0.01:
            rates = (1e-6 / period for period in (sample_period_s, config.sample_period_s))
            return "it has {:g} MS/s, and the design {:g}".format(*rates)
        return polarity_misfit(config, np.atleast_2d(codes)[:, :CHECKED_SAMPLES])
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


def polarity_misfit(config: Config, rows: np.ndarray) -> str | None:
    """Of a design with filters, from records or one row of a stream. Noise or resets alone pass."""
    filters = filters_of(config)
    length = max(filters.trigger_samples, filters.rise_samples // 2)
    if rows.shape[1] < 4 * length + 4:
        return None
    x = config.adc.sign * rows.astype(np.float64)
    x -= x[:, :1]
    fast = steps(x + filters.leak * (np.cumsum(x, axis=1) - x), length)
    fast = (fast - np.median(fast[:, :: fast.shape[1] // 4096 + 1], axis=1, keepdims=True)).ravel()
    _, rises = edges(fast, 2 * filters.threshold_codes)
    typical = float(np.quantile(rises, 0.75)) if len(rises) else 0
    _, falls = edges(-fast, max(2 * filters.threshold_codes, typical / 2))
    if len(falls) < min(FEWEST_PULSES, len(rows) / 2 if len(rows) > 1 else np.inf) + len(rises) / 3:
        return None
    if len(falls) > 2 * len(rises) or np.median(falls) > 2 * typical:
        return f"its pulses are not {config.adc.polarity}"
    return "its pulses decay much faster than the design's"


def check_rails(codes: np.ndarray, config: Config, name: str) -> np.ndarray:
    """The codes, unless they are held at the end of a narrower ADC than the design's."""
    adc = config.adc
    end = int(codes.max()) + 1 if adc.sign > 0 else -int(codes.min())
    bits = end.bit_length() - 1 + adc.signed
    if end.bit_count() == 1 and end > 0 and 8 <= bits < adc.bits:
        code = end - 1 if adc.sign > 0 else -end
        held, near = (int(np.count_nonzero(codes == c)) for c in (code, code - adc.sign))
        # The tip of noise or of a pulse has more samples just short of it than on it.
        if held > max(_RAIL_SAMPLES, 8 * near):
            raise PulsegateError(
                f"{name}: the signal clips at {code}, the end of a {bits}-bit ADC, and the design "
                f"has {adc.bits} bits: train again with --adc-bits {bits}"
            )
    return codes
