"""The ports, registers and packet fields that the TES cores share."""

from collections.abc import Sequence
from typing import Any

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import DEFAULT_DEPTH, Core, Field, Kernel, Register, Stream, Word

from ..config import Config
from ..formats import MEAN_FRACTION
from ..settings import FLAGS, SCORE_BITS, SCORE_FRACTIONS, SCORE_UNITS, Settings

BUFFERED_RESULTS = 128
IN_FLIGHT = 8  # records between the queue and the verdict: enough to keep every stage busy
CODE, COUNT, HEADER, FINDING = Word(16), Word(32), Word(63), Word(35)
HEADER_FLAGS_AT = 58


def kernel(
    name: str,
    config: str | None,
    inputs: Sequence[Stream],
    outputs: Sequence[Stream],
    registers: Sequence[Register] = (),
    multipliers: int = 0,
    memory_bits: int = 0,
) -> Kernel:
    """That of hls/tes/NAME.hpp."""
    cpp_type = f"pg::tes::{name}" + (f"<{config}>" if config else "")
    return Kernel(
        name, cpp_type, f"tes/{name}.hpp", inputs, outputs, registers, multipliers, memory_bits
    )


def per_record(name: str, word: Word, beats: int = 1) -> Stream:
    """With room for all the records in flight."""
    return Stream(name, word, max(IN_FLIGHT * beats, DEFAULT_DEPTH), item_beats=beats)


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


def add_capture(
    core: Core,
    settings: Settings,
    body: str,
    inputs: list[Stream],
    outputs: list[Stream],
    **tables: Any,
) -> None:
    """The port for records, and a `capture` with that Body. The last output takes the headers."""
    digitizer, length = settings.digitizer, settings.record_samples
    rail = Word(16, digitizer.signed)
    members: dict[str, Any] = {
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
    if core.emulation:  # `apply` is 1, so the registers' own values are used
        members |= dict.fromkeys(members.keys() - {"rail_t", "SAMPLES"}, 0)
    config = core.config("capture_config", **members, **tables)
    core.defaults.add(config)
    kinds = [config, f"pg::tes::{body.replace('/', '::')}<{config}>"]
    kinds += [stream.word.cpp for stream in (*inputs, *outputs[:-1])]
    samples = Stream("samples", CODE, framed=True, item_beats=length, meaning=meaning)
    described = "capture", f"pg::tes::capture<{', '.join(kinds)} >", f"tes/{body}.hpp"
    core.add(Kernel(*described, [samples, *inputs], outputs, registers))


def verdict_packets(core: Core, fields: Sequence[Field], signed: bool) -> tuple[str, Stream]:
    """The config and the output of a `verdict`."""
    packets = Stream("packets", COUNT, fields=fields)
    packets.item_beats = packets.packet_beats
    offset, mirror = (code << MEAN_FRACTION for code in (0x8000 * signed, 0xFFFF))
    return core.config(
        "verdict_config", BEATS=packets.item_beats, OFFSET=offset, MIRROR=mirror
    ), packets


def verdict_fields(settings: Settings, flag_bits: int = len(FLAGS)) -> list[Field]:
    """The first four beats of every result."""
    flags = ", ".join(f"{1 << bit} {flag}" for bit, flag in enumerate(FLAGS[:flag_bits]) if flag)
    score = f"in {SCORE_UNITS[settings.kind]}; all ones if the record is flagged"
    return [
        Field("record", "the record's number since reset, modulo 2^32"),
        Field("score", score, scale=settings.score_step),
        Field("good", "1 if no flag is set and the score is at most the threshold"),
        Field("flags", f"the sum of: {flags}"),
    ]
