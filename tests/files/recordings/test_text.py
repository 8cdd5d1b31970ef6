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
