"""The keys of a `tes` design."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from pulsegate.designs import BaseConfig, Section

SHORTEST_RECORD = 128  # the score's serial arithmetic takes about 110 clocks a record
LONGEST_RECORD = 16384  # the accumulators are sized for this
EDGE_SIGMAS = 5.5  # low enough for pulses of 8 sigmas, and real noise seldom reaches it
MOST_CHANNELS = 1023  # a channel has 10 bits

Polarity = Literal["positive", "negative"]


class Adc(Section):
    """Run-time settings that describe the digitizer."""

    polarity: Polarity | None = Field(
        default=None, description="which way pulses go; as `train` found it if unset"
    )
    low_code: int | None = Field(
        default=None,
        ge=-32768,
        le=65535,
        description="the lower rail; the least 16-bit code if unset",
    )
    high_code: int | None = Field(
        default=None,
        ge=-32768,
        le=65535,
        description="the upper rail; the greatest 16-bit code if unset",
    )
    flat_span_codes: int | None = Field(
        default=None,
        ge=0,
        le=65535,
        description="a record that spans no more codes holds no pulse, and is bad; "
        "`train` sets it from the noise if unset",
    )


class Model(Section):
    """The autoencoder."""

    kind: Literal["vae", "dense"] = Field(
        default="vae",
        description="`vae` works on 64 block means, gives heights and loads its weights at run "
        "time; `dense` works on every sample, as in the paper",
    )
    presamples: int | None = Field(
        default=None,
        ge=0,
        lt=LONGEST_RECORD,
        description="where the shortest blocks lie; the files' pre-trigger length, or else where "
        "the pulses start, if unset",
    )
    width: int = Field(default=32, ge=2, le=256, description="dense: units in a hidden layer")
    latent: int = Field(default=8, ge=1, le=16, description="dense: size of the latent vector")
    output: Literal["linear", "sigmoid"] = Field(
        default="linear", description="dense: the last activation"
    )
    weight_bits: int = Field(default=18, ge=8, le=18, description="dense: width of the weights")
    activation_bits: int = Field(
        default=18, ge=8, le=18, description="dense: width of the hidden activations"
    )

    @model_validator(mode="after")
    def _latent_fits(self) -> Self:
        if self.width < 2 * self.latent:
            raise ValueError("width must be at least twice latent")
        return self


class Score(Section):
    kind: Literal["residual", "paper"] = Field(
        default="residual",
        description="`residual`: what matched filters find in the residual; `paper`: the mean "
        "squared error of the normalised record",
    )
    keep_fraction: float = Field(
        default=0.99,
        ge=0.5,
        lt=1,
        description="share of good pulses that `train` sets the cut to keep",
    )
    threshold: float | None = Field(
        default=None, ge=0, description="the highest good score; as `train` set it if unset"
    )


class Array(Section):
    channels: int | None = Field(
        default=None,
        ge=1,
        le=MOST_CHANNELS,
        description="interleaved continuous channels that the core triggers on; if unset, it takes "
        "one channel's records",
    )


class Trigger(Section):
    """How an array's core starts this channel's records. Any of the three starts one."""

    edge_sigmas: float | None = Field(
        default=EDGE_SIGMAS,
        gt=0,
        le=1e6,
        description="the edge trigger's level, over the noise of its filter; off if null",
    )
    level_code: int | None = Field(
        default=None,
        ge=-32768,
        le=65535,
        description="the code that a pulse crosses to fire the level trigger; off if unset",
    )
    auto_samples: int | None = Field(
        default=None,
        ge=1,
        lt=2**24,
        description="live samples with no trigger, after which a record of noise is taken; off "
        "if unset",
    )
    coincidence_samples: int | None = Field(
        default=None,
        ge=0,
        le=LONGEST_RECORD,
        description="a neighbour's trigger so near makes a result `coincident`; a quarter of the "
        "pulses' rise if unset",
    )


class Training(Section):
    steps: int = Field(default=3000, ge=1, le=10**7, description="batches in float")
    quantized_steps: int = Field(
        default=200, ge=0, le=10**7, description="dense: batches of quantization-aware training"
    )
    records: int = Field(
        default=4000,
        ge=50,
        le=100_000,
        description="the most records to use, spread over the data; never over 16 million samples",
    )


class Generator(Section):
    """The simulated detector behind `generate`, and behind any command given no data."""

    record_samples: int = Field(
        default=1024,
        ge=SHORTEST_RECORD,
        le=LONGEST_RECORD,
        description="length of a record; a trained design generates its own length",
    )
    sample_period_s: float = Field(default=7.2e-6, gt=0, description="time between samples")
    source: Literal["fluorescence", "manganese", "mn-kalpha"] = Field(
        default="fluorescence",
        description="lines from 1.5 to 9 keV on a continuum, Mn K-alpha and K-beta, or K-alpha",
    )
    rise_share: float = Field(
        default=1 / 128, ge=0.001, le=0.02, description="the rise's time constant, over a record's"
    )
    decay_share: float = Field(
        default=1 / 12, ge=0.03, le=0.2, description="the same for a small pulse's decay"
    )
    saturation_ev: float = Field(
        default=24000, ge=1000, le=1e6, description="the energy that drives the sensor normal"
    )
    position_spread: float = Field(
        default=0.03,
        ge=0,
        le=1,
        description="up to this share of a photon's heat comes late, by where it was absorbed",
    )
    bath_drift: float = Field(
        default=0.002,
        ge=-0.1,
        le=0.1,
        description="the bath warms through a file until the gain is lower by about this share",
    )
    noise_codes: float = Field(default=6.0, gt=0, le=1000, description="rms of the noise")
    fault_fraction: float = Field(
        default=0.1, ge=0, le=1, description="share of records with a fault"
    )
    channel_spread: float = Field(
        default=0.0,
        ge=0,
        le=0.5,
        description="channels differ by up to this share in gain, rise, decay and noise",
    )
    pulses_per_record: float = Field(
        default=0.1,
        gt=0,
        le=10,
        description="of a stream: the mean number of pulses in a record's length",
    )


class Tolerance(Section):
    """How far fixed point may be from float before `compare` and `sim` fail."""

    score: float = Field(
        default=0.05,
        gt=0,
        description="greatest error of a score, over the larger of it and the threshold",
    )
    verdict_agreement: float = Field(
        default=0.99, gt=0, le=1, description="least share of equal verdicts"
    )


class Config(BaseConfig):
    fixed_keys: ClassVar[tuple[str, ...]] = ("model", "score.kind", "score.keep_fraction")

    adc: Adc = Adc()
    model: Model = Model()
    score: Score = Score()
    array: Array = Array()
    trigger: Trigger = Trigger()
    training: Training = Training()
    generator: Generator = Generator()
    tolerance: Tolerance = Tolerance()

    @model_validator(mode="after")
    def _dense_keys_need_dense(self) -> Self:
        plain = self.model == Model(presamples=self.model.presamples) and self.score.kind != "paper"
        if self.model.kind == "vae" and not plain:
            raise ValueError(
                "model.kind is vae, and score.kind and the model's keys after presamples are for "
                "`dense`"
            )
        return self
