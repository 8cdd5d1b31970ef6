"""What AMD's parts hold, and whether a core can fit one."""

import logging
import re
from collections.abc import Mapping

from pulsegate.errors import PulsegateError

from .core import Core

_BRAM36_BITS = 36 * 1024
_BRAM36_TO_AN_ULTRA_RAM = 8
_ULTRA_RAM_ROWS, _ULTRA_RAM_BITS = 4096, 72
_MOST_LUT_FIFO_BEATS = 64
_ROOMY_SHARE = 0.8  # leaves room for words that fill a block badly
_log = logging.getLogger(__name__)

# LUTs, DSP slices and 36 kbit block RAMs, by the start of the part's name. The Zynq-7000s are from
# AMD's DS190; the others are as Vitis HLS and Vivado report them.
_DEVICES = {
    "xc7z007s": (14_400, 66, 50),
    "xc7z010": (17_600, 80, 60),
    "xc7z012s": (34_400, 120, 72),
    "xc7z014s": (40_600, 170, 107),
    "xc7z015": (46_200, 160, 95),
    "xc7z020": (53_200, 220, 140),
    "xc7z030": (78_600, 400, 265),
    "xc7z035": (171_900, 900, 500),
    "xc7z045": (218_600, 900, 545),
    "xc7z100": (277_400, 2020, 755),
    "xc7a35t": (20_800, 90, 50),
    "xc7a100t": (63_400, 240, 135),
    "xc7a200t": (134_600, 740, 365),
    "xc7k160t": (101_400, 600, 325),
    "xc7k325t": (203_800, 840, 445),
    "xczu3eg": (70_560, 360, 216),
    "xczu5ev": (117_120, 1248, 144),
    "xck26": (117_120, 1248, 144),
    "xczu7ev": (230_400, 1728, 312),
    "xczu9eg": (274_080, 2520, 912),
    "xczu28dr": (425_280, 4272, 1080),
    "xczu48dr": (425_280, 4272, 1080),
    "xcku5p": (216_960, 1824, 480),
    "xcvu9p": (1_182_240, 6840, 2160),
    "xcvu11p": (1_296_000, 9216, 2016),
}
_ULTRA_RAMS = {
    **dict.fromkeys(("xczu5ev", "xck26", "xcku5p"), 64),
    **dict.fromkeys(("xczu28dr", "xczu48dr"), 80),
    "xczu7ev": 96,
    **dict.fromkeys(("xcvu9p", "xcvu11p"), 960),
}


def part_family(part: str) -> str:
    """Yosys's name for it: `xcup` for UltraScale+, `xcu` for UltraScale, and else `xc7`."""
    if re.match(r"x[acq](zu|au|k2\d|u\d|[kv]u\d+p)", part, re.IGNORECASE):
        return "xcup"
    return "xcu" if re.match(r"x[acq][kv]u", part, re.IGNORECASE) else "xc7"


def multiplier_bits(part: str) -> tuple[int, int]:
    """The signed operands that one of its multipliers takes. LFE5 is Lattice's ECP5."""
    return (18, 18) if part.upper().startswith("LFE5") else (18, 25)


def part_resources(part: str) -> dict[str, float]:
    """The part's `lut`, `ff`, `dsp`, `bram36` and any `uram`; empty if it is not listed."""
    for device, (lut, dsp, bram36) in _DEVICES.items():
        if part.lower().startswith(device):
            ultra = {"uram": _ULTRA_RAMS[device]} if device in _ULTRA_RAMS else {}
            return {"lut": lut, "ff": 2 * lut, "dsp": dsp, "bram36": bram36, **ultra}
    return {}


def check_fits(core: Core, share: float = 1.0) -> None:
    """Refuse, before any synthesis, a core whose multipliers or memories exceed its part.

    `share` of the part leaves room for what synthesis adds.
    """
    if not (available := part_resources(core.target.part)):
        return
    available["bram36"] += _BRAM36_TO_AN_ULTRA_RAM * available.get("uram", 0)
    multipliers = {k.name: k.multipliers for k in core.kernels}
    memory = {
        k.name: (k.memory_bits + sum(s.depth * s.word.bits for s in k.outputs)) / _BRAM36_BITS
        for k in core.kernels
    }
    for needs, kind, unit, remedy in (
        (multipliers, "dsp", "DSP slices", "Lower target.sample_rate_hz, narrow that layer"),
        (memory, "bram36", "36 kbit block RAMs", "Give that layer fewer values or fewer bits"),
    ):
        if sum(needs.values()) > share * available[kind]:
            largest = max(needs, key=needs.__getitem__)
            raise PulsegateError(
                f"{core.top} does not fit the {core.target.part}: it needs "
                f"{sum(needs.values()):,.0f} {unit} of {available[kind]:,}, and {largest} takes "
                f"{needs[largest]:,.0f} of them. {remedy}, or choose a larger target.part"
            )


def ram_style(part: str, rows: int, bits: int) -> str | None:
    """Where both flows put a deep RAM: "block" or "ultra". None leaves it to the tool."""
    if rows < _ULTRA_RAM_ROWS:
        return None
    if 2 * bits <= _ULTRA_RAM_BITS:  # Yosys would put these in UltraRAM too, and run out
        return "block"
    return "ultra" if "uram" in part_resources(part) else None


def block_rom_bits(core: Core) -> int:
    """The least ROM that takes a block RAM: a smaller one, if the part has blocks to spare."""
    sizes = [k.memory_bits for k in core.kernels]
    sizes += [s.depth * s.word.bits for s in core.streams if s.depth > _MOST_LUT_FIFO_BEATS]
    halves = sum(2 * bits // _BRAM36_BITS + 1 for bits in sizes if bits)
    roomy = halves / 2 <= _ROOMY_SHARE * part_resources(core.target.part).get("bram36", 0)
    return 1024 if roomy else 4096


def check_usage(core: Core, used: Mapping[str, float], available: Mapping[str, float]) -> None:
    """Refuse a core that synthesis found larger than its part."""
    if not available:
        _log.warning("the size of the %s is not known, so the fit is not checked", core.target.part)
    over = [
        f"{used[kind]:,g} {kind.upper()} of {limit:,g}"
        for kind, limit in available.items()
        if used.get(kind, 0) > limit
    ]
    if over:
        raise PulsegateError(
            f"{core.top} does not fit the {core.target.part}: it needs {', '.join(over)}. "
            "Lower target.sample_rate_hz, shrink the model or choose a larger target.part"
        )
