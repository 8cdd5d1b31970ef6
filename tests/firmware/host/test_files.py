import subprocess
import sys

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Field, Kernel, Register, Stream, Word
from pulsegate.firmware.host.files import datasheet, driver_class, write_host_files
from pulsegate.tools import toolchain

AWKWARD = 'ends */ a /* comment | a """string""" \\\nand a line'


@pytest.fixture
def core():
    fields = [
        Field("number", AWKWARD, beats=2),
        Field("heights", "pulse heights", count=2, signed=True, scale=0.25),
    ]
    registers = [
        Register("apply", Word(1), "adopt the settings", True, 1),
        Register("baseline", Word(12, True), AWKWARD, True, -5),
        Register("length", Word(32), "samples a frame", True, 4_000_000_000),
        Register("frames", Word(20), "frames so far", False),
    ]
    samples = Stream("samples", Word(16), framed=True)
    results = Stream("results", Word(16), framed=True, fields=fields)
    core = Core("probe")
    core.add(Kernel("only", "pg::only", "base.hpp", [samples], [results], registers))
    return core


class Registers:
    """Stands where PYNQ's MMIO would, and notes each write."""

    def __init__(self, core):
        self.names = {offset: register.name for offset, register in core.register_map.items()}
        self.values = {"design_id": core.design_id}
        self.writes = []

    def read(self, offset):
        return self.values.get(self.names[offset], 0)

    def write(self, offset, value):
        assert type(value) is int and 0 <= value < 2**32
        self.values[self.names[offset]] = value
        self.writes.append((self.names[offset], value))


def test_load_writes_the_settings_between_two_writes_of_apply(core):
    mmio = Registers(core)
    driver = driver_class(core)(mmio)
    driver.load(length=np.int64(7))
    assert mmio.writes == [("apply", 0), ("baseline", 0xFFB), ("length", 7), ("apply", 1)]
    assert driver.get("baseline") == -5


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"baseline": 2048}, ValueError, "baseline must be from -2048 to 2047, not 2048"),
        ({"length": -1}, ValueError, "length must be from 0 to 4294967295"),
        ({"frames": 0}, ValueError, "no setting frames; it has apply, baseline, length"),
        ({"length": 2.5}, TypeError, "integer"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(core, change, error, message):
    mmio = Registers(core)
    with pytest.raises(error, match=message):
        driver_class(core)(mmio).load(**change)
    assert mmio.writes == []


def test_another_design_is_refused(core):
    mmio = Registers(core)
    mmio.values["design_id"] ^= 1
    with pytest.raises(RuntimeError, match="use the driver that was built with the bitstream"):
        driver_class(core)(mmio)


def test_counters_are_read_by_name(core):
    mmio = Registers(core)
    mmio.values["frames"] = 12
    assert driver_class(core)(mmio).counters() == {"frames": 12}


def test_a_dma_buffer_decodes_as_an_array_or_as_bytes(core):
    driver = driver_class(core)
    assert driver.buffer_format("results") == (4, np.uint16)
    beats = np.array([1, 2, 0xFFFE, 6], np.uint16)
    for buffer in (beats, beats.tobytes()):
        fields = driver.decode("results", buffer, physical=True)
        assert fields["number"].tolist() == [0x20001]
        assert fields["heights"].tolist() == [[-0.5, 1.5]]


def test_the_driver_needs_only_numpy(core, tmp_path):
    write_host_files(core, tmp_path)
    script = (
        "import sys; sys.modules['pulsegate'] = None; from probe_driver import Driver;"
        "print(Driver.decode('results', [5, 0, 0, 0])['number'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"[5]\n"


class Halving:
    def halve_length(self):
        self.set(length=self.get("length") // 2)


def test_a_core_adds_its_own_methods_and_files(core, tmp_path):
    core.driver_parts, core.host_files = [Halving], {"weights/first.bin": b"1"}
    write_host_files(core, tmp_path / "host")
    assert (tmp_path / "host/weights/first.bin").read_bytes() == b"1"
    driver = driver_class(core)(Registers(core))
    driver.halve_length()
    assert (driver.get("length"), driver.get("baseline")) == (2_000_000_000, -5)

    core.host_files = {"../beside.bin": b"1"}
    with pytest.raises(PulsegateError, match="outside the driver's folder"):
        write_host_files(core, tmp_path / "host")


def test_load_leaves_an_immediate_register_alone(core):
    select = Register("select", Word(8), "chooses a channel", True, immediate=True)
    core.add(Kernel("other", "pg::other", "base.hpp", [], [], [core.registers[0], select]))
    mmio = Registers(core)
    driver = driver_class(core)(mmio)
    driver.set(select=3)
    assert mmio.writes == [("select", 3)]
    driver.load()
    assert driver.get("select") == 3


def test_the_c_header_loads_what_the_python_driver_loads(core, tmp_path):
    write_host_files(core, tmp_path)
    (tmp_path / "main.c").write_text(
        """#include <stdio.h>
        #include "probe_registers.h"
        int main(void) {
          uint32_t base[64] = {0};
          probe_settings settings = PROBE_DESIGN_SETTINGS;
          printf("%d ", probe_load(base, &settings));
          base[PROBE_DESIGN_ID_OFFSET / 4] = PROBE_DESIGN_ID_VALUE;
          printf("%d ", probe_load(base, &settings));
          settings.baseline = -2049;
          printf("%d %d", probe_load(base, &settings), PROBE_RESULTS_HEIGHTS_BEAT);
          for (int i = 0; i < 64; ++i) printf(" %u", base[i]);
          return 0;
        }"""
    )
    strict = ["-x", "c", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
    subprocess.run([toolchain.compiler().program, *strict, "main.c"], cwd=tmp_path, check=True)
    printed = list(map(int, subprocess.check_output(tmp_path / "a.out").split()))

    mmio = Registers(core)
    driver_class(core)(mmio).load()
    assert printed[:4] == [-1, 0, -2, 2]
    assert printed[4:] == [mmio.read(o) if o in mmio.names else 0 for o in range(0, 256, 4)]


def report(flow):
    return {
        "flow": flow,
        "resources": dict.fromkeys(["lut", "ff", "dsp", "bram36"], 1),
        **dict.fromkeys(["clocks_per_sample", "latency_clocks", "adc_stalls"]),
        "startup_clocks": 16400,
        "measured_by": dict.fromkeys(["resources", "clocks"], "a tool"),
    }


def test_the_datasheet_has_one_row_for_each_register(core):
    rows = datasheet(core, report("open")).splitlines()
    for offset, register in core.register_map.items():
        [row] = [row for row in rows if row.startswith(f"| 0x{offset:02X} | `{register.name}` |")]
        assert row.replace("\\|", "").count("|") == 7


def test_the_datasheet_says_what_an_integrator_needs(core):
    core.notes.append("A bin is 2.5 keV.")
    core.stream("samples").meaning = "ADC codes; TLAST ends a record"
    text = datasheet(core, report("open"))
    for fact in (
        "| `samples` | in | 16 | 16 | taken; see the meaning | ADC codes; TLAST ends a record |",
        "| `results` | out | 16 | 16 | on the last of every 4 beats | packets, as below |",
        "first sample taken | 16,400 clocks |",
        "low for at least 16 clocks",
        "7 address bits, so it spans 128 bytes",
        "A bin is 2.5 keV.",
        "Settings reset to the design's values",
    ):
        assert fact in text
    assert "Settings reset to 0" in datasheet(core, report("vitis-run"))
