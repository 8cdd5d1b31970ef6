"""The ports, registers and packet fields that the TES cores share."""

from typing import Any

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Field, Register, Stream, Word

from ..config import Config
from ..settings import FLAGS, SCORE_BITS, SCORE_FRACTIONS, SCORE_UNITS, Settings

BUFFERED_RESULTS = 128
CODE, COUNT = Word(16), Word(32)


def counter(name: str, meaning: str) -> Register:
    return Register(name, COUNT, f"{meaning}, modulo 2^32", False)


GOOD_COUNTER = counter("records_good", "records tagged good")
SAMPLE_COUNTER = counter("samples_taken", "beats taken from `samples`")


def record_core(design: Design[Config], summary: str, emulation: bool) -> Core:
    """With no kernels yet."""
    target, samples = design.config.target, Settings.of(design).record_samples
    if target.clocks_per_sample < 1:
        raise PulsegateError(
            f"{design.name}: the core takes one sample a clock, so target.sample_rate_hz "
            f"can be at most {target.clock_mhz * 1e6:g}: lower it or raise target.clock_mhz"
        )
    return Core("tes_tagger", target, summary, emulation, item_samples=samples)


def framing(settings: Settings) -> tuple[Stream, dict[str, Any], list[Register]]:
    """The port, the constants and the registers of hls/tes/framer.hpp."""
    digitizer, length = settings.digitizer, settings.record_samples
    rail = Word(16, digitizer.signed)
    members = {
        "rail_t": rail,
        "SAMPLES": length,
        "THRESHOLD": settings.threshold_code,
        "NEGATIVE": digitizer.negative,
        "LOW_CODE": digitizer.low_code,
        "HIGH_CODE": digitizer.high_code,
        "FLAT_SPAN": digitizer.flat_span_codes,
    }
    step = f"2^-{SCORE_FRACTIONS[settings.kind]}"
    registers = [
        Register("apply", Word(1), "while 1, the settings are adopted at each record", True, 1),
        Register("threshold", Word(SCORE_BITS), f"the highest good score, in steps of {step}",
                 True, settings.threshold_code),
        Register("negative", Word(1), "1 if pulses go down", True, int(digitizer.negative)),
        Register("low_code", rail, "this code or less is clipped", True, digitizer.low_code),
        Register("high_code", rail, "this code or more is clipped", True, digitizer.high_code),
        Register("flat_span", CODE, "a record that spans no more codes is flat", True,
                 digitizer.flat_span_codes),
        SAMPLE_COUNTER,
        counter("records_taken", "records ended"),
        counter("records_misframed", "short and long records"),
    ]  # fmt: skip
    meaning = (
        f"One {'signed' if digitizer.signed else 'unsigned'} ADC code a beat. TLAST marks the last "
        f"of a record's {length}; a record of any other length is flagged, and the next is sound."
    )
    return (
        Stream("samples", CODE, framed=True, item_beats=length, meaning=meaning),
        members,
        registers,
    )


def verdict_fields(settings: Settings, flag_bits: int = len(FLAGS)) -> list[Field]:
    """The first four beats of every result."""
    flags = ", ".join(f"{1 << bit} {flag}" for bit, flag in enumerate(FLAGS[:flag_bits]))
    score = f"in {SCORE_UNITS[settings.kind]}; all ones if the record is flagged"
    return [
        Field("record", "the record's number since reset, modulo 2^32"),
        Field("score", score, scale=settings.score_step),
        Field("good", "1 if no flag is set and the score is at most the threshold"),
        Field("flags", f"the sum of: {flags}"),
    ]
