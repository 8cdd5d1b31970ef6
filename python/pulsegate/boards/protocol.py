"""What the host and a board's gateware agree on: the link's frames and the board's registers.

A frame is a number, a body and their CRC-32, then FLAG. A request's body is a run of the commands
of LiteX's UART bridge, and its reply's is the words that they read. A damaged request is answered
by FLAG alone. One that repeats the last number gets the last reply again and is not executed, so
the host can always ask again, and every command takes effect once.
"""

from enum import IntEnum

from pulsegate.firmware.core import Core, Stream

VERSION = 0x5047_0001  # change the low half with anything in this file

FLAG, ESCAPE, ESCAPED_BIT = 0x7E, 0x7D, 0x20  # as in HDLC
FRAME_BYTES = 2048  # before escaping
CRC_BYTES = 4

OWN_BIT = 20  # set in the word address of a board's register, and clear in the core's


class Register(IntEnum):
    VERSION = 0
    BOARD = 1  # its place in BOARDS
    RESET = 2  # a write resets the core, the buffers and every register below
    SESSION = 3  # holds what the host wrote, so that it can tell a reset that is not its own
    QUIET = 4  # clocks since a beat last crossed one of the core's ports, up to 2^31
    ADC_MODE = 5  # from the lowest bit: 5 bits of log2(samples averaged), the input, unsigned
    ADC_ON = 6
    ADC_LEFT_LOW = 7  # samples still to take; reading this half latches the other
    ADC_LEFT_HIGH = 8
    ADC_LOST = 9  # samples that the core was not ready for, up to 2^31


ADC_LEFT_BITS = 48
MOST_AVERAGED_BITS = 16


class PortRegister(IntEnum):
    DATA = 0  # a word into an input's RAM, or out of an output's buffer
    LEVEL = 1  # the words held
    OPEN = 2  # an input: the beats to play since reset, modulo 2^16. An output: 0 discards it
    PERIOD = 3  # an input: TLAST comes on every so many beats


def port_register(core: Core, port: Stream, register: PortRegister) -> int:
    return 16 + len(PortRegister) * (core.inputs + core.outputs).index(port) + register


def input_bytes(port: Stream) -> int:
    """The bytes that a beat takes in the replay RAM."""
    return next(size for size in (1, 2, 4, 8) if port.word.bits <= 8 * size)


def output_words(port: Stream) -> int:
    """The words that a beat takes in a result buffer, the low one first."""
    return -(-port.word.bits // 32)
