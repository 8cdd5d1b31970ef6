"""The detectors that `generate --detector` simulates."""

from dataclasses import dataclass

from ..config import Adc
from ..detector_config import Readout


@dataclass(frozen=True)
class Setup:
    readout: Readout
    adc: Adc
    sample_period_s: float
    source: str  # what it looks at, unless told otherwise


# 100 MS/s. The noise is 1 keV a sample, and least for a shaping time near 4 us.
_GERMANIUM = Readout(
    kind="rc",
    codes_per_kev=2,
    fwhm_at_1_mev_kev=1.35,
    shortest_rise_samples=10,
    longest_rise_samples=30,
    decay_samples=5000,
    noise_codes=2,
    current_noise_codes=0.009,
)
_RESETTING = {"kind": "reset", "decay_samples": None, "leakage_codes": 0.002, "reset_samples": 100}
# 125 MS/s and 14 bits, as on a Red Pitaya. Lines are 1% wide at 662 keV, and have no tails.
_TELLURIDE = Readout(
    kind="rc",
    codes_per_kev=1,
    fwhm_at_1_mev_kev=8,
    shortest_rise_samples=12,
    longest_rise_samples=36,
    decay_samples=6250,
    noise_codes=2,
    current_noise_codes=0.03,
)
# 500 MS/s. The light decays in 18 ns, and lines are 2.9% wide at 662 keV.
_BROMIDE = Readout(
    kind="photomultiplier",
    codes_per_kev=4,
    fwhm_at_1_mev_kev=23.6,
    shortest_rise_samples=3,
    longest_rise_samples=3,
    smoothing_samples=2,
    decay_samples=9,
    noise_codes=2.5,
)
_HALF_RATE = {
    name: getattr(_BROMIDE, name) / 2
    for name in (
        "shortest_rise_samples",
        "longest_rise_samples",
        "smoothing_samples",
        "decay_samples",
    )
}
# 40 MS/s, for X-rays.
_SILICON = Readout(
    kind="reset",
    codes_per_kev=60,
    fwhm_at_1_mev_kev=1.53,
    shortest_rise_samples=2,
    longest_rise_samples=5,
    noise_codes=2,
    current_noise_codes=0.07,
    leakage_codes=0.005,
    reset_codes=14000,
    reset_samples=20,
)
_PREAMPLIFIER = Adc(signed=False, baseline=2000)
_ANODE = Adc(signed=False, baseline=15000, polarity="negative")
_MIXED = "Cs-137+Co-60"

SETUPS = {
    "hpge": Setup(_GERMANIUM, _PREAMPLIFIER, 1e-8, _MIXED),
    "hpge-reset": Setup(
        _GERMANIUM.model_copy(update=_RESETTING | {"reset_codes": 58000}),
        _PREAMPLIFIER,
        1e-8,
        _MIXED,
    ),
    "labr3": Setup(_BROMIDE, _ANODE, 2e-9, _MIXED),
    "labr3-250": Setup(_BROMIDE.model_copy(update=_HALF_RATE), _ANODE, 4e-9, _MIXED),
    "labr3-ac": Setup(
        _BROMIDE.model_copy(update={"coupling_samples": 10_000}), _ANODE, 2e-9, _MIXED
    ),
    "czt": Setup(_TELLURIDE, Adc(bits=14, baseline=-7000), 8e-9, _MIXED),
    "sdd": Setup(_SILICON, Adc(bits=14, signed=False, baseline=1000), 2.5e-8, "Fe-55"),
}
