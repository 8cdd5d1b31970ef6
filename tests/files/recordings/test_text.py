import tracemalloc

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from support.waveform_files import pulses, saved

RECORDS = pulses()
VOLTS = RECORDS[0] / 1e4


def rows(template, values=VOLTS):
    return "".join(template.format(i=i, t=(i - 4) * 2e-9, v=v) for i, v in enumerate(values))


def lines(table, mark=","):
    return "".join(mark.join(map(str, row)) + "\n" for row in table)


OSCILLOSCOPES = {
    "bare": rows("{t:.3e},{v}\n"),
    "keysight": "x-axis,1\nsecond,Volt\n" + rows("{t:+.5E},{v:+.5E}\n"),
    "tektronix": "Model,MSO54\nRecord Length,40\nSample Interval,2e-9\n\nTIME,CH1\n"
    + rows("{t:.4e},{v}\n"),
    "old tektronix": "".join(
        f"{setting},,{line}"
        for setting, line in zip(
            ["Record Length,4.0e+01", "Source,CH1", "Vertical Units,V"] + [","] * 37,
            rows("{t:.12f},  {v},\n").splitlines(keepends=True),
            strict=True,
        )
    ),
    "rigol": "X,CH1,Start,Increment,\nSequence,Volt,-8.0e-09,2.0e-09\n" + rows("{i},{v},\n"),
    "lecroy": "LECROYHDO6104,4021,Waveform\nSegments,1,SegmentSize,40\nSegment,TrigTime,Since\n"
    "#1,02-Mar-2021 10:00:00,0\nTime,Ampl\n" + rows("{t:.4e},{v}\n"),
    "picoscope": "Time;Channel A\n(ns);(V)\n\n"
    + "".join(f"{2 * i},00;{v:.5f}\n".replace(".", ",") for i, v in enumerate(VOLTS)),
    "siglent": "Record Length,Analog:40\nSample Interval,CH1:0.000000002\nVertical Units,CH1:V,,,\n"
    "Source,CH1\nSecond,Volt\n" + rows("{t: .11f},{v}\n"),
    "headed by its unit": "sec,Volt\n" + rows("{t: .11f},{v}\n"),
    "infiniium": "Revision:,0\nXInc:,2E-9\nXUnits:,second\nMin Bandwidth:,0\nData:\n"
    + rows("{t:.8E},{v:.5E}\n"),
    "infiniium, volts only": "Revision:,0\nXInc:,2E-9\nData:\n" + rows("{v:.5E}\n"),
    "rigol dho": "CH1V,t0 =-8.000000e-09, tInc = 2.000000e-09,\n" + rows("{v:+.6E},,\n"),
    "a stated rate": "Sample Rate,500 MSa/s\nindex,v\n" + rows("{i},{v}\n"),
    "a stated period in its unit": "# sampling period (ns): 2\n" + rows("{v}\n"),
    "a unit in the next cell": "Sample Interval;2,0;ns\n\nv\n" + rows("{v}\n"),
    "another language": "Tiempo (ns),Señal\n"
    + "".join(f"{2 * i},{v}\n" for i, v in enumerate(VOLTS)),
    "time after an index": "n,delay [s],v\n" + rows("{i},{t},{v}\n"),
    "spaces in headings": "Elapsed time (ns)  Channel A (V)\n"
    + "".join(f"{2 * i}.0  {v}\n" for i, v in enumerate(VOLTS)),
    "a thinned file": "Sample Interval,2e-10\nTIME,CH1\n" + rows("{t:.4e},{v}\n"),
    "savetxt": "# time (s) signal\n".replace(" (s)", "_s") + rows("{t:.18e} {v:.18e}\n"),
    "pandas": ",time,signal\n" + rows("{i},{t},{v}\n"),
}


@pytest.mark.parametrize("name", OSCILLOSCOPES)
def test_oscilloscopes_give_the_same_stream(tmp_path, name):
    recording = open_recording(saved(tmp_path, "scope.csv", OSCILLOSCOPES[name]))
    assert recording.samples == pytest.approx(VOLTS)
    assert recording.sample_period_s == pytest.approx(2e-9, abs=0)
    assert not recording.notes


