"""The tagger's IP cores: for one channel's records, and for an array's continuous channels."""

import logging
from dataclasses import replace

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Field, Register, Stream, Word
from pulsegate.firmware.loading import BANK, WEIGHTS_FILE, WeightLoader, load_file
from pulsegate.firmware.plumbing import packet_fifo
from pulsegate.firmware.target import Target

from ..channels import channel_designs, is_array, shared_layout
from ..config import Config
from ..formats import ARRIVAL_SCALE, MEAN_FRACTION, REASONS, TIMING
from ..settings import MOST_EXTRA_DELAY, Settings
from .driver import ChannelCounters, LoadedSettings
from .interface import (
    BUFFERED_RESULTS,
    CODE,
    HEADER,
    IN_FLIGHT,
    SAMPLE_COUNTER,
    add_capture,
    counter,
    kernel,
    record_core,
    verdict_fields,
)
from .load import SETTING_WORDS, UNLOADED_EDGE_CODES, array_loads, channel_load, identity, unloaded
from .network import add_network, block_tables, highest_rate, spare_slots

_ARRAY_PART, MOST_ON_DEFAULT_PART = "xck26-sfvc784-2LV-c", 40
_SHORT_RECORDS = 64  # may wait for their verdicts behind a whole one


def build_core(design: Design[Config], *, emulation: bool = False) -> Core:
    if is_array(design):
        return array_core(design, emulation=emulation)
    return single_core(design, emulation=emulation)


def on_part(design: Design[Config], part: str | None) -> Design[Config]:
    """With this part. A folder of designs that is too large for the default part gets the K26."""
    target = design.config.target
    if not part and len(design.channels) > MOST_ON_DEFAULT_PART and target.part == Target().part:
        part = _ARRAY_PART
        logging.getLogger("pulsegate").warning(
            "%s channels do not fit the %s, so the core is for the %s; --part chooses another",
            *(len(design.channels), target.part, part),
        )
    try:
        target = Target(**target.model_dump() | {"part": part or target.part})
    except ValueError as error:
        raise PulsegateError(f"--part takes an AMD part name, such as {_ARRAY_PART}") from error
    return replace(design, config=design.config.model_copy(update={"target": target}))


def single_core(design: Design[Config], *, emulation: bool = False) -> Core:
    """For triggered records. In emulation it depends on the layout alone."""
    settings = Settings.of(design)
    if settings.dense:
        from .dense import dense_core  # it loads the network's modules

        return dense_core(design, emulation=emulation)
    layout = settings.layout
    summary = f"Tags TES records of {layout.samples} samples as good or bad, and measures them."
    core = record_core(design, summary, emulation)
    boot, loader = channel_load(design), WeightLoader(core, in_flight=IN_FLIGHT)
    slots = spare_slots(core, layout, 1, boot)
    front = _front_streams(slots + _SHORT_RECORDS)
    words = loader.words_for("settings", SETTING_WORDS)
    add_capture(
        core,
        settings,
        "block_summer",
        [words],
        [*front],
        **block_tables(layout),
    )
    fields = [*verdict_fields(settings), *_FIGURES]
    packets, items = add_network(core, layout, loader, front, slots, fields)
    packet_fifo(core, packets, "results", BUFFERED_RESULTS)
    core.driver_parts = [LoadedSettings]
    loader.connect(items, identity(layout), None if emulation else boot)
    core.host_files[WEIGHTS_FILE] = load_file(boot)
    core.notes.append("After a reset the core has the design's own weights.")
    return core


