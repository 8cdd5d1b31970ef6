"""The noise of a channel, from records without pulses or from the stretches before them."""

import numpy as np
from scipy.fft import next_fast_len
from scipy.optimize import nnls

from ..layout import Layout

_TIME_CONSTANTS = 12
_LONGEST_SHARE = 0.5  # of a stretch: slower noise cannot be told from its mean
_RESTLESS = 1.5  # times the median rms: a stretch with a pulse in it
_SLOPE_SIGMAS = 2.5
_PULSE_RMS = 3.0  # times the median; slow noise alone can reach _RESTLESS
_JOIN_STEPS = 1.3
_LEAST_RUN = 8  # records
_ROUNDING = 1 / 12  # no ADC is quieter than its own steps


def autocovariance(stretches: np.ndarray, lags: int) -> np.ndarray:
    """At so many lags, up to a constant, which the filters ignore.

    Stretches that follow each other are taken as one run, whose slow noise they then show.
    """
    quiet = _quiet(stretches)
    runs = _runs(stretches, quiet, _LEAST_RUN * lags)
    if sum(map(len, runs)) >= stretches.size / 2:
        result = np.sum([_products(run - run.mean(), lags) for run in runs], 0) / sum(
            map(len, runs)
        )
    else:
        centred = stretches[quiet] - stretches[quiet].mean(1, keepdims=True)
        length, squares = centred.shape[1], np.cumsum(np.mean(centred**2, axis=0))
        both_ends = squares[::-1] + squares[-1] - np.r_[0, squares[:-1]]
        products = _products(centred, length).mean(0)
        variogram = (both_ends - 2 * products) / (2 * np.arange(length, 0, -1))
        result = _extended(variogram[: min(max(length * 3 // 4, 2), lags)], lags)
    result[0] += max(_ROUNDING - (result[0] - result[1]), 0)
    return result


def _products(centred: np.ndarray, lags: int) -> np.ndarray:
    length = next_fast_len(centred.shape[-1] + lags, real=True)
    return np.fft.irfft(np.abs(np.fft.rfft(centred, length)) ** 2, length)[..., :lags]


def _quiet(stretches: np.ndarray) -> np.ndarray:
    """Leave out pulses, and their tails. Those all slope one way, and the other shows the noise."""
    rms, slope = stretches.std(1), stretches @ np.linspace(-1, 1, stretches.shape[1])
    low, middle, high = np.quantile(slope, [0.16, 0.5, 0.84])
    level = np.abs(slope - middle) <= _SLOPE_SIGMAS * min(middle - low, high - middle)
    quiet = level & (rms <= _RESTLESS * np.median(rms))
    return quiet if quiet.any() else ~quiet


def _runs(stretches: np.ndarray, quiet: np.ndarray, least: int) -> list[np.ndarray]:
    """Those of so many samples or more, if the steps between stretches are like any others."""
    joins, steps = stretches[1:, 0] - stretches[:-1, -1], np.diff(stretches[quiet])
    if not len(joins) or np.abs(joins).mean() > _JOIN_STEPS * np.abs(steps).mean():
        return []
    rms = stretches.std(1)
    spoiled = rms > _PULSE_RMS * np.median(rms)
    spoiled[1:] |= spoiled[:-1].copy()  # by its tail
    runs = np.split(np.arange(len(rms)), np.flatnonzero(np.diff(spoiled)) + 1)
    found = [stretches[run].ravel() for run in runs if not spoiled[run[0]]]
    return [run for run in found if len(run) >= least]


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
