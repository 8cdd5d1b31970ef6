"""A board's top level: its pins and clocks around the shell, with the files for its tools."""

import re
from contextlib import chdir
from pathlib import Path

from litex.build.generic_platform import GenericPlatform, IOStandard, Pins
from litex.build.io import DifferentialInput
from litex.gen import LiteXModule
from litex.soc.cores.clock import ECP5PLL
from litex_boards.platforms import radiona_ulx3s, redpitaya, tul_pynq_z2
from migen import ClockDomain, Constant, Instance, Signal

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.lowering import write_verilog

from ..catalogue import ADC_RATE_HZ, RED_PITAYA, SHELL, TEMPLATES, TOP, ULX3S, Board
from .bus import FROM_ARM, TO_ARM
from .clocks import Mmcm
from .shell import Shell

# The ADC's data change with the falling edge of its clock, 4 ns after the rising one. The margin of
# 0.6 ns is that of Red Pitaya's own constraint, taken both ways.
_ADC_CONSTRAINTS = """
set adc_clock [get_clocks -of_objects [get_ports clk125_p]]
set_property IOB TRUE [get_ports {adc_data_*}]
set_input_delay -min 3.400 -clock $adc_clock [get_ports {adc_data_*}]
set_input_delay -max 4.600 -clock $adc_clock [get_ports {adc_data_*}]
set_clock_groups -asynchronous -group [get_clocks -of_objects [get_nets adc_clk]] \
-group [get_clocks -of_objects [get_nets sys_clk]]
"""
_FCLK_HZ = 100e6  # as PYNQ's image sets it
_OLD_ESP32_GPIO0 = ("wifi_gpio0", 1, Pins("L2"), IOStandard("LVCMOS33"))  # before v3.1.6


def write_shell(core: Core, board: Board, folder: Path) -> list[Path]:
    """Write the shell, the core and its memory files, and return the Verilog files."""
    sources, shell = write_verilog(core, folder), Shell(core, board)
    verilog = _platform(board).get_verilog(shell, ios=shell.pins, name=SHELL)
    (folder / f"{SHELL}.v").write_text(_undated(verilog.main_source))
    return [*sources, folder / f"{SHELL}.v"]


def write_project(core: Core, board: Board, folder: Path, clock_mhz: float, baud: int) -> None:
    """Write all the Verilog and the constraints; for a Zynq, Vivado's script too."""
    folder, platform = folder.absolute(), _platform(board)
    write_shell(core, board, folder)
    for path in sorted(folder.iterdir()):
        platform.add_source(str(path), "verilog" if path.suffix == ".v" else "memory")
    if board != ULX3S:
        platform.toolchain.bitstream_commands.append(_script("close_timing"))
        platform.toolchain.additional_commands += [_script("bit_to_bin"), f"bit_to_bin {TOP}.bit"]
    try:
        with chdir(folder):  # LiteX moves there, and not back after an error
            top = _Top(platform, board, clock_mhz * 1e6, baud)
            platform.build(top, build_dir=".", build_name=TOP, run=False)
    except (ValueError, AssertionError) as error:  # how LiteX's PLLs refuse
        raise PulsegateError(
            f"the {board.name}'s PLL cannot make {clock_mhz:g} MHz: change target.clock_mhz"
        ) from error

    for unused in (f"build_{TOP}.sh", f"{TOP}.ys"):
        (folder / unused).unlink(missing_ok=True)
    (folder / f"{TOP}.v").write_text(_undated((folder / f"{TOP}.v").read_text()))
    if board != ULX3S:
        script = folder / f"{TOP}.tcl"
        portable = script.read_text().replace(f"{folder}/", "").replace(f"{folder.resolve()}/", "")
        script.write_text(portable + "\n")
    if board == RED_PITAYA:
        with (folder / f"{TOP}.xdc").open("a") as constraints:
            constraints.write(_ADC_CONSTRAINTS)


def _script(name: str) -> str:
    """LiteX passes each command through `str.format`."""
    return (TEMPLATES / f"{name}.tcl").read_text().replace("{", "{{").replace("}", "}}")


class _Top(LiteXModule):
    def __init__(self, platform: GenericPlatform, board: Board, clock_hz: float, baud: int) -> None:
        self.cd_sys, self.cd_adc = ClockDomain("sys"), ClockDomain("adc")
        codes, fclk = [Signal(14), Signal(14)], Signal(4)
        arm = {name: Signal(bits) for name, bits in (FROM_ARM | TO_ARM).items()}
        serial = platform.request("serial" if board == ULX3S else "usb_uart")
        if board == ULX3S:
            self.pll = ECP5PLL()
            self.pll.register_clkin(platform.request("clk25"), 25e6)
            self.pll.create_clkout(self.cd_sys, clock_hz, margin=1e-6)
            platform.add_extension([_OLD_ESP32_GPIO0])
            self.comb += platform.request_all("wifi_gpio0").eq(0b11)  # or the ESP32 resets the FPGA
        elif board == RED_PITAYA:
            adc, pair, source = platform.request("adc"), platform.request("clk125"), Signal()
            codes = [adc.data_a, adc.data_b]
            self.comb += adc.cdcs.eq(1)  # the ADC's duty-cycle stabiliser
            self.specials += DifferentialInput(pair.p, pair.n, source)
            self.pll = Mmcm(source, ADC_RATE_HZ, {self.cd_sys: clock_hz, self.cd_adc: ADC_RATE_HZ})
            for domain in (self.cd_sys, self.cd_adc):
                domain.clk.attr.add("keep")
        else:  # the board's own clock comes from its Ethernet PHY, which stops it with no link
            raw, source = Signal(name_override="fclk0"), Signal()
            self.comb += raw.eq(fclk[0])
            self.specials += Instance("BUFG", i_I=raw, o_O=source)
            platform.add_period_constraint(raw, 1e9 / _FCLK_HZ)
            self.pll = Mmcm(source, _FCLK_HZ, {self.cd_sys: clock_hz}, buffered=True)
        if board.has_arm:
            self.specials += Instance(
                "PS7",
                name="processors",
                attr={"keep"},
                o_FCLKCLK=fclk,
                i_MAXIGP0ACLK=self.cd_sys.clk,
                **{f"{'oi'[n in TO_ARM]}_MAXIGP0{n.upper()}": wire for n, wire in arm.items()},
            )
        self.comb += platform.request("user_led", 0).eq(self.pll.locked)
        self.specials += Instance(
            SHELL,
            name="shell",
            i_sys_clk=self.cd_sys.clk,
            i_sys_rst=self.cd_sys.rst,
            i_adc_clk=self.cd_adc.clk,
            i_adc_rst=self.cd_adc.rst,
            i_adc_first=codes[0],
            i_adc_second=codes[1],
            i_baud_step=Constant(round(2**32 * baud / clock_hz), 32),
            i_rx=serial.rx,
            o_tx=serial.tx,
            o_active=platform.request("user_led", 1),
            **{f"{'io'[name in TO_ARM]}_arm_{name}": wire for name, wire in arm.items()},
        )


def _platform(board: Board) -> GenericPlatform:
    if board == ULX3S:
        return radiona_ulx3s.Platform(device="LFE5U-85F")
    return (redpitaya if board == RED_PITAYA else tul_pynq_z2).Platform()


def _undated(verilog: str) -> str:
    """The same design must give the same text, for the cache and for users' version control."""
    return re.sub(r"(?m)^// (Date +:|LiteX sha1 :| Auto-Generated by LiteX on).*\n", "", verilog)
