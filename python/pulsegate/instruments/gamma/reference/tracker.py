"""What baseline_tracker.hpp must compute, on integers. Numba runs its feedback loop."""

from dataclasses import astuple, dataclass

import numba
import numpy as np

from ..settings import NOISE_FRACTION, PER_NOISE_FRACTION, STRETCH_FRACTION, Tracking

DELAY = 320  # samples from a block's end until its findings are in use
_FINE = 12
_MOST_STRETCH = 3 << STRETCH_FRACTION + _FINE - 3
_GEARS = 8


@dataclass(frozen=True)
class Tracked:
    """One frame, with a value for each sample."""

    x: np.ndarray  # these three are for the views
    correction: np.ndarray
    margin: np.ndarray
    y: np.ndarray  # and these for the analyser
    hit: np.ndarray
    calm: np.ndarray
    lost: np.ndarray


def track(levels: np.ndarray, clipped: np.ndarray, tracking: Tracking) -> Tracked:
    values, marks = np.zeros((4, len(levels)), np.int64), np.zeros((3, len(levels)), np.bool_)
    _track(levels.astype(np.int64), clipped, astuple(tracking), values, marks)
    return Tracked(*values, *marks)


@numba.njit(cache=True)
def _held(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)


@numba.njit(cache=True)
def _rounded(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) >> bits


@numba.njit(cache=True)
def _moved(total: int, move: int, low: int, high: int) -> int:
    return total if (total < low if move < 0 else total > high) else total + move


@numba.njit(cache=True, nogil=True)
def _track(
    levels: np.ndarray,
    clipped: np.ndarray,
    constants: tuple[int, ...],
    values: np.ndarray,
    marks: np.ndarray,
) -> None:
    pole, least_y, least_z, slope_shift, usual_noise, y_per_noise, z_per_noise = constants[:7]
    block_shift, least_stride, fraction, tail_level, evidence_shift = constants[7:12]
    offset_slack, load_shift, stretch_slack, guard, finds_stuck = constants[12:17]
    block, reach = 1 << block_shift, usual_noise // 4 + 1
    most_offset, most_noise = 65535 << fraction, 8 * usual_noise * block
    stale_blocks = max(0, -((block // 2 - DELAY) // block))

    in_use = (0, 0, usual_noise, False, False)
    posted = [in_use]  # at the start of each block
    fine_offset, fine_stretch, fine_noise = 0, 0, usual_noise * block
    stride, lost, falling, searched = least_stride, False, False, False
    settled = evidence = load = load_change = waiting = 0
    balance = tilt = heights = roughness = steady_samples = below = previous = previous_y = 0
    was_steady, last_hit, moved, stuck = False, -3 - guard, False, False
    for n, level in enumerate(levels):
        phase = n % block
        if n >= DELAY and (n - DELAY) % block == 0:
            in_use = posted[(n - DELAY) // block]
        offset, stretch, noise, shifted, stretched = in_use
        y_threshold = _held(noise * y_per_noise >> PER_NOISE_FRACTION, least_y, 65535)
        z_threshold = _held(noise * z_per_noise >> PER_NOISE_FRACTION, least_z, 65535)
        margin = min(y_threshold - least_y, 255)

        x, before = _held(level - offset, -65536, 65535), previous - offset
        correction = _rounded((level - previous) * stretch, STRETCH_FRACTION)
        unstretched = x - _rounded(before * pole, 16)
        y = _held(unstretched + correction, -65536, 65535)
        z, height = y - _rounded(previous_y * pole, 16), max(before, 0)
        hit = clipped[n] or y > y_threshold + (0 if z > z_threshold else height >> slope_shift)
        steady = not hit and abs(z) <= z_threshold
        values[0, n], values[1, n] = x if shifted else level, correction if stretched else 0
        values[2, n] = margin if margin > least_y // 4 else 0
        values[3, n] = _held(unstretched + values[1, n], -65536, 65535)
        marks[0, n], marks[2, n] = hit, lost or stuck
        marks[1, n] = not hit and not (z < -z_threshold and n - last_hit <= 2)

        was_steady = was_steady and n - last_hit > guard
        if steady and was_steady and y != 0:
            sign, weight = (1 if y > 0 else -1), (height if height > tail_level else 0)
            balance, tilt, heights = balance + sign, tilt + sign * weight, heights + weight
        if was_steady and z < 0:
            roughness += _held(-(z << NOISE_FRACTION) - noise, -reach, reach)
        if phase >= block // 2:
            steady_samples += steady
            below += y < -y_threshold - (height >> slope_shift)
        moved = moved or level != previous or clipped[n]
        previous, previous_y, was_steady, last_hit = level, y, steady, n if hit else last_hit
        if phase < block - 1:
            continue

        stuck, moved = finds_stuck > 0 and not moved, False
        searches, falls = steady_samples < block // 32, below > block // 8
        if not waiting:
            if searches and lost and falls == falling:
                stride *= 2 if stride < 1 << 15 else 1
            elif stride >= 2 * least_stride:
                stride //= 2
            lost, falling = searches, falls
        if waiting:
            move, turn, waiting = 0, 0, waiting - 1
        elif searches:
            move, turn, waiting = (-stride if falls else stride) << fraction, 0, stale_blocks
            settled, evidence, searched = 0, 0, True
        else:
            room = block >> stale_blocks if settled < 128 else -1
            fastest, faster = falls or steady_samples <= room, steady_samples <= 3 * room // 2
            move = balance << (2 if fastest else 1 if faster else 0)
            if searched and settled < 32:
                tilt = 0
            elif evidence >> evidence_shift + _GEARS == 0:
                evidence += heights
            settled = min(settled + 1, 128)
            turn = tilt << STRETCH_FRACTION + _FINE - 4 >> evidence_shift
            for gear in range(1, _GEARS + 1):
                turn >>= 1 if evidence >> evidence_shift + gear else 0
            turn = _held(turn, -_MOST_STRETCH // 4, _MOST_STRETCH // 4)
        fine_offset = _moved(fine_offset, move, -most_offset, most_offset)
        fine_stretch = _moved(fine_stretch, turn, -_MOST_STRETCH, _MOST_STRETCH)
        fine_noise = _moved(fine_noise, roughness, 0, most_noise)
        load, load_change = load + load_change, heights - (load >> 4)

        offset = _rounded(_held(fine_offset, -most_offset, most_offset), fraction)
        stretch = _held(fine_stretch, -_MOST_STRETCH, _MOST_STRETCH) >> _FINE
        noise = _held(fine_noise, 0, most_noise) >> block_shift
        shifted = abs(offset) > offset_slack + (load >> load_shift)
        posted.append((offset, stretch, noise, shifted, abs(stretch) > stretch_slack))
        balance = tilt = heights = roughness = steady_samples = below = 0
