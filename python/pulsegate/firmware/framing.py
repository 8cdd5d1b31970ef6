"""AXI-Stream ports with TLAST, around streams that carry plain codes."""

from pulsegate.errors import PulsegateError

from .core import Core, Field, Kernel, Stream, Word, counter

_COUNT = Word(32)


def input_port(
    core: Core, codes: Stream, name: str = "samples", *, limits: tuple[int, int] | None = None
) -> Stream:
    """Feed a stream from an AXI-Stream port with TLAST, of a width that AXI DMA takes.

    Items are counted in beats. The counter NAME_misframed counts each TLAST inside an item, and
    NAME_clipped each code that had to be limited.

    Parameters
    ----------
    core : Core
        The core.
    codes : Stream
        A stream with a word and no writer. The kernel that reads it may have been added already.
    name : str, default "samples"
        The port's name.
    limits : (int, int), optional
        The lowest and the highest code to pass on. By default, those of the stream's word.

    Returns
    -------
    Stream
        The port.
    """
    word, beats = _port_word(codes), codes.item_beats or core.item_samples
    low, high = limits or (codes.word.low, min(codes.word.high, 2**63 - 1))
    meaning = f"a code from {low:,} to {high:,}; TLAST may mark the last of each {beats:,}"
    port = Stream(name, Word(word.bits), framed=True, item_beats=beats, meaning=meaning)
    port.payload = word
    config = core.config(
        f"{name}_config", port_t=word, out_t=codes.word, BEATS=beats, LOW=low, HIGH=high
    )
    meanings = {
        "clipped": f"codes on `{name}` beyond {low:,} to {high:,}, modulo 2^32",
        "misframed": f"TLASTs on `{name}` that did not end an item, modulo 2^32",
    }
    counters = [counter(f"{name}_{key}", text, word=_COUNT) for key, text in meanings.items()]
    cpp_type = f"pg::input_port<{config}>"
    core.add(Kernel(f"{name}_port", cpp_type, "plumbing/ports.hpp", [port], [codes], counters))
    return port


def output_port(core: Core, codes: Stream, name: str = "results") -> Stream:
    """Send a stream out on an AXI-Stream port, with TLAST on the last beat of each item.

    Nothing is dropped: a blocked port stalls the core's input.

    Parameters
    ----------
    core : Core
        The core.
    codes : Stream
        A stream with no reader. An item is its `fields`, or else its `item_beats`, or else the
        core's `item_samples`. The driver decodes those fields, or else one named `values`.
    name : str, default "results"
        The port's name.

    Returns
    -------
    Stream
        The port.
    """
    word = _port_word(codes)
    beats = codes.packet_beats or codes.item_beats or core.item_samples
    values = Field("values", f"the beats of {codes.name}", beats, scale=codes.scale or 1.0)
    port = Stream(name, Word(word.bits), framed=True, fields=codes.fields or [values])
    port.item_beats, port.payload = beats, codes.word
    port.meaning = f"one code; TLAST marks the last of each {beats:,}"
    config = core.config(f"{name}_config", in_t=codes.word, port_t=word, BEATS=beats)
    cpp_type = f"pg::output_port<{config}>"
    core.add(Kernel(f"{name}_port", cpp_type, "plumbing/ports.hpp", [codes], [port]))
    return port


def _port_word(codes: Stream) -> Word:
    if codes.word.bits > 64:
        raise PulsegateError(
            f"{codes.name} has over 64 bits, which is not one code: give the kernel a port of "
            "its own, as hls::stream<ap_axiu<W, 0, 0, 0> >"
        )
    return Word(next(n for n in (16, 32, 64) if n >= codes.word.bits), codes.word.signed)