def test_an_analysers_counts_are_not_taken_for_samples(tmp_path):
    with pytest.raises(PulsegateError, match="holds a spectrum"):
        open_recording(saved(tmp_path, "a.mca", "<<DATA>>\n" + "5\n" * 64 + "<<END>>\n"))


def test_columns_are_channels(tmp_path):
    path = saved(tmp_path, "a.csv", "Time,CH1,CH2\n" + rows("{t},0.5,{v}\n"))
    for channel in ("CH2", "ch2", 2):
        assert open_recording(path, channel).samples == pytest.approx(VOLTS)
    with pytest.raises(PulsegateError, match=r"--channel: CH1, CH2$"):
        open_recording(path)


@pytest.mark.parametrize(
    "text",
    [
        lines(RECORDS[0][:, None]),
        lines(RECORDS[:1]),
        "sample\n" + lines(RECORDS[0][:, None]),
        "Sample,ADC\n" + lines(enumerate(RECORDS[0])),
        lines(enumerate(RECORDS[0])),
    ],
)
def test_whole_numbers_are_a_stream_of_codes(tmp_path, text):
    recording = open_recording(saved(tmp_path, "a.txt", text))
    assert np.array_equal(recording.samples, RECORDS[0]) and recording.samples.dtype.kind == "i"
    assert recording.sample_period_s is None


