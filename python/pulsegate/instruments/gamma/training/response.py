"""Fits the inverse of a detector's response: a pole-zero, and the equaliser's sections.

The aim is a pulse whose charge all arrives within a short window. What is left after that moves the
pulses that follow, and a shorter window amplifies the noise. Both are measured as a trapezoid would
see them, at several lengths, and the fit minimises the mean logarithm of their summed variances.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.signal import periodogram

from ..detector_config import LARGEST_GAIN, LONGEST_SEGMENT, MOST_SECTIONS, EqualiserSection
from ..reference.equaliser import delayed, equalised, pole_zero, section_sum, trapezoid
from .mean_pulse import MeanPulse

Shape = tuple[int, int, int]  # a section's delay, length and memory

# A section must lower the variance by this share: for a scintillator, and for a semiconductor.
SECTION_PRICES = 0.07, 0.03
MOST_SECTION_LANES = 32  # sections times samples a clock; each takes two multipliers
THRESHOLD_SHARE = 1 / 60  # of the largest pulses; a shorter window is not worth a higher threshold
_LONGEST_SUM = 2048
_FREQUENCIES = np.unique(np.append(np.geomspace(2e-5, 0.5, 400), np.linspace(0.002, 0.5, 250)))


@dataclass(frozen=True)
class Response:
    leak: float
    sections: tuple[EqualiserSection, ...] = ()
    boost: int = 0
    window: int = 1  # the samples from its onset in which a pulse's charge arrives
    threshold: float = 0.0  # the least pulse that a trigger of a third of that would find

    @property
    def decay_samples(self) -> float | None:
        return float(-1 / np.log1p(-self.leak)) if self.leak else None

    @property
    def steady_gain(self) -> float:
        """The equaliser's, for a constant current."""
        return 2**self.boost + sum(s.gain * (s.length << s.memory) for s in self.sections)

    def current(self, level: np.ndarray) -> np.ndarray:
        return equalised(pole_zero(level, self.leak), self.sections, self.boost)

    def stair(self, level: np.ndarray) -> np.ndarray:
        """Of a signal that is zero before its first sample."""
        return np.cumsum(self.current(np.append(0, level))[1:])


