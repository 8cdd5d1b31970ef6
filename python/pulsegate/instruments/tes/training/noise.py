"""The noise of a channel, from records without pulses or from the stretches before them."""

import numpy as np
from scipy.optimize import nnls

from ..layout import Layout

_TIME_CONSTANTS = 12
_LONGEST_SHARE = 0.5  # of a stretch: slower noise cannot be told from its mean
_RESTLESS = 1.5  # times the median rms: a stretch with a pulse in it
_SLOPE_SIGMAS = 2.5
_ROUNDING = 1 / 12  # no ADC is quieter than its own steps


def autocovariance(stretches: np.ndarray, lags: int) -> np.ndarray:
    """At so many lags, up to a constant, which the filters ignore."""
    centred = _quietest(stretches - stretches.mean(1, keepdims=True))
    length = centred.shape[1]
    power = np.abs(np.fft.rfft(centred, 2 * length)) ** 2
    products = np.fft.irfft(power.mean(0))[:length]
    if length >= lags:
        result = products[:lags] / length
    else:
        squares = np.cumsum(np.mean(centred**2, axis=0))
        both_ends = squares[::-1] + squares[-1] - np.r_[0, squares[:-1]]
        variogram = (both_ends - 2 * products) / (2 * np.arange(length, 0, -1))
        result = _extended(variogram[: max(length * 3 // 4, 2)], lags)
    result[0] += max(_ROUNDING - (result[0] - result[1]), 0)
    return result


def _quietest(centred: np.ndarray) -> np.ndarray:
    """Leave out pulses, and their tails. Those all slope one way, and the other shows the noise."""
    rms, slope = centred.std(1), centred @ np.linspace(-1, 1, centred.shape[1])
    low, middle, high = np.quantile(slope, [0.16, 0.5, 0.84])
    level = np.abs(slope - middle) <= _SLOPE_SIGMAS * min(middle - low, high - middle)
    quiet = level & (rms <= _RESTLESS * np.median(rms))
    return centred[quiet] if quiet.any() else centred


def _extended(variogram: np.ndarray, lags: int) -> np.ndarray:
    """Carry half the mean squared differences on to longer lags, as a sum of decays.

    Differences do not depend on a stretch's mean, which would hide its slowest noise.
    """
    known, lag = len(variogram), np.arange(lags)
    age = lag[:, None] / np.geomspace(0.3, max(_LONGEST_SHARE * known, 1), _TIME_CONSTANTS)
    decays = np.c_[lag == 0, np.exp(-age), (1 + age) * np.exp(-age)]
    typical = max(np.median(variogram[1:9]), _ROUNDING)
    weight = 1 / np.sqrt(lag[1:known] + 2) / np.maximum(variogram[1:], typical)
    smooth = decays @ nnls((1 - decays[1:known]) * weight[:, None], variogram[1:] * weight)[0]
    # What the decays miss is pick-up at single frequencies, well above the slowest.
    missed = (smooth[0] - smooth[:known] - variogram) * np.cos(np.pi / 2 * lag[:known] / known) ** 2
    lines = np.fft.hfft(np.pad(missed, (0, lags - known + 1)))
    lines *= -np.expm1(-((np.fft.fftfreq(len(lines)) * known / 4) ** 4))
    return smooth + np.fft.ifft(lines).real[:lags]


def block_covariance(autocovariance: np.ndarray, layout: Layout) -> np.ndarray:
    """Of the block means. Two running sums spare the matrix of samples x samples."""
    twice_summed = np.r_[0, np.cumsum(2 * np.cumsum(autocovariance) - autocovariance[0])] / 2
    borders = np.r_[0, layout.ends]
    across = twice_summed[np.abs(borders - borders[:, None])]
    covariance = -np.diff(np.diff(across, axis=0), axis=1) / np.outer(*[layout.lengths] * 2)
    # A measured spectrum can dip below zero where the noise is weak.
    strength, axes = np.linalg.eigh(covariance)
    return axes * np.maximum(strength, _ROUNDING / layout.lengths.max()) @ axes.T
