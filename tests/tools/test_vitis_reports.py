import shutil

import pytest

from pulsegate.errors import PulsegateError
from pulsegate.tools.vitis_reports import read_report, register_offsets, slow_pipelines_in_log

MEDIAN = "vitis-2024.1-median", "MedianFilter"
DATAFLOW = "vitis-2021.2-dataflow-axis", "ModelComposerDesign"
FREE_RUNNING = "vitis-2020.1-axis-ctrl-none", "polar_clip"
VIVADO = "vivado-2020.1-hls4ml", "myproject"


@pytest.mark.parametrize(
    ("source", "periods_ns", "clocks", "lut_ff_dsp_bram36"),
    [
        (MEDIAN, (10, 6.756), (2, 1), (527, 115, 0, 0)),
        (DATAFLOW, (5, 3.650), (20690, 20688), (3061, 1820, 0, 1.5)),
        (FREE_RUNNING, (10, 3.300), (18, 19), (1222, 213, 5, 1)),
        (VIVADO, (5, 4.049), (10, 8), (2532, 7969, 73, 0)),
    ],
)
def test_real_reports(data_folder, source, periods_ns, clocks, lut_ff_dsp_bram36):
    report = read_report(data_folder / "vitis-reports" / source[0], source[1])
    assert report.version in source[0]
    assert (report.target_ns, report.estimated_ns) == periods_ns
    assert (report.latency, report.interval) == clocks
    assert tuple(report.resources[k] for k in ("lut", "ff", "dsp", "bram36")) == lut_ff_dsp_bram36
    assert report.slack_ns >= 0
    assert report.slow_pipelines == {}


@pytest.mark.parametrize(
    ("source", "tag", "name"),
    [
        (FREE_RUNNING, "PipelineII", "VITIS_LOOP_71_1"),
        (DATAFLOW, "PipelineII", "VITIS_LOOP_371_1_VITIS_LOOP_372_2"),
        (MEDIAN, "PipelineInitiationInterval", "MedianFilter"),
    ],
)
def test_a_missed_ii_is_found_in_a_real_report(data_folder, tmp_path, source, tag, name):
    folder = shutil.copytree(data_folder / "vitis-reports" / source[0], tmp_path / "report")
    for path in folder.glob("*.xml"):
        text = path.read_text()
        path.unlink()
        path.write_text(text.replace(f"<{tag}>1<", f"<{tag}>3<"))
    assert read_report(folder, source[1]).slow_pipelines[name] == 3


@pytest.mark.parametrize("text", ["<profile>", "<profile></profile>"])
def test_a_damaged_report_is_one_clear_error(tmp_path, text):
    (tmp_path / "top_csynth.xml").write_text(text)
    with pytest.raises(PulsegateError, match="cannot read the reports"):
        read_report(tmp_path, "top")


def test_a_missed_ii_is_found_in_the_log():
    log = (
        "[HLS 200-1470] Pipelining result : Target II = 1, Final II = 1, Depth = 2, loop 'a'\n"
        "[HLS 200-1470] Pipelining result : Target II = 1, Final II = 12, Depth = 5, loop 'b'\n"
        "[SCHED 204-61] Pipelining result : Target II = 1, Final II = 2, Depth = 3.\n"
    )
    assert slow_pipelines_in_log(log) == {"b": 12, "a pipeline": 2}


def test_register_offsets_of_both_tools():
    header = """#define XTES_CONTROL_ADDR_DESIGN_ID_DATA 0x10
    #define XTES_CONTROL_BITS_DESIGN_ID_DATA 32
    #define XTES_CONTROL_ADDR_DESIGN_ID_CTRL 0x14
    #define XTES_CONTROL_ADDR_APPLY_V_DATA   0x020"""
    assert register_offsets(header) == {"design_id": 0x10, "apply": 0x20}
