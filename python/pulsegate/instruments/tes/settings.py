"""What a trained design knows: the values that `train` learned, under the config's overrides."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError

from .config import LONGEST_RECORD, SHORTEST_RECORD, Adc, Config, Polarity
from .reference import block_count, block_integer_bits

FLOAT_FILTERS = "filters_float.keras"
QUANTIZED_FILTERS = "filters_quantized.keras"
SAMPLE_FRACTION = 17  # of a normalised sample and its reconstruction, as in hls/tes/dense/record.hpp
PEAK_FRACTION = 19  # of a matched filter's output, likewise
LOGIT_FRACTION = 9  # of the sigmoid's input, at the least
_BLOCK_BITS = 18
SCORE_BITS = 32
SCORE_FRACTION = {"residual": 8, "paper": 32}
SCORE_UNIT = {"residual": "ADC codes²", "paper": "normalised MSE"}


def highest_score(kind: str) -> float:
    return (2**SCORE_BITS - 1) * 2.0 ** -SCORE_FRACTION[kind]


def block_fraction(record_samples: int) -> int:
    """Bits of fraction in the filters' input."""
    return min(_BLOCK_BITS - 1 - block_integer_bits(record_samples), SAMPLE_FRACTION)


class Learned(BaseModel):
    """The `learned` block of a trained folder."""

    record_samples: int = Field(ge=SHORTEST_RECORD, le=LONGEST_RECORD)
    signed: bool
    polarity: Polarity
    flat_span_codes: int = Field(ge=0, le=65535)
    threshold: float = Field(gt=0, allow_inf_nan=False)
    fixed_keys: dict[Annotated[str, Field(pattern=r"^\w+\.\w+$")], int | float | str]


def fixed_keys(config: Config) -> dict[str, int | float | str]:
    """The config keys that cannot change without training again."""
    model = {f"model.{key}": value for key, value in config.model}
    return model | {
        "score.kind": config.score.kind,
        "score.keep_fraction": config.score.keep_fraction,
    }


@dataclass(frozen=True)
class Digitizer:
    """How raw codes are to be read."""

    signed: bool
    negative: bool
    low_code: int
    high_code: int
    flat_span_codes: int

    @classmethod
    def of(cls, adc: Adc, signed: bool, polarity: Polarity, flat_span_codes: int) -> "Digitizer":
        """From what was learned, unless the config says otherwise."""
        limits = np.iinfo(np.int16 if signed else np.uint16)
        low = limits.min if adc.low_code is None else adc.low_code
        high = limits.max if adc.high_code is None else adc.high_code
        if not limits.min <= low < high <= limits.max:
            raise PulsegateError(
                f"adc.low_code, adc.high_code: {low} and {high} must be in rising order, within "
                f"this design's codes of {limits.min} to {limits.max}"
            )
        flat = flat_span_codes if adc.flat_span_codes is None else adc.flat_span_codes
        return cls(signed, (adc.polarity or polarity) == "negative", low, high, flat)

    def pulses(self, codes: np.ndarray) -> np.ndarray:
        """The records as positive-going floats."""
        return np.multiply(codes, -1.0 if self.negative else 1.0)

    def scorable(self, codes: np.ndarray) -> np.ndarray:
        """Which records are neither flat nor at a rail."""
        low, high = codes.min(1).astype(int), codes.max(1).astype(int)
        return (self.low_code < low) & (high - low > self.flat_span_codes) & (high < self.high_code)


@dataclass(frozen=True)
class Settings:
    record_samples: int
    digitizer: Digitizer
    kind: str  # of score
    threshold: float
    trained_threshold: float  # the scale of good scores, even if the config sets another cut

    @classmethod
    def of(cls, design: Design[Config]) -> "Settings":
        """Refuses a config whose keys do not describe its weights."""
        design.quantized_model  # noqa: B018  (raises if there are no weights)
        config, trained = design.config, design.trained_config or design.config
        try:
            learned = Learned.model_validate(design.learned)
        except ValidationError as error:
            key = error.errors()[0]["loc"][0]
            raise PulsegateError(
                f"{design.folder} is damaged: learned.{key} is not as `train` writes it"
            ) from error
        asked = config.model_dump(exclude_unset=True)
        for key, had in learned.fixed_keys.items():
            section, name = key.split(".")
            if (value := asked.get(section, {}).get(name, had)) != had:
                raise PulsegateError(
                    f"{design.name}: {key} is {value}, but the weights were trained with {had}: "
                    "run `pulsegate train` on it"
                )
        threshold = learned.threshold if config.score.threshold is None else config.score.threshold
        adc = trained.adc.model_copy(update=config.adc.model_dump(exclude_none=True))
        digitizer = Digitizer.of(adc, learned.signed, learned.polarity, learned.flat_span_codes)
        settings = cls(
            learned.record_samples, digitizer, trained.score.kind, threshold, learned.threshold
        )
        if threshold >= settings.highest_score:
            raise PulsegateError(
                f"{design.name}: score.threshold is {threshold:g}, but scores saturate at "
                f"{settings.highest_score:g}"
            )
        return settings

    @property
    def score_step(self) -> float:
        return 2.0 ** -SCORE_FRACTION[self.kind]

    @property
    def highest_score(self) -> float:
        return highest_score(self.kind)

    @property
    def threshold_code(self) -> int:
        return int(self.threshold / self.score_step)


def check_inputs(model_file: Path, inputs: int, record_samples: int) -> None:
    """Refuse a model that another design's file, or another of this one's, has replaced."""
    filters = model_file.name in (FLOAT_FILTERS, QUANTIZED_FILTERS)
    if inputs != (block_count(record_samples) if filters else record_samples):
        raise PulsegateError(
            f"{model_file} is not the model that `train` wrote for records of {record_samples} "
            "samples"
        )
