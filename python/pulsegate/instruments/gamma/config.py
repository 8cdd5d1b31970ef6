"""The keys of a gamma design. Times are in samples and signal levels in ADC codes."""

import math
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pulsegate.designs import BaseConfig, Section
from pulsegate.designs.config import Keys
from pulsegate.errors import PulsegateError

from .detector_config import Filters, Readout

SPECTRUM_BINS = 1024
POLE_ZERO_FRACTION = 16  # fractional bits of the pole-zero register
GAIN_FRACTION = 24  # and of the gain register
MAX_DURATION = 4095  # the longest segment that a matrix can hold
MIN_FRAMES, MAX_FRAMES = 16, 200_000  # to train on; each takes about 70 kB
MAX_FRAME_SAMPLES = (1 << 24) - 1
LONGEST_FRAME = 2  # times the trained frame

Width = Annotated[int, Field(ge=1, le=256)]  # of a layer, in channels


class Adc(Section):
    """How the detector's signal appears in ADC codes."""

    bits: int = Field(16, ge=8, le=16, description="a code at either end of the range is clipped")
    signed: bool = Field(True, description="two's complement codes, or else unsigned")
    baseline: int = Field(0, description="the code with no pulse present (run-time setting)")
    polarity: Literal["positive", "negative"] = Field(
        "positive", description="the direction of a pulse (run-time setting)"
    )
    codes_per_unit: float = Field(
        32.0, gt=0, description="codes in one signal unit; a pulse in bin k sums to k units"
    )
    float_baseline: float = Field(0.0, description="the baseline of a floating-point recording")
    units_per_float: float = Field(
        1.0, description="signal units in 1.0 of such a recording; below zero for negative pulses"
    )

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def highest(self) -> int:
        return self.lowest + (1 << self.bits) - 1

    @property
    def sign(self) -> int:
        return 1 if self.polarity == "positive" else -1

    @property
    def float_scale(self) -> float:
        """A floating-point sample x is the code round(x * float_scale + float_offset)."""
        return self.sign * self.codes_per_unit * self.units_per_float

    @property
    def maps_floats(self) -> bool:
        """Whether `train` has learned the units of a floating-point recording."""
        return (self.float_baseline, self.units_per_float) != (0, 1)

    @property
    def float_offset(self) -> float:
        return self.baseline - self.float_baseline * self.float_scale

    @model_validator(mode="after")
    def _baseline_is_a_code(self) -> Self:
        if not self.lowest <= self.baseline <= self.highest:
            raise ValueError(f"baseline must lie between {self.lowest} and {self.highest}")
        return self


class View(Section):
    """One segmenter, and the energy-duration matrix that it fills."""

    name: str = Field(pattern=r"^[a-z][a-z0-9]{0,15}$", description="prefix of its registers")
    pole_zero: float = Field(
        0.0,
        ge=0,
        le=1 - 2**-POLE_ZERO_FRACTION,
        description="a in y[n] = x[n] - a x[n-1], which cancels a pulse's tail (run-time setting)",
    )
    cancel_twice: bool = Field(
        False, description="sum y[n] - a y[n-1] instead of y, for pulses whose decay times vary"
    )
    threshold: int = Field(
        0, ge=0, le=65535, description="a segment starts where y exceeds it (run-time setting)"
    )
    hold_samples: int = Field(
        0,
        ge=0,
        le=255,
        description="a segment goes on this long after y last exceeded it (run-time setting)",
    )
    gain: float = Field(
        1 / 32,
        ge=2**-GAIN_FRACTION,
        le=1 - 2**-GAIN_FRACTION,
        description="energy bins per code of a segment's sum (run-time setting)",
    )
    min_duration: int = Field(1, ge=1, description="the shortest segment in the matrix, in samples")
    duration_bins: Literal[2, 4, 8, 16, 32, 64, 128, 256] = Field(
        16, description="the matrix's size along duration"
    )
    duration_shift: int = Field(
        0, ge=0, le=10, description="a duration bin is 2 to this power samples wide"
    )
    single_samples: int = Field(
        22, ge=1, le=MAX_DURATION, description="the longest segment that a lone pulse makes"
    )
    noise_bins: int = Field(
        6, ge=0, lt=SPECTRUM_BINS, description="noise alone makes no segment of this energy or more"
    )

    @property
    def pole_zero_code(self) -> int:
        return round(self.pole_zero * 2**POLE_ZERO_FRACTION)

    @property
    def gain_code(self) -> int:
        return round(self.gain * 2**GAIN_FRACTION)

    @property
    def max_duration(self) -> int:
        return self.min_duration + (self.duration_bins << self.duration_shift) - 1

    @model_validator(mode="after")
    def _durations_fit(self) -> Self:
        if self.max_duration > MAX_DURATION:
            raise ValueError(f"the matrix's durations must end by {MAX_DURATION} samples")
        return self


