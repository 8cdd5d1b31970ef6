"""Streams and designs for the tests of gamma designs with filters."""

from functools import cache

import numpy as np

from pulsegate.instruments.gamma.firmware.processor import Processor
from pulsegate.instruments.gamma.signals.readout import Emission, Simulation
from pulsegate.instruments.gamma.signals.readouts import SETUPS
from support.spectrometer import builtin, changed

LINES = {122: 0.2, 662: 0.25, 1332: 0.1}


def emission(lines=LINES, fwhm_at_1_mev=1.35):
    """Lines on a flat continuum from 50 to 1100 keV."""
    kev = (np.arange(16384) + 0.5) * 0.1
    shares = ((kev > 50) & (kev < 1100)) * (1 - sum(lines.values())) / 10_500
    for line, share in lines.items():
        peak = np.exp(-0.5 * ((kev - line) * 2.355 / fwhm_at_1_mev) ** 2 * 1000 / line)
        shares = shares + share * peak / peak.sum()
    return Emission.of(shares, 0.1)


def pieces(detector, cps, lengths, seed=0, lines=LINES, **changes):
    """Consecutive pieces of one stream. `cps` is one rate, or one for each."""
    setup = SETUPS[detector]
    readout = setup.readout.model_copy(update=changes)
    simulation = Simulation(readout, setup.adc, np.random.default_rng(seed))
    source = emission(lines, readout.fwhm_at_1_mev_kev)
    rates = np.broadcast_to(cps, len(lengths)) * setup.sample_period_s
    return [simulation.next(n, rate, source) for n, rate in zip(lengths, rates, strict=True)]


def with_filters(name, config=None, **keys):
    design = builtin(name)
    return changed(design, filters=design.config.filters.model_dump() | keys, **config or {})


@cache
def front_end(name):
    return Processor.front_end(builtin(name).config)


def net(counts, config, line, reach):
    """The counts within `reach` keV of a line, less the continuum beside them."""
    distance = np.abs(config.edges_kev[1:] - config.kev_per_bin / 2 - line)
    inside, beside = distance < reach, (distance >= reach) & (distance < 2 * reach)
    return counts[inside].sum() - counts[beside].mean() * inside.sum()
