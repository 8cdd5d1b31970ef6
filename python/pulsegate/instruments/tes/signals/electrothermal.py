"""A voltage-biased transition-edge sensor, from its thermal and electrical equations.

Resistance, current and power are in units of their values at the operating point. Temperature is
in widths of the transition, from its middle, and time is in samples.
"""

import numba
import numpy as np

from .photons import Photons

_NORMAL_RESISTANCE = 4.0
_SHUNT = 0.08
_BATH_WIDTHS = 20.0  # the warming that doubles the flow of heat to the bath
_SATURATING_WIDTHS = 3.3  # takes the sensor to 90% of its normal resistance
_REST = -np.log(_NORMAL_RESISTANCE - 1)
_FEEDBACK = (1 - 1 / _NORMAL_RESISTANCE) * (1 - _SHUNT) / (1 + _SHUNT) + 1 / _BATH_WIDTHS
_DIFFUSION_RISES = 1.5


def sensor_signal(
    photons: Photons,
    bath: np.ndarray,
    samples: int,
    rise: float,
    decay: float,
    saturation_ev: float,
) -> np.ndarray:
    """Traces x samples of the fall in current. Photons may come before the first sample.

    `bath` is the share of the bias power that a warmer bath has replaced: a row for each trace,
    with its value at the start and at the end. `rise` is the electrical time constant, and `decay`
    that of a small pulse's tail.
    """
    order = np.lexsort((photons.time, photons.trace))
    firsts = np.searchsorted(photons.trace[order], np.arange(len(bath) + 1))
    heat = photons.energy_ev * _SATURATING_WIDTHS / saturation_ev
    events = np.c_[photons.time, heat, photons.slow_share][order]
    signal = np.empty((len(bath), samples), np.float32)
    _integrate(signal, events, firsts, np.ascontiguousarray(bath, float), rise, decay)
    return signal


@numba.njit(cache=True)
def _integrate(
    signal: np.ndarray,
    events: np.ndarray,
    firsts: np.ndarray,
    bath: np.ndarray,
    rise: float,
    decay: float,
) -> None:
    """Each step ends at the next sample or the next photon."""
    for trace, (start, end) in enumerate(bath):
        event, last = firsts[trace], firsts[trace + 1]
        time = min(np.floor(events[event, 0]), 0.0) if event < last else 0.0
        temperature, absorbed = _operating_point(start), 0.0
        current = _steady_current(temperature)
        while time < signal.shape[1]:
            if time >= 0 and time % 1 == 0:
                signal[trace, int(time)] = 1 - current
            while event < last and events[event, 0] <= time:
                _, heat, slow_share = events[event]
                temperature += heat * (1 - slow_share)
                absorbed += heat * slow_share
                event += 1
            until = min(np.floor(time) + 1, events[event, 0] if event < last else np.inf)
            step, warmer = until - time, start + (end - start) * max(time, 0) / signal.shape[1]
            arriving = -absorbed * np.expm1(-step / (_DIFFUSION_RISES * rise))
            steady = _steady_current(temperature + arriving / 2)
            change = (current - steady) * np.expm1(-step / (rise * steady))
            mean = current + change / 2
            released = rise * (1 + _SHUNT) * mean * -change  # by the inductor
            gained = step * (_bias_power(mean) - _cooling(temperature, warmer)) + released
            temperature += arriving + gained / (_FEEDBACK * decay)
            current, absorbed, time = current + change, absorbed - arriving, until


@numba.njit(cache=True)
def _steady_current(temperature: float) -> float:
    return (1 + _SHUNT) / (_NORMAL_RESISTANCE / (1 + np.exp(-temperature)) + _SHUNT)


@numba.njit(cache=True)
def _bias_power(current: float) -> float:
    return current * (1 + _SHUNT - _SHUNT * current)


@numba.njit(cache=True)
def _cooling(temperature: float, bath: float) -> float:
    return 1 - bath + (temperature - _REST) / _BATH_WIDTHS


@numba.njit(cache=True)
def _operating_point(bath: float) -> float:
    temperature = _REST
    for _ in range(20):
        power = _bias_power(_steady_current(temperature)) - _cooling(temperature, bath)
        temperature += power / _FEEDBACK
    return temperature