def fit_response(
    pulse: MeanPulse, quiet: np.ndarray, rise: int, lanes: int, fits_leak: bool
) -> Response:
    """`quiet` are rows of the signal between pulses."""
    top, tail = pulse.top, len(pulse.stair) - pulse.onset
    frequency, power = periodogram(pole_zero(quiet, pulse.leak)[:, 1:], window="hann")
    power = np.interp(_FREQUENCIES, frequency[2:], power.mean(axis=0)[2:])
    # A signal with no noise at all still has that of its rounding.
    power = np.maximum(power, np.abs(1 - (1 - pulse.leak) * _turn(1)) ** 2 / 12)
    noise, most = power * np.gradient(_FREQUENCIES), min(MOST_SECTIONS, MOST_SECTION_LANES // lanes)
    longest = min(max(3 * rise, 2 * pulse.least_window), LONGEST_SEGMENT // 2, tail // 4)
    windows = [max(min(max(pulse.least_window, rise // 8), longest), 1)]
    while windows[-1] < longest:
        windows.append(min(round(1.5 * windows[-1]) + 1, longest))
    tried: list[tuple[_Fit, Response]] = []
    for window in windows:
        fit = _Fit(pulse, noise, window, most, fits_leak)
        tried.append((fit, fit.response(pulse.leak)))
        if tried[-1][1].threshold <= THRESHOLD_SHARE * top:
            break
    enough = max(THRESHOLD_SHARE * top, 1.3 * min(found.threshold for _, found in tried))
    fit, first = next(pair for pair in tried if pair[1].threshold <= enough)
    return fit.response(first.leak)


def _turn(samples: float | np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-2j * np.pi * _FREQUENCIES * samples))


def _candidates(window: int, tail: int) -> list[Shape]:
    def lengths(first: float, last: float, ratio: float) -> list[int]:
        steps = np.arange(max(np.log(last / first), 0) / np.log(ratio) + 1)
        return np.unique(np.rint(first * ratio**steps)).astype(int).tolist()

    longest = min(tail // 3, _LONGEST_SUM)
    shapes = [(0, 1, 0), *((0, n, 0) for n in lengths(2, longest, 1.15))]
    for delay in lengths(1, min(4 * window + 16, longest), 1.15):
        shapes += [
            (delay, n, 0) for n in sorted({1, max(delay // 6, 1), max(delay // 2, 1), delay})
        ]
    for memory in range(1, 6):
        blocks = lengths(1, 16, 1.12)
        shapes += [(0, 32 * n, memory) for n in blocks if 32 * n << memory <= 2 * tail]
    return shapes


class _Fit:
    """The least squares for one window. Column 0 is the current itself."""

    def __init__(
        self, pulse: MeanPulse, noise: np.ndarray, window: int, most: int, fits_leak: bool
    ) -> None:
        self.pulse, self.noise, self.top, self.window, self.most = (
            pulse,
            noise,
            pulse.top,
            window,
            most,
        )
        self.end = pulse.onset + window
        self.shapes, self.level = _candidates(window, len(pulse.stair)), pulse.level
        self.trigger, rest = max(window // 3, 1), (len(pulse.stair) - self.end) // 4
        self.lengths = [
            self.trigger * 3**n for n in range(8) if self.trigger * 3**n <= rest or not n
        ]
        quietest = int(np.argmin([noise @ np.abs(self._passed(n)) ** 2 for n in self.lengths]))
        self.lengths = self.lengths[: max(quietest + 2, 3)]
        self.floors = [self._floor(length) for length in self.lengths]
        # A slow decay outlasts every section, so there the leak is fitted beside them.
        self.fits_leak = fits_leak and pulse.leak > 0
        self.slow_decay = self.fits_leak and pulse.leak < 1 / (30 * window + 200)

    def response(self, leak: float) -> Response:
        chosen = self._selected(leak)
        shapes = [self.shapes[k] for k in chosen]
        if self.fits_leak:

            def misfit(log_ratio: float) -> float:
                return _solved(*self._terms(leak * np.exp(log_ratio), shapes))[0]

            leak *= np.exp(minimize_scalar(misfit, bounds=(-0.12, 0.12), options={"xatol": 1e-4}).x)
            leak = float(min(leak, 0.85))
        _, gains, _ = _solved(*self._terms(leak, shapes))
        boost = int(np.clip(round(np.log2(max(gains[0], 1e-3))), 0, 10))
        sections = tuple(
            EqualiserSection(delay=delay, length=length, memory=memory, gain=float(f"{gain:.6g}"))
            for (delay, length, memory), gain in zip(
                shapes[1:],
                (gains[1:] / gains[0] * 2**boost).clip(-LARGEST_GAIN, LARGEST_GAIN),
                strict=True,
            )
        )
        found = Response(leak, sections, boost, self.window)
        seen = trapezoid(np.diff(found.stair(self.level), prepend=0), self.trigger)
        passed = gains @ self._spectra(leak, shapes) * self._passed(self.trigger)
        noise = np.sqrt(self.noise @ np.abs(passed) ** 2) * 2**boost / abs(gains[0])
        left = np.abs(seen[self.end + 2 * self.trigger :][: 64 * self.window]).max(initial=0)
        return replace(found, threshold=max(6 * noise, 2 * left * self.top) / max(seen.max(), 1e-9))

    def _selected(self, leak: float) -> list[int]:
        """Sections are added one at a time, and then each is exchanged if another is better."""
        grams, height = self._terms(leak, self.shapes, with_level=self.slow_decay)
        fixed = [0, len(self.shapes)] if self.slow_decay else [0]

        def solved(chosen: list[int]) -> tuple[float, np.ndarray, np.ndarray]:
            at = fixed + chosen
            return _solved(grams[:, at][:, :, at], height[at])

        chosen: list[int] = []
        price = SECTION_PRICES[self.pulse.drifts]
        best, best_cost = chosen, solved(chosen)[0]
        while len(chosen) < min(self.most, len(best) + 5):
            gram = np.tensordot(1 / solved(chosen)[2], grams, 1)
            chosen = [*chosen, _best_addition(gram, height, fixed + chosen)]
            gram = np.tensordot(1 / solved(chosen)[2], grams, 1)
            for _ in range(3 * len(chosen)):
                chosen = [*chosen[1:], _best_addition(gram, height, fixed + chosen[1:])]
            cost, gains, _ = solved(chosen)
            usable = gains[0] > 0 and np.abs(gains).max() < min(gains[0] * 30, LARGEST_GAIN / 1.5)
            if usable and cost + price * len(chosen) < best_cost:
                best, best_cost = chosen, cost + price * len(chosen)
        return [0, *sorted(best)]

    def _terms(
        self, leak: float, shapes: list[Shape], with_level: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each length the matrix of the variance, and each column's part in the height."""
        charge = np.cumsum(pole_zero(np.append(0, self.level), leak)[1:])
        currents = [section_sum(charge, *shape) for shape in shapes]
        spectra = self._spectra(leak, shapes)
        if with_level:
            currents.append(delayed(self.level, 1))
            spectra = np.vstack([spectra, _turn(1) / (1 - (1 - self.pulse.leak) * _turn(1))])
        area = np.pad(np.cumsum(np.cumsum(currents, axis=1), axis=1), ((0, 0), (1, 0)))
        span = min(2 * self.window, area.shape[1] - self.end - 1)
        height = (area[:, self.end + span] - area[:, self.end]) / span
        # Only a departure from the plain current counts, so no section is spent on smoothing.
        spectra = spectra - np.outer(height / height[0], spectra[0])
        grams = []
        for length, floor in zip(self.lengths, self.floors, strict=True):
            at, weights = self._offsets(length)
            tails = (area[:, at + 2 * length] - 2 * area[:, at + length] + area[:, at]) / length
            noise = spectra * self._passed(length) * np.sqrt(self.noise)
            terms = np.hstack([0.7 * self.top * weights * tails, noise.real, noise.imag])
            grams.append(terms @ terms.T + floor * np.outer(height, height))
        return np.array(grams), height

    def _spectra(self, leak: float, shapes: list[Shape]) -> np.ndarray:
        """Each section's gain at each frequency, from the current whose noise was measured."""
        circuit = (1 - (1 - leak) * _turn(1)) / (1 - (1 - self.pulse.leak) * _turn(1))
        delay, length, memory = np.array(shapes).T[..., None]
        box = _turn(delay) * (1 - _turn(length)) / (1 - _turn(1))
        return np.asarray(circuit * box / (1 - (1 - 0.5**memory) * _turn(length)))

    def _offsets(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Where a following pulse is tried, and the root of the chance that one starts there."""
        span = max(len(self.level) - self.end - 2 * length, 1)
        near = np.arange(0, min(span, 64 * length), max(length // 4, 1))
        at = np.unique(np.append(near, np.linspace(0, span - 1, 128).astype(int)))
        rate = 1 / (2 * self.window + 4 * length)
        return self.end + at, np.sqrt(rate * np.diff(at, append=at[-1] + 1))

    def _passed(self, length: int) -> np.ndarray:
        """A trapezoid's gain for the current, at each frequency."""
        return ((1 - _turn(length)) / (1 - _turn(1))) ** 2 / length

    def _floor(self, length: int) -> float:
        """The variance that no filter removes: the noise, and a tail's own photoelectrons."""
        at, weights = self._offsets(length)
        rough = trapezoid(np.diff(self.pulse.scatter, prepend=0), length)[:, at + 2 * length - 1]
        variance = (1.48 * np.median(np.abs(rough), axis=0)) ** 2
        noise = float(self.noise @ np.abs(self._passed(length)) ** 2)
        excess = (variance - 2 * noise).clip(0)
        own = float(excess @ weights**2) * 0.7 * self.top / self.pulse.height
        return noise + own + (self.top / 20_000) ** 2


def _solved(grams: np.ndarray, height: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The mean logarithm of the variances, the gains that give a height of 1, and the variances."""
    variances = grams[:, 0, 0]
    for _ in range(5):
        gains = _divided(np.tensordot(1 / variances, grams, 1), height)
        gains /= gains @ height
        variances = np.maximum(grams @ gains @ gains, 1e-12)
    return float(np.log(variances).mean()), gains, variances


def _divided(gram: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Columns may be nearly alike, so each is given a trace of noise of its own."""
    return np.linalg.solve(gram + 1e-11 * np.diag(np.diag(gram)), by)


def _best_addition(gram: np.ndarray, height: np.ndarray, chosen: list[int]) -> int:
    explained = _divided(gram[np.ix_(chosen, chosen)], gram[chosen])
    new = np.diag(gram) * (1 + 1e-10) - np.einsum("ij,ij->j", explained, gram[chosen])
    gain = (height - height[chosen] @ explained) ** 2 / new.clip(1e-10 * np.diag(gram))
    gain[chosen] = -1
    return int(gain.argmax())