TRIGGERED = {
    "a record a line": lines(RECORDS),
    "named samples": lines([["event", *(f"s{i}" for i in range(40))]])
    + lines([i, *row] for i, row in enumerate(RECORDS)),
    "pandas": lines([["", *range(40)]]) + lines([i, *row] for i, row in enumerate(RECORDS)),
    "numbered columns": lines([range(40), *RECORDS]),
    "a record a column": "time,pulse 1,pulse 2,pulse 3,pulse 4,pulse 5\n"
    + lines([i, *row] for i, row in enumerate(RECORDS.T)),
    "time restarts": "Time,Ampl\n" + "".join(rows("{t},{v}\n", row) for row in RECORDS),
    "time jumps": lines((i + i // 40 * 999, v) for i, v in enumerate(RECORDS.ravel())),
    "record numbers": "event,adc\n" + lines((i // 40, v) for i, v in enumerate(RECORDS.ravel())),
    "blank lines": "\n".join(rows("{v}\n", row) for row in RECORDS),
    "double spacing": "\n".join(rows("{v}\n", row) for row in RECORDS).replace("\n", "\r\r\n"),
    "titles": "".join(f"Event {i}\n" + rows("{v}\n", row) for i, row in enumerate(RECORDS)),
    "comments": "".join(f"# event {i}\n" + rows("{v}\n", row) for i, row in enumerate(RECORDS)),
}


@pytest.mark.parametrize("name", TRIGGERED)
def test_triggered_records_are_never_joined(tmp_path, name):
    recording = open_recording(saved(tmp_path, "a.csv", TRIGGERED[name]))
    assert np.array_equal(recording.samples, RECORDS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t,v\n" + rows("{t},{v}\n", VOLTS[:9]) + rows("{t},{v}\n"), "pieces differ in length"),
        ("t,v\n" + rows("{t:.4e},{v}\n").replace("2.0000e-08", "#"), "from 1.8e-08 to 2.2e-08"),
        (lines((i + (i > 19), v) for i, v in enumerate(VOLTS)), "gap in time, from 19 to 21"),
        ("Time (mus),v\n" + rows("{t},{v}\n"), "`mus` is not a known unit of time"),
        ("time_tdc,v\n" + rows("{t},{v}\n"), "`tdc` is not a known unit of time"),
        ("Position (mm),v\n" + rows("{t},{v}\n"), "`mm` is not a known unit of time"),
        ("dt = 4 jiffs\n" + rows("{v}\n"), "`jiffs` is not a known unit of time"),
        ("t,v\n" + rows("-{i},{v}\n"), "run backwards"),
        ("Time,CH1\n" + rows("{t},\n"), "none of samples"),
        ("energy_kev,counts\n" + rows("{i},{v}\n"), "holds a spectrum"),
        ("Copyright 2023 by somebody\nwho wrote these lines of prose.\n", "no rows of numbers"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(PulsegateError, match=cause):
        open_recording(saved(tmp_path, "a.csv", text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("heading", "seconds"),
    [
        *((h, 1e-6) for h in ("Time (usec)", "time (µs)", "TIME [US]", "t/µs", "TimeUs")),
        *((h, 1e-9) for h in ("time in nanoseconds", "time_ns", "Time (ns) - Plot 0")),
        ("Time (min)", 60),
        ("TIME (MS)", 1e-3),
        ("Time", 1),
        ("Time (samples)", None),
        ("Tiempo", None),
    ],
)
def test_a_time_unit_in_any_spelling_and_encoding(tmp_path, heading, seconds, encoding):
    text = f"{heading},adc\r\n" + lines((i / 8, v) for i, v in enumerate(RECORDS[0]))
    recording = open_recording(saved(tmp_path, "a.csv", text.encode(encoding)))
    assert np.array_equal(recording.samples, RECORDS[0])
    assert recording.sample_period_s == (seconds and pytest.approx(seconds / 8, abs=0))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_encoding_may_first_show_at_the_end_of_a_long_file(tmp_path, encoding):
    text = "1000\n" * 60_000 + "# at 25 °C\n"
    assert len(open_recording(saved(tmp_path, "a.csv", text.encode(encoding))).samples) == 60_000


@pytest.mark.parametrize("digits", [0, 1])
def test_rounded_times_are_not_gaps(tmp_path, digits):
    text = "t (ns),v\n" + "".join(f"{i * 1.25:.{digits}f},{i % 7}\n" for i in range(401))
    assert open_recording(saved(tmp_path, "a.csv", text)).sample_period_s == pytest.approx(1.25e-9)


@pytest.mark.parametrize("template", ["{t:.4e},{v:.4e}\n", "{t:.4e},{v:.6f}\n", "{v:.4E}\n"])
def test_text_cut_inside_its_last_row_gives_the_rows_before(tmp_path, template):
    text = rows(template)
    start = text.rindex("\n", 0, -1) + 1
    for size in range(start, len(text) + 1):
        recording = open_recording(saved(tmp_path, "a.csv", text[:size]))
        whole = size >= len(text) - 1
        assert recording.samples == pytest.approx(VOLTS[: 39 + whole]), text[start:size]
        assert bool(recording.notes) == (size > start and not whole)


@pytest.mark.parametrize("cell", ["{} ", "{},5;", '"{},5",'])
def test_one_long_line_takes_no_more_memory_than_a_column(tmp_path, cell):
    codes = np.resize(RECORDS, 200_000)
    peaks = []
    for text in (lines(codes[:, None]), "# run 7, bench B\n" + "".join(map(cell.format, codes))):
        path = saved(tmp_path, "a.csv", text + "\n")
        tracemalloc.start()
        samples = open_recording(path).samples
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert np.array_equal(samples, codes + 0.5 * ("5" in cell)) and peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("name", [*OSCILLOSCOPES, "one column"])
def test_layouts_as_windows_saves_them(tmp_path, name, encoding):
    text = OSCILLOSCOPES.get(name, rows("{v}\n")).replace("(ns);", "(µs);").replace("\n", "\r\n")
    recording = open_recording(saved(tmp_path, "scope.dat", text.encode(encoding)))
    period_s = {"picoscope": 2e-6, "one column": None}.get(name, 2e-9)
    assert recording.samples == pytest.approx(VOLTS)
    assert recording.sample_period_s == (period_s and pytest.approx(period_s, abs=0))


@pytest.mark.parametrize("title", ["Sample Rate,250", "dt,4", "# dt 5 was the last setting tried"])
def test_a_title_that_is_no_sure_period_gives_none(tmp_path, title):
    text = f"{title}\nv\n" + rows("{v}\n")
    assert open_recording(saved(tmp_path, "a.csv", text)).sample_period_s is None


def test_titles_at_any_interval_part_records(tmp_path):
    text = "".join(f"Event {i}\n" + rows("{v}\n", RECORDS[i % 5]) for i in range(100))
    assert open_recording(saved(tmp_path, "a.csv", text)).samples.shape == (100, 40)
