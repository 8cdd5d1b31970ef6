"""The classical ways to grade a TES record, and the optimal filter that measures its energy.

Each takes positive-going training records and returns a function that scores others; a higher
score is a worse record.
"""

from collections.abc import Callable

import numpy as np

from pulsegate.instruments.tes.training.dense.subspace import Subspace, centred

Scorer = Callable[[np.ndarray], np.ndarray]


def robust_sigmas(values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Distance above the median of `usual`, in units of 1.4826 median absolute deviations."""
    median = np.median(usual)
    return (values - median) / max(1.4826 * np.median(np.abs(usual - median)), 1e-12)


def mass_cuts(training: np.ndarray, presamples: int) -> Scorer:
    """The larger of the pre-trigger rms and the post-peak slope, in robust standard deviations."""
    peak = int(np.median(training.argmax(1)))

    def measures(pulses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = pulses[:, peak:]
        slope = (2 * (x[:, 4:] - x[:, :-4]) + x[:, 3:-1] - x[:, 1:-3]) / 10
        return pulses[:, :presamples].std(1), np.minimum(slope[:, :-2], slope[:, 2:]).max(1)

    usual = measures(training)
    return lambda pulses: np.maximum(*map(robust_sigmas, measures(pulses), usual))


def template_fit(training: np.ndarray) -> Scorer:
    """The variance left after fitting the average pulse and an offset."""
    template = centred(training).mean(0, keepdims=True)
    template /= np.linalg.norm(template)
    return lambda pulses: (centred(pulses) - pulses @ template.T @ template).var(1)


def pca_subspace(training: np.ndarray, components: int = 4) -> Subspace:
    mean = centred(training).mean(0)
    axes = np.linalg.svd(centred(training) - mean, full_matrices=False)[2]
    return Subspace(mean, axes[:components])


def pca(training: np.ndarray) -> Scorer:
    """The variance left after fitting four principal components and an offset."""
    subspace = pca_subspace(training)
    return lambda pulses: subspace.residuals(pulses).var(1)


def optimal_filter(
    average_pulse: np.ndarray, noise: np.ndarray, *ignored: np.ndarray, blind_to_delay: bool = True
) -> np.ndarray:
    """Weights that give a pulse's height over the average's, blind to an offset.

    `noise` is records without pulses that follow each other, so that they show the slow noise.
    """
    from scipy.linalg import solve_toeplitz
    from scipy.signal import correlate

    samples = len(average_pulse)
    run = noise.ravel() - noise.mean()
    autocorrelation = correlate(run, run)[run.size - 1 :][:samples] / run.size
    delay = [np.gradient(average_pulse)] * blind_to_delay
    model = np.transpose([average_pulse, np.ones(samples), *delay, *ignored])
    weighted = solve_toeplitz(autocorrelation, model)
    return np.linalg.solve(model.T @ weighted, weighted.T)[0]
