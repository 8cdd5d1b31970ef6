"""The tagger's IP cores: for one channel's records, and for an array's continuous channels."""

import io
import logging
from dataclasses import replace

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Field, Register, Stream, Word
from pulsegate.firmware.plumbing import gate
from pulsegate.firmware.target import Target

from ..channels import channel_designs, is_array, loads, shared_layout
from ..config import Config
from ..layout import BLOCKS, Layout
from ..settings import MOST_EXTRA_DELAY, Settings, channel_load
from ..weights import (
    ARRIVAL_SCALE,
    MATRICES,
    MEAN_FRACTION,
    REASONS,
    SEGMENTS,
    SHAPE_FRACTION,
    ChannelSettings,
    Weights,
    load_pieces,
)
from .driver import ChannelCounters, WeightLoader
from .interface import (
    BUFFERED_RESULTS,
    CODE,
    SAMPLE_COUNTER,
    counter,
    framing,
    record_core,
    verdict_fields,
)
from .network import CHANNEL, IN_FLIGHT, add_loader, add_network, block_places, kernel, ring_slots

_ARRAY_PART, _MOST_ON_DEFAULT_PART = "xck26-sfvc784-2LV-c", 40
_SHORT_RECORDS = 64  # may wait for their verdicts behind a whole one
_UNLOADED_EDGE_CODES = 8192
_LOADING = (
    "To load weights, wait until `loader_busy` is 0. Then write to `weights_word`, turning its bit "
    "18 over each time: 0x10000 plus the channel, each 16-bit word of a weights.npy, and 0x20000 "
    "plus the channel. Channel 0xFFFF is every channel. `loads_accepted` or `loads_refused` then "
    "counts it. The Python driver's `load_weights` does all this."
)


def build_core(design: Design[Config], *, emulation: bool = False) -> Core:
    if is_array(design):
        return array_core(design, emulation=emulation)
    return single_core(design, emulation=emulation)


def on_part(design: Design[Config], part: str | None) -> Design[Config]:
    """With this part. A folder of designs that is too large for the default part gets the K26."""
    target = design.config.target
    if not part and len(design.channels) > _MOST_ON_DEFAULT_PART and target.part == Target().part:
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
    samples, members, registers = framing(settings)
    if emulation:  # `apply` is 1, so the registers' own values are used
        members |= dict.fromkeys(members.keys() - {"rail_t", "SAMPLES"}, 0)
    loaded = add_loader(core, layout, 1, channel_load(design))
    front = _front_streams(core, layout, 1)
    members |= {"place": block_places(layout), "block_end": layout.ends}
    config = core.config("capture_config", **members)
    core.add(kernel("capture", f"capture<{config}>", [samples, loaded.settings], front, registers))
    fields = [*verdict_fields(settings), *_FIGURES]
    gate(core, add_network(core, layout, 1, loaded, front, fields), "results", BUFFERED_RESULTS)
    core.driver_parts = [WeightLoader]
    core.notes += ["After a reset the core has the design's own weights.", _LOADING]
    return core