def array_core(design: Design[Config], *, emulation: bool = False) -> Core:
    """For interleaved continuous channels. It depends on their layout and their number alone."""
    layout, numbers = shared_layout(design), list(channel_designs(design))
    channels, history = len(numbers), layout.presamples + MOST_EXTRA_DELAY + 2
    summary = (
        f"Triggers {channels} TES channels, and tags and measures their records of "
        f"{layout.samples} samples."
    )
    core = replace(record_core(design, summary, emulation), top="tes_array")
    core.item_samples = channels * layout.samples
    boot, loader = unloaded(layout), WeightLoader(core, channels, in_flight=IN_FLIGHT)
    slots = spare_slots(core, layout, channels, boot)
    blocks, headers = _front_streams(slots)
    front = blocks, Stream("rooms", Word(31), headers.depth, item_beats=1), headers
    config = core.config(
        "trigger_config",
        CHANNELS=channels,
        SAMPLES=layout.samples,
        PRESAMPLES=layout.presamples,
        HISTORY=history,
        OFFSET=0x8000 * layout.signed,
        **block_tables(layout),
    )
    meaning = (
        f"One {'signed' if layout.signed else 'unsigned'} ADC code a beat: channel 0 to "
        f"{channels - 1} of one frame, then the next frame. TLAST may mark a frame's last channel. "
        "On any other it counts as misframed, and the core stalls to fill out the frame."
    )
    samples = Stream("samples", CODE, framed=True, item_beats=core.item_samples, meaning=meaning)
    inputs = [samples, *loader.listener("settings", SETTING_WORDS)]
    memory = channels * (history * CODE.bits + 650)
    core.add(kernel("trigger", config, inputs, front, _TRIGGER_REGISTERS, 0, memory))
    fields = [
        *verdict_fields(Settings.of(design)),
        *_FIGURES,
        Field("channel", "its place in a frame, from 0"),
        Field("frame", "since reset, of the record's first sample after its pre-trigger", beats=2),
    ]
    packets, items = add_network(core, layout, loader, front, slots, fields)
    packet_fifo(core, packets, "results", max(BUFFERED_RESULTS, channels))
    # Records end anywhere in the stimulus, so the flow cannot time one.
    most = round(highest_rate(core.target, layout), 2)
    core.facts |= {"channels": channels, "latency_clocks": None, "most_pulses_per_record": most}
    core.driver_parts = [ChannelCounters]
    loader.connect(items, identity(layout), None if emulation else boot)
    if not emulation:
        core.host_files[WEIGHTS_FILE] = load_file(array_loads(design))
    core.notes += [
        "Load `host/weights.npy` after each reset. Until a channel is loaded it triggers only on "
        f"steps of {UNLOADED_EDGE_CODES} codes, and its records are flagged `unloaded`.",
        "The first beat after a reset is taken for channel 0. A result follows its record's last "
        "sample or the next pulse, after any records that closed before it.",
        f"The network keeps up with {most:g} pulses in a record's length, as a mean over the "
        f"channels. Above that, once {slots - 2} records are waiting, `samples` stalls.",
        f"No record starts in the first {history} frames, which fill the pre-triggers.",
    ]
    if design.channels:
        core.notes.append(f"The channels, in order, are chan{', chan'.join(map(str, numbers))}.")
    return core


_CODES = 2.0**-MEAN_FRACTION
_REASONS = ", ".join(f"{code} {name}" for code, name in enumerate(REASONS) if code)
_FIGURES = (
    Field("reason", f"of a bad record: {_REASONS}"),
    Field("height", "optimally filtered and corrected for arrival time, in ADC codes",
          signed=True, scale=_CODES),
    Field("arrival_samples", "how much later the pulse starts than those in training",
          signed=True, scale=ARRIVAL_SCALE * 2.0**-TIMING.fraction),
    Field("baseline", "the pre-trigger's mean, in ADC codes", signed=True, scale=_CODES),
    Field("pretrigger_delta", "the rise of a line through the pre-trigger, in ADC codes",
          signed=True, scale=_CODES),
    Field("residual_power", "the mean square of the residual's blocks, in ADC codes squared",
          scale=2.0**-8),
    Field("judged", "1 if the VAE knows this size of pulse; 0 if only the tests that need no shape "
          "were applied"),
    Field("grade", "0 a whole record, 1 one on a tail, 2 and 3 shorter windows, 4 no room for any"),
)  # fmt: skip
_TRIGGER_REGISTERS = (
    Register("counted_channel", BANK, "the channel whose counters to show", True, immediate=True),
    SAMPLE_COUNTER,
    counter("records_taken", "records started"),
    counter("frames_misframed", "frames that TLAST ended early"),
    Register("channels", BANK, "the channels in a frame", False),
    Register("counters_of", BANK, "the channel that the next three are of", False),
    counter("channel_records", "its records"),
    counter("channel_missed", "its triggers that found eight others waiting in the delay"),
    counter(
        "channel_live_frames", "frames after the first pre-trigger in which its code was not stuck"
    ),
)


def _front_streams(waiting: int) -> tuple[Stream, Stream]:
    headers = Stream("headers", HEADER, waiting + IN_FLIGHT, item_beats=1)
    return Stream("blocks", Word(64, signed=True)), headers
