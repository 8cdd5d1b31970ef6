"""A bad cell is an error wherever it is, and a title or a total is not a bad cell."""

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from pulsegate.files.spectra import read_spectrum
from support.waveform_files import pulses, saved

RECORDS = pulses()
SAMPLES = RECORDS[0]
LAYOUTS = {  # headings and rows
    "one column": ([], [[v] for v in SAMPLES]),
    "one named column": ([["adc"]], [[v] for v in SAMPLES]),
    "time and signal": ([["t", "v"]], [[f"{i / 500:.4f}", v] for i, v in enumerate(SAMPLES)]),
    "two channels": ([["a", "b"]], RECORDS[:2].T.tolist()),
    "a record a line": ([], RECORDS.tolist()),
    "spectrum": ([["energy_kev", "counts"]], [[i + 10.5, v] for i, v in enumerate(SAMPLES)]),
}
COLUMN = "".join(f"{v}\n" for v in SAMPLES)


def read(folder, layout, rows, mark=","):
    text = "".join(mark.join(map(str, row)) + "\n" for row in LAYOUTS[layout][0] + rows)
    path = saved(folder, "a.csv", text)
    if layout == "spectrum":
        return read_spectrum(path).counts
    return open_recording(path, "a" if layout == "two channels" else None).samples


@pytest.mark.parametrize("mark", ",; \t")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_garbled_cell_is_never_passed_over(tmp_path, layout, mark):
    headings, rows = LAYOUTS[layout]
    assert np.array_equal(read(tmp_path, layout, rows, mark).ravel()[:40], SAMPLES)
    for row in (0, len(rows) // 2, len(rows) - 1):
        for column in {0, len(rows[0]) - 1}:
            for damage in ("about {}", "{}x", "1O23", "\ufffd{}", "-", "#VALUE!", "1_0"):
                damaged = [list(cells) for cells in rows]
                damaged[row][column] = damage.format(rows[row][column])
                with pytest.raises(PulsegateError, match=rf"line {len(headings) + row + 1}\b"):
                    read(tmp_path, layout, damaged, mark)


@pytest.mark.parametrize("empty", ["", '""'])
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "a record a line"])
def test_an_emptied_row_is_not_closed_up(tmp_path, layout, empty):
    headings, rows = LAYOUTS[layout]
    with pytest.raises(PulsegateError, match=f"line {len(headings) + 8} is empty"):
        read(tmp_path, layout, [*rows[:7], [empty] * len(rows[0]), *rows[8:]])


@pytest.mark.parametrize("layout", ["time and signal", "spectrum"])
def test_an_axis_shows_that_an_empty_row_lost_nothing(tmp_path, layout):
    rows = LAYOUTS[layout][1]
    assert np.array_equal(read(tmp_path, layout, [*rows[:7], ["", ""], *rows[7:]]), SAMPLES)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("adc\n\n" + COLUMN, "line 2, column 1 is empty"),
        ('""\n' + COLUMN, "line 1, column 1 is empty"),
        ("0\n" + COLUMN[-60:], "may be headings"),
        (COLUMN.replace("\n", "\n\n").replace("1006", "", 1), "line 4 is empty"),
        (COLUMN.replace("\n", ",").replace("1006", "", 1), "column 2 is among the samples"),
        ("1O01," + COLUMN.replace("\n", ","), "line 1, column 1 is `1O01`"),
        ("t,v\n0.1,7\n0.2,12 5\n0.3,9\n", "line 3, column 2 is `12 5`"),
        ("t,v\n0.1 ms,700\n0.2 ms,800\n0.1 ms,900\n", "line 2, column 1 is `0.1 ms`"),
        ("t,v\n0.1 ms,7\n0.2 ms,8\n0.1 ms,9\n", "line 2, column 2 is `ms,7`"),
        ("t,state,v\n(0.1),on,7\n0.2,on,8\n0.3,off,9\n", "line 2, column 1 is `.0.1.`"),
        ("t,state,v\n0.1,on,7\n0.2,on,8\nabout 0.3,on,9\n", "line 4, column 1"),
        (f"# event 1\n{COLUMN}# event 2\n{COLUMN}{COLUMN}", "pieces differ in length"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_what_would_shift_or_join_samples_is_refused(tmp_path, text, cause):
    with pytest.raises(PulsegateError, match=cause):
        open_recording(saved(tmp_path, "a.csv", text))


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{title}\n{COLUMN}"
            for title in (
                *("", "CH1", "C1", "Channel 1000", "Run 7\n", "Cs-137", "2024-05-01", "(mV)"),
                *("Samples: 1000", "adc\n-----", "# 1000", "Bias set to 1000 V"),
            )
        ),
        *(COLUMN + footer for footer in ("\n\n", "END\n", "Mean 1020\n", "\x1a")),
        f"adc\n{COLUMN}".replace("\n", "\r\r\n"),
        COLUMN.replace("\n", "\n# a remark\n", 1),
    ],
    ids=lambda text: repr(text[:14] + text[-9:]),
)
def test_titles_totals_and_spacing_change_nothing(tmp_path, text):
    assert np.array_equal(open_recording(saved(tmp_path, "a.csv", text)).samples, SAMPLES)
