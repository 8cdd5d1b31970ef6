"""The Python driver's logic. `files.py` copies its text into each core's driver,
so it may use only NumPy and `unpack`."""

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.firmware.packets import Layout, unpack


class Register(NamedTuple):
    offset: int
    bits: int
    signed: bool
    setting: bool  # the host writes settings and reads counters
    value: int  # what the design asks for
    latched: bool  # the core adopts it only while `apply` is 1
    immediate: bool  # a command or a selector, which `load` leaves alone


class Packet(NamedTuple):
    beat_bits: int  # of TDATA
    value_bits: int  # the low bits of a beat that count
    fields: Layout
    scales: Mapping[str, float]  # the physical value of one code
    lanes: int  # the values in a beat


class CoreDriver:
    """Talks to a core through any object with `read(offset)` and `write(offset, value)`."""

    NAME: str
    REGISTERS: Mapping[str, Register]
    PACKETS: Mapping[str, Packet]

    def __init__(self, mmio: Any) -> None:
        self._mmio = mmio
        self._paused: tuple[dict[str, int], dict[str, int]] = {}, {}  # as written, and in use
        found, expected = self.get("design_id"), self.REGISTERS["design_id"].value
        if found != expected:
            raise RuntimeError(
                f"the core has design ID {found:#010x}, but this driver is for {self.NAME} "
                f"{expected:#010x}: use the driver that was built with the bitstream"
            )

    def load(self, **changes: int) -> None:
        """Load the design's settings with these changes, all from the same record or frame on."""
        design = {n: r.value for n, r in self.REGISTERS.items() if r.setting and not r.immediate}
        self.set(**design | changes)

    def set(self, **values: int) -> None:
        """Change these settings together, and leave the others as they are in use.

        After `set(apply=0)` the changes wait, until `set(apply=1)` or `load()`.
        """
        self._check(values)
        latched = {name: value for name, value in values.items() if self.REGISTERS[name].latched}
        if not latched and "apply" not in values:
            self._write(values)
            return
        applies, in_use = self._read("apply"), self._in_use()
        if not applies and self._is_blank(self._latched()):
            applies, values = 1, in_use | values
        applies = values.pop("apply", applies)
        self._write({"apply": 0} | values)
        if applies:
            self._write({"apply": 1})
        self._paused = ({}, {}) if applies else (self._latched(), in_use)

    def get(self, name: str) -> int:
        """A counter, or the value of a setting that the core is using."""
        return self._in_use()[name] if self.REGISTERS[name].latched else self._read(name)

    def counters(self) -> dict[str, int]:
        """Every counter, read one after another while the core runs."""
        names = [name for name, r in self.REGISTERS.items() if not r.setting]
        return {name: self.get(name) for name in names if name != "design_id"}

    @classmethod
    def buffer_format(cls, port: str) -> tuple[int, np.dtype]:
        """The length and element type of a DMA buffer for one packet."""
        packet = cls.PACKETS[port]
        beats = sum(count * span for _, count, span, _ in packet.fields) // packet.lanes
        limbs = -(-packet.beat_bits // 64)
        return beats * limbs, np.min_scalar_type((1 << min(packet.beat_bits, 64)) - 1)

    @classmethod
    def decode(
        cls, port: str, beats: "ArrayLike | bytes", *, physical: bool = False
    ) -> dict[str, np.ndarray]:
        """The fields of whole packets, as integer codes or scaled to physical values."""
        packet = cls.PACKETS[port]
        if isinstance(beats, (bytes, bytearray, memoryview)):
            beats = np.frombuffer(beats, cls.buffer_format(port)[1])
        if packet.beat_bits > 64 and getattr(beats, "dtype", None) == np.uint64:  # a DMA buffer
            beats = (
                np.ascontiguousarray(beats).reshape(-1).view(f"V{-(-packet.beat_bits // 64) * 8}")
            )
        fields = unpack(packet.fields, packet.value_bits, beats, packet.lanes)
        if physical:
            fields.update({name: fields[name] * scale for name, scale in packet.scales.items()})
        return fields

    def _in_use(self) -> dict[str, int]:
        """The open flow's registers read as this. Vitis's read as written, and reset to zero."""
        read, (written, in_use) = self._latched(), self._paused
        if self._read("apply"):
            return read
        if self._is_blank(read):
            return {name: self.REGISTERS[name].value for name in read}
        return in_use if read == written else read

    def _is_blank(self, read: Mapping[str, int]) -> bool:
        """Whether the registers are zero from a reset, and not because this driver wrote that."""
        return not any(read.values()) and read != self._paused[0]

    def _latched(self) -> dict[str, int]:
        return {name: self._read(name) for name, r in self.REGISTERS.items() if r.latched}

    def _read(self, name: str) -> int:
        register = self.REGISTERS[name]
        code = int(self._mmio.read(register.offset)) & (1 << register.bits) - 1
        return code - (code >> register.bits - 1 << register.bits if register.signed else 0)

    def _write(self, values: Mapping[str, int]) -> None:
        for name, value in values.items():
            register = self.REGISTERS[name]
            self._mmio.write(register.offset, int(value) & (1 << register.bits) - 1)

    def _check(self, values: Mapping[str, int]) -> None:
        settings = {name: r for name, r in self.REGISTERS.items() if r.setting}
        for name, value in values.items():
            if name not in settings:
                raise ValueError(f"{self.NAME} has no setting {name}; it has {', '.join(settings)}")
            register = settings[name]
            low = -(1 << register.bits - 1) if register.signed else 0
            high = low + (1 << register.bits) - 1
            if not low <= operator.index(value) <= high:
                raise ValueError(f"{name} must be from {low} to {high}, not {value}")