class Signal(Section):
    """The simulated detector. A design trained with `--data` uses measured pulses instead."""

    pulse_samples: int = Field(19, ge=3, le=MAX_DURATION, description="a pulse's length")
    decay_samples: float = Field(3.0, gt=0, le=1e6, description="mean decay time")
    decay_spread_samples: float = Field(0.1, ge=0, description="its standard deviation")
    rise_samples: float = Field(0.1, gt=0, description="mean rise time")
    rise_spread_samples: float = Field(0.001, ge=0, description="its standard deviation")
    noise_units: float = Field(0.1, ge=0, description="standard deviation of the white noise")

    @model_validator(mode="after")
    def _rise_is_faster(self) -> Self:
        slowest_rise = self.rise_samples + 5 * self.rise_spread_samples
        if slowest_rise >= self.decay_samples - 5 * self.decay_spread_samples:
            raise ValueError("rise_samples must be below decay_samples by five times their spreads")
        if self.rise_samples <= 5 * self.rise_spread_samples:
            raise ValueError("rise_spread_samples must be under a fifth of rise_samples")
        return self


class Network(Section):
    """The attention U-Net."""

    channels: tuple[Width, ...] = Field(
        (16, 16, 24), min_length=2, max_length=4, description="at each level, finest first"
    )
    head_channels: tuple[Width, ...] = Field(
        (32, 24, 24, 16),
        min_length=1,
        max_length=4,
        description="of the layers that follow the decoder",
    )
    attention: bool = Field(True, description="gate the skip connections")
    rate_embedding: bool = Field(True, description="feed it the rate and the frame's counters")
    weight_bits: int = Field(12, ge=4, le=16, description="width of a weight")
    activation_bits: int = Field(14, ge=10, le=16, description="width of an activation")


class Training(Section):
    frames: int = Field(
        10000, ge=MIN_FRAMES, le=MAX_FRAMES, description="simulated frames to train on"
    )
    float_steps: int = Field(40000, ge=1, le=10**7, description="steps of float training")
    quantized_steps: int = Field(
        1000, ge=1, le=10**7, description="steps of quantization-aware training"
    )
    batch_frames: int = Field(8, ge=1, le=4096, description="frames in a step, over all devices")
    learning_rate: float = Field(5e-3, gt=0, description="at its peak")
    lowest_rate: float = Field(0.0001, gt=0, description="pulses a sample, at least")
    highest_rate: float = Field(0.3, gt=0, le=1, description="pulses a sample, at most")

    @model_validator(mode="after")
    def _rates_are_ordered(self) -> Self:
        if self.lowest_rate >= self.highest_rate:
            raise ValueError("lowest_rate must be below highest_rate")
        return self


class Tolerance(Section):
    spectrum_kl: float = Field(
        0.02, gt=0, description="the most that a fixed-point spectrum may differ from the float one"
    )
    rate_fraction: float = Field(0.02, gt=0, description="and its estimated rate")


