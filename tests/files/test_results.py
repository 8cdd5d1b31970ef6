import csv

import numpy as np

from pulsegate.files.results import csv_line, result_table


def test_written_text_stays_text():
    line = csv_line(["=cmd()", 'a,"b"\nc', -1.5, None])
    assert list(csv.reader([line])) == [["'=cmd()", 'a,"b"\nc', "-1.5", ""]]


def test_every_value_reads_back_exactly(tmp_path):
    floats = np.array([0.1, 1e-7, -2.5e22, np.nan, -np.inf, 1700000000.123456])
    columns = {
        "record": np.arange(6, dtype=np.uint8),
        "x": floats,
        "single": floats.astype(np.float32),
        "good": floats > 0,
        "reason": np.array(["", "tail"] * 3),
        "rounded": floats,
    }
    with result_table(tmp_path / "r.csv", [], {"rounded": 2}) as table:
        for rows in (slice(0, 0), slice(0, None, 2), slice(1, None, 2)):
            table.add({name: values[rows] for name, values in columns.items()})
    with (tmp_path / "r.csv").open() as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["record"])
    assert [row["good"] + row["reason"] for row in rows[:3]] == ["1", "1tail", "0"]
    for name in ("x", "single"):
        assert np.array_equal([float(row[name]) for row in rows], columns[name], equal_nan=True)
    assert rows[5]["rounded"] == "1700000000.12"


def test_a_wide_table_reads_back_exactly(tmp_path):
    values = np.random.default_rng(0).normal(size=(4, 9))
    values[1, 2], values[3, 8] = np.nan, np.inf
    with result_table(tmp_path / "r.csv", []) as table:
        for rows in (slice(0, 0), slice(0, 1), slice(1, None)):
            table.add({f"x{i}": column for i, column in enumerate(values[rows].T)})
    read = np.loadtxt(tmp_path / "r.csv", delimiter=",", skiprows=1)
    assert np.array_equal(read, values, equal_nan=True)
