"""The dictionary of pulses and the noise model that a design with views simulates."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from pulsegate.errors import PulsegateError

from ..signals.survey import FEWEST_PULSES, Pulses, require, spread

MOST_PULSES = 4000
NOISE_ORDER = 8  # of the autoregressive model
TAIL_AREA = 0.003  # the share of a pulse that its window may leave out at either end
LONGEST_PULSE = 2000
_QUIET_SAMPLES = 256  # before each pulse


@dataclass(frozen=True)
class Measured:
    baseline: float
    sign: int
    noise: float  # of the white noise that `noise_filter` colours
    noise_filter: tuple[float, ...]
    pulses: np.ndarray  # pulses x samples, positive on a baseline of zero
    lobe_samples: int  # the first samples of a pulse, before any undershoot

    @property
    def areas(self) -> np.ndarray:
        return self.pulses[:, : self.lobe_samples].sum(axis=1)


def measure(found: Pulses) -> Measured:
    before, after, lobe = _extent(found)
    room = int(np.median(found.before)) - before
    # In a stream the earlier pulse's tail takes some of the room, and in a short record none.
    tail = after if room > after + 4 * NOISE_ORDER else 0
    length = min(room - tail, _QUIET_SAMPLES)
    quiet = found.windows(before + length, -before, found.before >= before + length + tail)
    if quiet.size < 10 * NOISE_ORDER:
        raise PulsegateError("there is too little baseline between the pulses to measure the noise")
    # NaN marks small pulses, and keeps the rows apart.
    quiet[np.abs(quiet - np.median(quiet)) > max(5 * spread(quiet.ravel()), 1.5)] = np.nan
    quiet = np.pad(quiet, ((0, 0), (0, NOISE_ORDER)), constant_values=np.nan).ravel()
    level = float(np.nanmean(quiet))

    alone = found.having(before + tail, after + before * bool(tail))
    pulses = found.windows(before, after, alone) - level
    pulses = pulses[pulses[:, : before + lobe].sum(axis=1) > 0]
    require(len(pulses), "pulses are whole, unclipped and alone")
    noise, poles = _noise_model(quiet - level)
    pulses = _of_one_shape(pulses, float(np.nanstd(quiet)))
    return Measured(found.sign * level, found.sign, noise, poles, pulses, before + lobe)


def _extent(found: Pulses) -> tuple[int, int, int]:
    """Samples before a leading edge, after it, and after it until any undershoot."""
    lead = int(min(6 * found.scale + 8, np.median(found.before)))
    length = int(min(np.median(found.after), 2 * LONGEST_PULSE))
    rows = found.windows(lead, max(length, 1), found.bright)[:512]
    require(len(rows), "of the larger pulses have room on both sides", FEWEST_PULSES // 4)
    rows -= np.median(rows[:, : lead // 3 + 1])
    template = np.median(rows / rows[:, : 2 * lead].max(axis=1, keepdims=True).clip(1), axis=0)
    template = template[: lead + 20 * np.count_nonzero(template > 0.5) + 8]

    size = np.where(np.abs(template) > 0.003, np.abs(template), 0)
    first, last = np.searchsorted(np.cumsum(size) / size.sum(), [TAIL_AREA, 1 - TAIL_AREA])
    if abs(template[-1]) > 0.1 or last - first > LONGEST_PULSE:
        raise PulsegateError(
            f"the pulses do not return to the baseline within {min(len(template), LONGEST_PULSE)} "
            "samples, which views need: lower the rate, lengthen the records, or use --front-end "
            "filters"
        )
    crest = int(template.argmax())
    below = crest - lead + np.flatnonzero(template[crest : last + 1] <= 0)
    after = int(last) + 1 - lead
    return min(lead, max(lead - int(first), 0) + 2), after, int(below[0]) if len(below) else after


def _of_one_shape(pulses: np.ndarray, noise: float) -> np.ndarray:
    """Without those that hide a second pulse, whose misfit is unusual for their size."""
    template = np.median(pulses / pulses.max(axis=1, keepdims=True), axis=0)
    heights = pulses @ template / (template @ template)
    misfit = (pulses - heights[:, None] * template).std(axis=1)
    usual = np.hypot(noise, heights * np.median(misfit / heights))
    return pulses[misfit <= 3 * usual]


def _noise_model(quiet: np.ndarray) -> tuple[float, tuple[float, ...]]:
    """Yule-Walker, over the samples that are not NaN. Rounding is left to the simulated ADC."""
    x = np.nan_to_num(quiet)
    lags = np.array([x[: len(x) - k] @ x[k:] for k in range(NOISE_ORDER + 1)])
    lags /= np.isfinite(quiet).sum()
    if lags[0] < 1 / 6:
        return float(np.sqrt(lags[0])), ()
    poles = linalg.solve_toeplitz(lags[:-1], lags[1:])
    innovation = lags[0] - poles @ lags[1:]
    return float(np.sqrt(max(innovation - 1 / 12, innovation / 2))), tuple(poles.tolist())
