"""Matched filters that look in the residual for a second pulse, or an earlier pulse's tail."""

import numpy as np

from ...dense.reference import block_samples, block_sums

_MEASURED_SHARE = 0.25  # of the covariance; the rest is stationary, which takes less data to know
_RIDGE = 0.01
_PEAK_OVER_VARIANCE = 3.0  # in a typical good record


def delayed(shape: np.ndarray, onset: int, starts: np.ndarray) -> np.ndarray:
    """Copies of a pulse shape that start at other samples."""
    time = np.arange(len(shape))
    return np.array([np.interp(time - start, time - onset, shape, 0, 0) for start in starts])


def matched_filters(
    residuals: np.ndarray, shape: np.ndarray, onset: int, ignored: np.ndarray
) -> np.ndarray:
    """Blocks x filters weights, from the residuals of good records in ADC codes.

    Every filter answers equally to good records, and not at all to an offset or to the `ignored`
    shapes. Those are the ones that the autoencoder draws, so its own errors lie along them.
    """
    # No record is quieter than the ADC's rounding, so data without noise gives sane filters too.
    residuals = residuals + np.random.default_rng(0).uniform(-0.5, 0.5, residuals.shape)
    samples = residuals.shape[1]
    step = block_samples(samples)
    starts = np.arange(step // 2, samples - 2, step)
    tail = np.interp(np.arange(samples) + shape.argmax() + step, np.arange(samples), shape, right=0)
    sizes = block_sums(np.ones((1, samples)))[0]
    blind = np.linalg.qr(np.vstack([sizes, block_sums(ignored)]).T)[0]
    projection = np.eye(len(sizes)) - blind @ blind.T
    templates = block_sums(np.vstack([tail, delayed(shape, onset, starts[1:])])) @ projection

    blocks = block_sums(residuals) @ projection
    measured = blocks.T @ blocks / len(blocks)
    lags = np.arange(len(sizes))
    autocovariance = np.array([np.trace(measured, lag) for lag in lags]) / len(lags)
    stationary = autocovariance[np.abs(lags - lags[:, None])]
    covariance = _MEASURED_SHARE * measured + (1 - _MEASURED_SHARE) * stationary
    covariance += _RIDGE * autocovariance[0] * np.eye(len(lags))

    weights = np.linalg.solve(covariance, templates.T)
    expected = np.sum(weights * (covariance @ weights), axis=0)
    weights /= np.sqrt(np.maximum((blocks @ weights).var(0), expected / 2) + 1e-30)
    typical_peak = np.median(np.abs(blocks @ weights).max(1))
    wanted_peak = np.sqrt(_PEAK_OVER_VARIANCE * np.median(residuals.var(1)))
    return projection @ weights * wanted_peak / typical_peak
