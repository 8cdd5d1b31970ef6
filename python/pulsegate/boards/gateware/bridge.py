"""From the serial pins to a Wishbone bus, with damaged frames refused. See protocol.py."""

from functools import reduce
from operator import xor

from litex.gen import LiteXModule
from litex.soc.cores.uart import RS232PHYRX, RS232PHYTX, Stream2Wishbone
from migen import FSM, READ_FIRST, Cat, If, Memory, Mux, NextState, NextValue, Record, Signal

from ..protocol import CRC_BYTES, ESCAPE, ESCAPED_BIT, FLAG, FRAME_BYTES

_CRC_START, _CRC_POLYNOMIAL = 0xFFFF_FFFF, 0xEDB8_8320
_CRC_RESIDUE = 0xDEBB_20E3  # what any whole frame leaves
_COMMAND_CLOCKS = 1 << 16  # after which a command is given up, so that nothing hangs the bridge


class Bridge(LiteXModule):
    """`baud_step` is the baud rate over the clock rate, times 2^32."""

    def __init__(self, pads: Record, baud_step: Signal) -> None:
        self.receiver = RS232PHYRX(pads, baud_step)
        self.sender = RS232PHYTX(pads, baud_step)
        self.commands = commands = Stream2Wishbone(clk_freq=10 * _COMMAND_CLOCKS)  # waits 0.1 s
        self.wishbone = commands.wishbone
        received, sent = self.receiver.source, self.sender.sink

        at, request_end, reply_end = (Signal(max=FRAME_BYTES + 1) for _ in range(3))
        byte, number = Signal(8), Signal(8)
        answered = Signal(9, reset=256)  # no frame has this number
        escaped, special, crc_bytes_sent = Signal(), Signal(), Signal(max=CRC_BYTES + 1)
        crc, next_crc = Signal(32, reset=_CRC_START), Signal(32)
        request_in, request_out = self._ram(at, at)
        reply_in, reply_out = self._ram(reply_end, at)
        self.comb += [
            next_crc.eq(_crc_step(crc, byte)),
            special.eq((byte == FLAG) | (byte == ESCAPE)),
            request_in.dat_w.eq(byte),
            commands.sink.data.eq(byte),
            commands.source.ready.eq(1),
            reply_in.dat_w.eq(Mux(commands.source.valid, commands.source.data, number)),
        ]
        begin_reply = Signal()
        self.comb += reply_in.we.eq(begin_reply | commands.source.valid)
        self.fsm = fsm = FSM(reset_state="RECEIVE")
        self.sync += If(fsm.ongoing("ADMIT"), reply_end.eq(0)).Elif(
            reply_in.we, reply_end.eq(reply_end + 1)
        )

        # fmt: off
        fsm.act("RECEIVE",
            If(received.valid,
                NextValue(byte, received.data ^ Mux(escaped, ESCAPED_BIT, 0)),
                NextValue(escaped, received.data == ESCAPE),
                If(received.data == FLAG, NextState("CHECK"))
                .Elif(received.data != ESCAPE, NextState("STORE"))))
        fsm.act("STORE",
            request_in.we.eq(1),
            If(at == 0, NextValue(number, byte)),
            NextValue(at, at + 1),
            NextValue(crc, next_crc),
            NextState("RECEIVE"))
        fsm.act("CHECK",
            If((crc != _CRC_RESIDUE) | (at <= CRC_BYTES), NextState("CLOSE"))
            .Elif(number == answered, NextState("FINISH"))
            .Else(NextState("ADMIT")))
        fsm.act("ADMIT",
            NextValue(answered, number),
            NextValue(request_end, at - CRC_BYTES),
            NextValue(at, 1),
            NextState("BEGIN"))
        fsm.act("BEGIN", begin_reply.eq(1), NextState("FETCH"))
        fsm.act("FETCH",
            NextValue(byte, request_out.dat_r),
            NextValue(at, at + 1),
            If(at == request_end, NextState("FINISH")).Else(NextState("EXECUTE")))
        fsm.act("EXECUTE",
            commands.sink.valid.eq(1),
            If(commands.sink.ready, NextState("FETCH")))
        fsm.act("FINISH",
            NextValue(at, 0),
            NextValue(crc, _CRC_START),
            If(commands.fsm.ongoing("RECEIVE-CMD"), NextState("REWIND")))
        fsm.act("REWIND", NextState("CHOOSE"))  # the RAM takes a clock
        fsm.act("CHOOSE",
            NextState("SEND"),
            If(at != reply_end,
                NextValue(byte, reply_out.dat_r),
                NextValue(at, at + 1))
            .Elif(crc_bytes_sent != CRC_BYTES,
                NextValue(byte, ~crc[:8]),
                NextValue(crc, crc[8:]),
                NextValue(crc_bytes_sent, crc_bytes_sent + 1))
            .Else(NextState("CLOSE")))
        fsm.act("SEND",
            sent.valid.eq(1),
            sent.data.eq(Mux(escaped, byte ^ ESCAPED_BIT, Mux(special, ESCAPE, byte))),
            If(sent.ready,
                NextValue(escaped, special & ~escaped),
                If(escaped | ~special,
                    If(crc_bytes_sent == 0, NextValue(crc, next_crc)),
                    NextState("CHOOSE"))))
        fsm.act("CLOSE",
            sent.valid.eq(1),
            sent.data.eq(FLAG),
            NextValue(at, 0),
            NextValue(crc, _CRC_START),
            NextValue(crc_bytes_sent, 0),
            If(sent.ready, NextState("RECEIVE")))
        # fmt: on

    def _ram(self, write_at: Signal, read_at: Signal) -> tuple[Record, Record]:
        ram = Memory(8, FRAME_BYTES)
        writer = ram.get_port(write_capable=True, mode=READ_FIRST)
        reader = ram.get_port(mode=READ_FIRST)
        self.specials += ram, writer, reader
        self.comb += [writer.adr.eq(write_at), reader.adr.eq(read_at)]
        return writer, reader


def _crc_step(crc: Signal, byte: Signal) -> Cat:
    """The CRC-32 register after one more byte. The step is linear, so each bit is a parity."""

    def shifted(value: int) -> int:
        for _ in range(8):
            value = value >> 1 ^ _CRC_POLYNOMIAL * (value & 1)
        return value

    mixed = [crc[bit] ^ byte[bit] if bit < 8 else crc[bit] for bit in range(32)]
    reach = [shifted(1 << bit) for bit in range(32)]
    return Cat(
        reduce(xor, (source for source, to in zip(mixed, reach, strict=True) if to >> bit & 1))
        for bit in range(32)
    )
