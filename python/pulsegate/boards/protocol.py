"""What the host, a board's gateware and its server agree on: frames, addresses and registers.

A frame is a number, a body and their CRC-32, then FLAG. A request's body is a run of the commands
of LiteX's UART bridge, and its reply's is the words that they read. A damaged request is answered
by FLAG alone. One that repeats the last number gets the last reply again and is not executed, so
the host can always ask again, and every command takes effect once.

The server runs this file on the board, so it keeps to Python 3.8 and the standard library.
"""

from __future__ import annotations

import struct
import zlib
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pulsegate.firmware.core import Core, Stream

VERSION = 0x5047_0002  # change the low half with anything in this file

FLAG, ESCAPE, ESCAPED_BIT = 0x7E, 0x7D, 0x20  # as in HDLC
FRAME_BYTES = 2048  # before escaping. The server's replies may be longer
CRC_BYTES = 4

WRITE, READ = 3, 4  # LiteX's commands for several words at one address
COMMAND = struct.Struct(">BBI")  # the command, its count of words and their address

# Addresses count 32-bit words. The core's registers start at 0. Every other address reads as 0.
OWN_BIT = 20
OWN = 1 << OWN_BIT  # the board's registers
REGISTER_BITS = 10
WINDOW_BITS = 14
WINDOW = OWN + (1 << WINDOW_BITS)  # shows a result buffer from its oldest word on, and takes none
END = WINDOW + (1 << WINDOW_BITS)
ARM_BASE = 0x4000_0000  # the byte address at which a Zynq's processors find address 0


class Register(IntEnum):
    VERSION = 0
    BOARD = 1  # its place in BOARDS
    RESET = 2  # a write resets the core, the buffers and every register below
    SESSION = 3  # holds what the host wrote, so that it can tell a reset that is not its own
    QUIET = 4  # clocks since a beat last crossed one of the core's ports, up to 2^31
    ADC_MODE = 5  # the low 5 bits are log2(samples averaged); then the bits of AdcMode
    ADC_ON = 6
    ADC_LEFT_LOW = 7  # samples still to take; reading this half latches the other
    ADC_LEFT_HIGH = 8
    ADC_LOST = 9  # samples that the core or the recorder was not ready for, up to 2^31
    PORTS = 10  # the core's inputs, and from bit 16 its outputs
    REPLY_WORDS = 11  # the server answers with the most that a reply may hold; the gateware with 0
    WINDOW_OUTPUT = 12  # the output whose buffer WINDOW shows
    RECORD_WORDS = 13  # of each triggered record, two samples to a word; 0 for one burst
    RECORD_EARLY = 14  # the words before that with the trigger
    RECORD_STEP = 15  # the change over TRIGGER_SAMPLES that triggers, of either sign


class AdcMode(IntEnum):
    SECOND_INPUT = 5
    UNSIGNED = 6
    RECORD = 7  # the samples go to the first output's buffer, in offset binary, and not to the core


ADC_LEFT_BITS = 48
MOST_AVERAGED_BITS = 16
TRIGGER_SAMPLES = 32
TRIGGERED_BIT = 15  # of a recorded sample


class PortRegister(IntEnum):
    DATA = 0  # a word into an input's RAM or out of an output's buffer, where a write drops so many
    LEVEL = 1  # the words held
    OPEN = 2  # an input: the beats to play since reset, modulo 2^16. An output: 0 discards it
    PERIOD = 3  # an input: TLAST comes on every so many beats. An output: reads its buffer's words


def port_register(core: Core, port: Stream, register: PortRegister) -> int:
    return numbered_register((core.inputs + core.outputs).index(port), register)


def numbered_register(port: int, register: PortRegister) -> int:
    return len(Register) + len(PortRegister) * port + register


def input_bytes(port: Stream) -> int:
    """The bytes that a beat takes in the replay RAM."""
    return next(size for size in (1, 2, 4, 8) if port.word.bits <= 8 * size)


def output_words(port: Stream) -> int:
    """The words that a beat takes in a result buffer, the low one first."""
    return -(-port.word.bits // 32)


_ESCAPES = [(bytes([b]), bytes([ESCAPE, b ^ ESCAPED_BIT])) for b in (ESCAPE, FLAG)]


def framed(data: bytes) -> bytes:
    data += _crc(data)
    for plain, escaped in _ESCAPES:
        data = data.replace(plain, escaped)
    return data + bytes([FLAG])


def unframed(data: bytes) -> bytes:
    """The number and the body, or nothing if the frame is damaged."""
    for plain, escaped in reversed(_ESCAPES):
        data = data.replace(escaped, plain)
    return data[:-CRC_BYTES] if data[-CRC_BYTES:] == _crc(data[:-CRC_BYTES]) else b""


def _crc(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(CRC_BYTES, "little")
