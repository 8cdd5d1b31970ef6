"""Classical ways to measure a busy stream's photons, in floating point and at their best.

Each is told every photon's time and its line's mean pulse, which no real system knows. Each gives
every photon's error in eV, or NaN where it has no room.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import solve_toeplitz
from scipy.signal import oaconvolve
from scipy.sparse.linalg import spsolve

from pulsegate.instruments.tes.signals.simulator import BASELINE_CODES
from pulsegate.instruments.tes.training.survey import Pulse
from tes_busy_streams import LINES, MANGANESE_EV, Busy, Source

# Each grade's window before and after the pulse, in records.
_WINDOWS = ((0.5, 0.75), (0.25, 0.75), (0.2, 0.5), (0.2, 0.2), (0.08, 0.12))
_PHASES, _RECORDS, _STEP = 16, 4, 0.01
_POSITIONS = 8  # in the absorber, over which a mean pulse is taken


class Baselines:
    def __init__(self, source: Source) -> None:
        self.samples, self._lead = source.samples, source.samples // 2
        sizes, phases = np.meshgrid(LINES, np.arange(_PHASES) / _PHASES, indexing="ij")

        def pulses(grown: float, later: float) -> np.ndarray:
            """Positions x lines x phases x samples."""
            rng, rows = np.random.default_rng(0), np.arange(sizes.size)
            times, shape = self._lead + phases.ravel() + later, (len(rows), _RECORDS * self.samples)
            given = rows, times, sizes.ravel() + grown, shape, rng
            each = [source.signal(*given).astype(float) for _ in range(_POSITIONS)]
            return np.reshape(each, (_POSITIONS, *sizes.shape, -1))

        each = pulses(0, 0)
        self._pulses = each.mean(0)
        # How a pulse changes with an eV; then with its time and its position, which are ignored.
        self._changes = [
            (pulses(_STEP, 0) - pulses(-_STEP, 0)).mean(0) / (2 * _STEP * MANGANESE_EV),
            (pulses(0, 0.25) - pulses(0, -0.25)).mean(0),
        ]
        if np.ptp(each, axis=0).any():
            farthest = np.abs(each - self._pulses).sum(-1, keepdims=True).argmax(0, keepdims=True)
            self._changes.append(np.take_along_axis(each, farthest, 0)[0] - self._pulses)
        self._pulse = Pulse.of(
            self._pulses[0, :1, self._lead - source.presamples :][:, : self.samples]
        )
        noise = source.noise(1 << 21, np.random.default_rng(0))
        power = np.abs(np.fft.rfft(noise, 2 * len(noise))) ** 2
        self._covariance = np.fft.irfft(power)[: 2 * self.samples] / len(noise)
        self._covariance[0] += 1 / 12  # the ADC's rounding
        self._filters = [self._filter_bank(window) for window in _WINDOWS]

    def graded(self, busy: Busy, clear: float) -> np.ndarray:
        """Optimal filters that are blind to a tail, whose pulse came `clear` rises before them."""
        gaps = np.diff(busy.times, prepend=-np.inf) - clear * (self._pulse.peak - self._pulse.onset)
        return self._filtered(busy, busy.codes - BASELINE_CODES, gaps, self._pulses)

    def subtracted(self, busy: Busy) -> np.ndarray:
        """The same filters, once a perfect decoder has drawn and taken away the earlier pulses."""
        gaps = np.full(len(busy.times), np.inf)
        return self._filtered(busy, self._residual(busy), gaps, 0 * self._pulses)

    def multi_pulse(self, busy: Busy) -> np.ndarray:
        """All heights and times in one fit with the noise's covariance (Fowler et al. 2015)."""
        order = self.samples // 2
        whitening = np.r_[
            1, -solve_toeplitz(self._covariance[:order], self._covariance[1 : order + 1])
        ]
        shapes = np.stack(self._changes)
        white = oaconvolve(shapes, whitening[None, None, None])[..., : shapes.shape[-1]]
        model = sparse.vstack([self._placed(busy, own) for own in white], format="csr")
        data = oaconvolve(self._residual(busy), whitening)[: len(busy.codes)]
        normal = (model @ model.T).tocsc()
        normal += sparse.diags(1e-9 * normal.diagonal())  # two photons may come together
        return spsolve(normal, model @ data)[: len(busy.times)]

    def _filter_bank(self, window: tuple[float, float]) -> tuple[slice, np.ndarray]:
        before, after = (round(share * self.samples) for share in window)
        span = slice(self._lead - before, self._lead + after)
        tail = np.exp(-np.arange(before + after) / self._pulse.decay)
        shapes = *(own[..., span] for own in self._changes), tail, 1.0
        model = np.stack(np.broadcast_arrays(*shapes), -2)
        lags = np.arange(len(tail))
        weighted = model @ np.linalg.inv(self._covariance[np.abs(lags - lags[:, None])])
        return span, np.linalg.solve(weighted @ model.swapaxes(-1, -2), weighted)[..., 0, :]

    def _filtered(
        self, busy: Busy, signal: np.ndarray, gaps: np.ndarray, expected: np.ndarray
    ) -> np.ndarray:
        line, start, phase = self._places(busy)
        errors, room = np.full(len(gaps), np.nan), np.diff(busy.times, append=np.inf)
        for span, bank in self._filters:
            fits = (gaps > self._lead - span.start) & (room > span.stop - self._lead + 2)
            own = np.flatnonzero(fits & np.isnan(errors))
            seen = signal[start[own, None] + np.arange(span.start, span.stop)]
            kind = line[own], phase[own]
            errors[own] = np.sum((seen - expected[..., span][kind]) * bank[kind], 1)
        return errors

    def _places(self, busy: Busy) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        whole, phase = np.divmod(np.rint(busy.times * _PHASES).astype(int), _PHASES)
        return np.searchsorted(LINES, busy.sizes), whole - self._lead, phase

    def _placed(self, busy: Busy, shapes: np.ndarray) -> sparse.csr_array:
        """Photons x the stream's samples."""
        (line, start, phase), length = self._places(busy), shapes.shape[-1]
        columns = (start[:, None] + np.arange(length)).ravel()
        rows = shapes[line, phase].ravel(), columns, length * np.arange(len(start) + 1)
        return sparse.csr_array(rows, (len(start), len(busy.codes) + length))[:, : len(busy.codes)]

    def _residual(self, busy: Busy) -> np.ndarray:
        return busy.codes - BASELINE_CODES - self._placed(busy, self._pulses).sum(0)
