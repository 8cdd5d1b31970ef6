"""Detectors with the defects of real ones. They share no code with pulsegate's simulator."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.signal import lfilter

# Each line's energy in keV and its share of the pulses. The rest is a falling continuum.
GAMMAS = {122.06: 0.15, 344.28: 0.1, 661.66: 0.2, 1332.49: 0.1}
FEW_GAMMAS = {122.06: 0.15, 661.66: 0.3, 1332.49: 0.1}
X_RAYS = {0.525: 0.04, 1.74: 0.06, 5.899: 0.7}


@dataclass(frozen=True)
class Signal:
    codes: np.ndarray
    times: np.ndarray  # of each pulse, in samples
    kev: np.ndarray  # what a perfect measurement of it would read


@dataclass(frozen=True)
class Detector:
    """Times are in nanoseconds."""

    sample_ns: float
    codes_per_kev: float  # of the step that a pulse's whole charge would make
    tails: tuple  # the share of a step in each exponential, and its time constant
    noise_codes: float
    baseline: int = 1500
    sign: int = 1
    drift_ns: tuple = ()  # the shortest and longest collection of a semiconductor's charge
    light: tuple = ()  # or the share of a scintillator's light in each exponential, and its decay
    quanta_per_kev: float = 2900  # photoelectrons, or electrons over the Fano factor
    spread_at_662: float = 0.0  # a crystal's own sigma over the energy
    low_pass_ns: tuple = ()
    current_noise_codes: float = 0.0
    leakage_codes: float = 0.0
    reset_codes: float = 0.0
    lines: dict = field(default_factory=GAMMAS.copy)

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def system(self):
        """The numerator and denominator that turn a current into `tails`."""
        poles = [np.exp(-self.sample_ns / ns) for _, ns in self.tails]
        others = (np.atleast_1d(np.poly(np.delete(poles, k))) for k in range(len(poles)))
        above = sum(share * rest for (share, _), rest in zip(self.tails, others, strict=True))
        return above, np.poly(poles)

    def energies(self, count, rng):
        top = max(self.lines)
        shares = [*self.lines.values(), 1 - sum(self.lines.values())]
        kev = rng.choice([*self.lines, 0], count, p=shares)
        return np.where(kev > 0, kev, top * (0.02 + 0.85 * rng.random(count) ** 2))

    def record(self, cps, samples, seed=0, times=None, kev=None):
        rng = np.random.default_rng(seed)
        if times is None:
            times = np.sort(
                rng.uniform(0, samples, rng.poisson(cps * samples * self.sample_ns * 1e-9))
            )
        kev = self.energies(len(times), rng) if kev is None else np.asarray(kev, float)
        statistics = np.sqrt(kev / self.quanta_per_kev) * rng.standard_normal(len(kev))
        kev = kev + self.spread_at_662 * np.sqrt(662 * kev) * rng.standard_normal(len(kev))
        if self.light:
            flashes = _deposited(samples, times, self.quanta_per_kev * kev.clip(0))
            glow = sum(share * self._smoothed(flashes, ns) for share, ns in self.light)
            current = rng.poisson(glow.clip(0)) / self.quanta_per_kev
        else:  # electrons and holes each bring a part, over their own times
            part, current = rng.uniform(0.1, 0.9, len(kev)), 0
            for charge in (kev + statistics) * part, (kev + statistics) * (1 - part):
                span = rng.uniform(*self.drift_ns, len(kev)) / self.sample_ns
                flow = np.r_[charge / span, -charge / span]
                current = current + np.cumsum(_deposited(samples, np.r_[times, times + span], flow))
        current = self.codes_per_kev * current + self.leakage_codes
        if self.current_noise_codes:
            current += self.current_noise_codes * rng.standard_normal(samples, np.float32)
        for ns in self.low_pass_ns:
            current = self._smoothed(current, ns)
        level = lfilter(*self.system, current)
        if self.reset_codes:
            level -= (
                self._smoothed(np.maximum.accumulate(level) // self.reset_codes, 30)
                * self.reset_codes
            )
        level += self.noise_codes * rng.standard_normal(samples, np.float32)
        codes = np.rint(self.baseline + self.sign * level).clip(0, 65535).astype(np.uint16)
        return Signal(codes, times, kev + statistics)

    def _smoothed(self, x, ns):
        kept = np.exp(-self.sample_ns / ns)
        return lfilter([1 - kept], [1, -kept], x)


def _deposited(samples, times, amounts):
    whole, late = times.astype(int), times % 1
    return np.bincount(
        np.r_[whole, whole + 1], np.r_[amounts * (1 - late), amounts * late], samples
    )[:samples]


GERMANIUM = Detector(
    10,
    1.7,
    ((0.965, 45_000), (0.035, 6000)),
    2.5,
    drift_ns=(90, 280),
    low_pass_ns=(12,),
    current_noise_codes=0.012,
)
DRIFT_DETECTOR = Detector(
    12.5,
    130,
    ((1, np.inf),),
    9,
    baseline=4000,
    drift_ns=(25, 100),
    quanta_per_kev=2400,
    low_pass_ns=(10,),
    current_noise_codes=0.06,
    leakage_codes=0.003,
    reset_codes=52_000,
    lines=X_RAYS,
)
CRYSTALS = {
    "NaI": {
        "light": ((0.88, 250), (0.1, 1200), (0.02, 1e5)),
        "quanta_per_kev": 10,
        "spread_at_662": 0.023,
    },
    "CsI": {
        "light": ((0.55, 750), (0.42, 3000), (0.03, 1e5)),
        "quanta_per_kev": 6,
        "spread_at_662": 0.02,
    },
}


# On a photomultiplier, at 500 MS/s.
LANTHANUM_BROMIDE = Detector(
    2,
    25,
    ((1, 2.5),),
    2.5,
    baseline=60_000,
    sign=-1,
    light=((0.97, 17), (0.03, 55)),
    quanta_per_kev=18,
    spread_at_662=0.008,
    low_pass_ns=(2,),
    lines=FEW_GAMMAS,
)


def scintillator(crystal, readout):
    """At 100 MS/s. The gain makes a line of 662 keV about 2,000 codes high, or less."""
    keys = CRYSTALS[crystal] | {"lines": FEW_GAMMAS, "noise_codes": 2.2}
    fast = keys["light"][0][1] / keys["light"][0][0]
    circuits = {
        "photomultiplier": {
            "codes_per_kev": 0.15 * fast,
            "tails": ((1, 12),),
            "baseline": 60_000,
            "sign": -1,
        },
        "SiPM": {"codes_per_kev": 0.04 * fast, "tails": ((1, 130),)},
        "preamplifier": {"codes_per_kev": 1.3, "tails": ((1, 40_000),), "low_pass_ns": (25,)},
        "shaping amplifier": {"codes_per_kev": 22, "tails": ((1, 600),), "low_pass_ns": (600,) * 3},
    }
    return Detector(10, **keys, **circuits[readout])


def net_region(kev, line, reach):
    """Weights for the channels at `kev`: those within `reach` of a line, less those beside them."""
    distance = np.abs(kev - line)
    inside, beside = distance < reach, (distance >= reach) & (distance < 1.6 * reach)
    return inside - beside * inside.sum() / beside.sum()