def array_core(design: Design[Config], *, emulation: bool = False) -> Core:
    """For interleaved continuous channels. It depends on their layout and their number alone."""
    layout, numbers = shared_layout(design), list(channel_designs(design))
    channels, history = len(numbers), layout.presamples + MOST_EXTRA_DELAY
    summary = (
        f"Triggers {channels} TES channels, and tags and measures their records of "
        f"{layout.samples} samples."
    )
    core = replace(record_core(design, summary, emulation), top="tes_array")
    core.item_samples = channels * layout.samples
    loaded = add_loader(core, layout, channels, _unloaded(layout))
    front = _front_streams(core, layout, channels)
    config = core.config(
        "trigger_config",
        CHANNELS=channels,
        SAMPLES=layout.samples,
        PRESAMPLES=layout.presamples,
        HISTORY=history,
        OFFSET=0x8000 * layout.signed,
        place=block_places(layout),
    )
    meaning = (
        f"One {'signed' if layout.signed else 'unsigned'} ADC code a beat: channel 0 to "
        f"{channels - 1} of one frame, then the next frame. TLAST may mark a frame's last channel. "
        "On any other it counts as misframed, and the core stalls to fill out the frame."
    )
    samples = Stream("samples", CODE, framed=True, item_beats=core.item_samples, meaning=meaning)
    inputs, memory = [samples, loaded.settings], channels * (history * CODE.bits + 400)
    core.add(kernel("trigger", f"trigger<{config}>", inputs, front, _TRIGGER_REGISTERS, 1, memory))
    fields = [
        *verdict_fields(Settings.of(design)),
        *_FIGURES,
        Field("channel", "its place in a frame, from 0"),
        Field("frame", "since reset, of the record's first sample after its pre-trigger", beats=2),
    ]
    packets = add_network(core, layout, channels, loaded, front, fields)
    gate(core, packets, "results", max(BUFFERED_RESULTS, channels))
    # Records end anywhere in the stimulus, so the flow cannot time one.
    core.facts |= {"channels": channels, "latency_clocks": None}
    core.driver_parts = [WeightLoader, ChannelCounters]
    if not emulation:
        np.save(file := io.BytesIO(), loads(design))
        core.host_files["weights.npy"] = file.getvalue()
    core.notes += [
        "Load `host/weights.npy` after each reset. Until a channel is loaded it triggers only on "
        f"steps of {_UNLOADED_EDGE_CODES} codes, and its records are flagged `unloaded`.",
        _LOADING,
        "The first beat after a reset is taken for channel 0. A result follows its record's last "
        "sample as in a core for one channel, after any records that ended before it.",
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
          signed=True, scale=ARRIVAL_SCALE * 2.0**-SHAPE_FRACTION),
    Field("baseline", "the pre-trigger's mean, in ADC codes", signed=True, scale=_CODES),
    Field("pretrigger_delta", "the rise of a line through the pre-trigger, in ADC codes",
          signed=True, scale=_CODES),
    Field("residual_power", "the mean square of the residual's blocks, in ADC codes squared",
          scale=2.0**-8),
)  # fmt: skip
_TRIGGER_REGISTERS = (
    Register(
        "counted_channel", CHANNEL, "the channel whose counters to show", True, immediate=True
    ),
    SAMPLE_COUNTER,
    counter("records_taken", "records started"),
    counter("frames_misframed", "frames that TLAST ended early"),
    Register("channels", CHANNEL, "the channels in a frame", False),
    Register("counters_of", CHANNEL, "the channel that the next three are of", False),
    counter("channel_records", "its records"),
    counter("channel_missed", "its triggers that came while it was not live"),
    counter("channel_live_frames", "frames in which a trigger would have started a record"),
)


def _front_streams(core: Core, layout: Layout, channels: int) -> tuple[Stream, Stream]:
    slots = ring_slots(channels, int(layout.samples * core.target.clocks_per_sample))
    depth = slots + IN_FLIGHT + (_SHORT_RECORDS if channels == 1 else 0)
    return Stream("block_sums", Word(43)), Stream("headers", Word(63), depth, item_beats=1)


def _unloaded(layout: Layout) -> np.ndarray:
    """Arbitrary weights, so that an array's RTL can be checked on noise with nothing loaded."""
    rng = np.random.default_rng(0)
    encoder, _, decoder, filters, gains = (
        matrix.rounded(rng.uniform(-1, 1, (matrix.rows, matrix.columns)) * matrix.largest / scale)
        for matrix, scale in zip(MATRICES, (BLOCKS / 8, 1, BLOCKS, 1, 1), strict=True)
    )
    edges, heights = np.arange(1, SEGMENTS) / 16, np.array([0, 10_000])
    weights = Weights(encoder, 5000, edges, heights, decoder, filters, gains.astype(int) % 256)
    settings = ChannelSettings(
        threshold=0, slow_shift=2, on_edge=True, edge_level=_UNLOADED_EDGE_CODES,
        delay=layout.presamples + 1, unloaded=True,
    )  # fmt: skip
    return load_pieces(weights, settings, layout)