class Config(BaseConfig):
    fixed_keys: ClassVar[tuple[str, ...]] = (
        *("energy_bins", "network", "adc.codes_per_unit"),
        *(f"views.*.{key}" for key in View.model_fields if key != "name"),
        *(f"filters.{key}_samples" for key in ("trigger", "hold", "gap", "single")),
    )

    frame_samples: int = Field(
        2_048_000, ge=2, le=MAX_FRAME_SAMPLES, description="samples in a frame (run-time setting)"
    )
    sample_period_s: float = Field(1e-7, gt=0, description="for rates and times in the results")
    kev_per_bin: float | None = Field(
        1666 / 1024, gt=0, description="width of a spectrum's bin; null if it is not calibrated"
    )
    kev_offset: float = Field(0.0, description="the energy at the lower edge of the first bin")
    kev_curvature: float = Field(0.0, description="bin k starts this times k^2 keV higher")
    adc: Adc = Adc()
    energy_bins: Literal[1024, 2048, 4096] = Field(
        1024, description="each matrix's size along energy; the spectrum is the lowest 1024"
    )
    count_bits: int = Field(16, ge=2, le=16, description="a matrix's bin saturates at this width")
    views: tuple[View, ...] = Field(
        (
            View(name="raw", min_duration=4, duration_shift=1),
            View(
                name="short",
                pole_zero=0.7165,
                cancel_twice=True,
                threshold=16,
                hold_samples=1,
                gain=0.388,
                min_duration=2,
                duration_bins=8,
                single_samples=4,
                noise_bins=10,
            ),
            View(
                name="fast",
                pole_zero=0.7165,
                threshold=16,
                hold_samples=4,
                gain=0.11,
                min_duration=5,
                duration_bins=8,
                single_samples=6,
            ),
        ),
        min_length=1,
        max_length=4,
        description="the uncorrected spectrum comes from the first, and the rate from the last",
    )
    filters: Filters | None = Field(
        None, description="with these, the one view is only the matrix of piled-up segments"
    )
    signal: Signal = Signal()
    readout: Readout | None = Field(None, description="the simulated detector, with `filters`")
    network: Network = Network()
    training: Training = Training()
    tolerance: Tolerance = Tolerance()

    @property
    def channels(self) -> int:
        return self.filters.channels if self.filters else SPECTRUM_BINS

    @property
    def edges_kev(self) -> np.ndarray | None:
        return None if self.kev_per_bin is None else self.kev(np.arange(self.channels + 1))

    def kev(self, channel: np.ndarray) -> np.ndarray:
        """The energy at each place in the spectrum, or that place if there is no calibration."""
        return self.kev_offset + channel * (
            (self.kev_per_bin or 1.0) + self.kev_curvature * channel
        )

    @property
    def calibration_note(self) -> list[str]:
        if self.kev_per_bin is None:
            return []
        bend = f" {self.kev_curvature:+.6g} k^2" if self.kev_curvature else ""
        return [f"Channel k starts at {self.kev_offset:.6g} + {self.kev_per_bin:.6g} k{bend} keV."]

    def with_frame(self, samples: int | None) -> Self:
        """With frames of that length, if one is given."""
        if samples is not None and not 2 <= samples <= MAX_FRAME_SAMPLES:
            raise PulsegateError(f"a frame has 2 to {MAX_FRAME_SAMPLES:,} samples")
        return self.model_copy(update={"frame_samples": samples or self.frame_samples})

    def with_filters(self, **keys: object) -> Self:
        return self.model_copy(update={"filters": filters_of(self).model_copy(update=keys)})

    @property
    def samples_per_beat(self) -> int:
        """The fewest of 1, 2, 4, ... that keep up with the target's sample rate."""
        return 1 << max(0, math.ceil(-math.log2(self.target.clocks_per_sample) - 1e-9))

    def lend(self, keys: Keys) -> Keys:
        """Filters are of no use without the detector that they were chosen for, so all is lent."""
        own = self.model_dump(mode="json") if self.filters else {}
        sections = {
            n: own[n] | v
            for n, v in keys.items()
            if isinstance(v, dict) and isinstance(own.get(n), dict)
        }
        return own | keys | sections

    def weights_fault(self, trained: Self) -> str | None:
        if (given := len(self.views)) != (needed := len(trained.views)):
            return f"the number of views is {given}, but the weights were trained with {needed}"
        if self.frame_samples > LONGEST_FRAME * trained.frame_samples:
            longest = f"{LONGEST_FRAME} times the trained {trained.frame_samples}"
            return f"frame_samples is over {longest}"
        return super().weights_fault(trained)

    @model_validator(mode="after")
    def _views_are_distinct(self) -> Self:
        if len({"counters", *(view.name for view in self.views)}) <= len(self.views):
            raise ValueError("views must have different names, and none can be `counters`")
        return self

    @model_validator(mode="after")
    def _energies_rise(self) -> Self:
        if (self.kev_per_bin or 1) + 2 * self.kev_curvature * self.channels <= 0:
            raise ValueError("kev_curvature makes the energy fall before the last bin")
        return self

    @model_validator(mode="after")
    def _filters_fit(self) -> Self:
        if (filters := self.filters) is None:
            return self
        if self.readout is None or len(self.views) != 1 or self.energy_bins != SPECTRUM_BINS:
            raise ValueError("a design with filters has a readout, one view and 1024 energy_bins")
        # A network that saw the lone pulses could smooth weak lines away.
        if self.views[0].min_duration <= filters.single_samples:
            raise ValueError("the view's min_duration must be over filters.single_samples")
        return self


def filters_of(config: Config) -> Filters:
    assert config.filters
    return config.filters
