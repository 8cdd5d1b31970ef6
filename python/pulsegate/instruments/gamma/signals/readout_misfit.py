"""Refusing a stream that a design's filters were plainly not made for."""

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.dsp.reference import LEAK_FRACTION

from .. import filter_settings as fixed
from ..config import Config
from .readout_survey import FEWEST_PULSES, cancel_tails, edges, steps

_RAIL_SAMPLES = 32  # in a frame, at its very highest or lowest code


def readout_misfit(config: Config, codes: np.ndarray, sample_period_s: float | None) -> str | None:
    """Holds at any rate and baseline, and passes a stream of noise or of resets alone."""
    filters = fixed.filters_of(config)
    if sample_period_s and abs(sample_period_s / config.sample_period_s - 1) > 0.01:
        rates = (1e-6 / period for period in (sample_period_s, config.sample_period_s))
        return "it has {:g} MS/s, and the design {:g}".format(*rates)
    if len(codes) < 100 * filters.trigger_samples:
        return None
    x, leak = config.adc.sign * codes.astype(np.float64), fixed.settings(config).leak
    fast = steps(cancel_tails(x - x[0], leak / 2**LEAK_FRACTION), filters.trigger_samples)
    fast -= np.median(fast[::16])
    _, rises = edges(fast, 2 * filters.threshold_codes)
    typical = float(np.quantile(rises, 0.75)) if len(rises) else 0
    _, falls = edges(-fast, max(2 * filters.threshold_codes, typical / 4))
    if len(falls) < FEWEST_PULSES + len(rises) / 3:
        return None
    if len(falls) > 2 * len(rises):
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
