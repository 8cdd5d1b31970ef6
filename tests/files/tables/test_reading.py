import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulsegate.errors import PulsegateError
from pulsegate.files.tables import read_table
from support.waveform_files import saved


def table_of(folder, text):
    return read_table(saved(folder, "a.csv", text))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    values=st.integers(1, 4).flatmap(
        lambda width: st.lists(
            st.lists(st.integers(-(10**7), 10**7), min_size=width, max_size=width),
            min_size=8,
            max_size=20,
        )
    ),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", "|.", ",,"]),
    number_format=st.sampled_from(["{:.2f}", "{:+.8E}", "{:,.2f}"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], ["Run 7 of 2024-05-01, bench B", ""], ["# gain: 3.5"]]),
    bom=st.booleans(),
    quoted=st.booleans(),
    trailing=st.booleans(),
    blank_row=st.booleans(),
)
def test_however_it_is_saved_the_numbers_are_the_same(
    tmp_path_factory, values, marks, number_format, newline, title, bom, quoted, trailing, blank_row
):
    delimiter, decimal = marks
    expected = np.array(values) / 100
    swap = str.maketrans(".,", ",." if decimal == "," else ".,")
    names = list("abcd")[: expected.shape[1]]
    rows = [names, *([number_format.format(v).translate(swap) for v in row] for row in expected)]
    rows = [[f'"{cell}"' if quoted or delimiter in cell else cell for cell in row] for row in rows]
    lines = [delimiter.join(row) + delimiter * trailing for row in rows]
    if blank_row:
        lines.insert(3, delimiter * (len(names) - 1))
    text = "\ufeff" * bom + newline.join(title + lines) + newline
    table = table_of(tmp_path_factory.getbasetemp(), text)
    assert np.array_equal(table.values, expected)
    assert table.names == names and not table.notes


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("256,067\n250,067\n253,5\n", [[256.067], [250.067], [253.5]]),
        ("256,067\n250,067\n253,067\n", [[256.067], [250.067], [253.067]]),
        ("signal\n12,5\n11,25\n13,5\n", [[12.5], [11.25], [13.5]]),
        ("a\n0,00\n1.000,00\n1.000,50\n", [[0], [1000], [1000.5]]),
        ("a\n1,000.00\n0.00\n1,000.50\n", [[1000], [0], [1000.5]]),
        ("1.000,5\n2.000,7\n3.000,2\n", [[1, 5], [2, 7], [3, 2]]),
        ("a,b\n12,5\n11,25\n", [[12, 5], [11, 25]]),
        ("0,5\n1,25\n2,5\n", [[0, 5], [1, 25], [2, 5]]),
        ("0,5;1.234\n1,5;7\n", [[0.5, 1234], [1.5, 7]]),
        ("0,5;1 234\n1,5;\N{MINUS SIGN}7\n", [[0.5, 1234], [1.5, -7]]),
        ("0.5,on,3\n1.5,off,4\n", [[0.5, 3], [1.5, 4]]),
        ("0.5,3\n1.5,4,a remark\n2.5,5\n", [[0.5, 3], [1.5, 4], [2.5, 5]]),
    ],
)
def test_marks_are_told_apart_by_the_evidence(tmp_path, text, expected):
    assert table_of(tmp_path, text).values.tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("12,5\n11,25\n13,5\n", "two columns or one number"),
        ("a;b\n1;1,234\n2;17\n", "decimals or thousands"),
        ("a;b\n1;13.736\n2;13.733\n", "decimals or thousands"),
        ("t,v\n0.1,1\n0.2,NaN\n0.3,1\n", "line 3, column 2 is NaN"),
        ("t,v\n0.1,oops\n0.2,2\n0.3,1\n", "line 2, column 2 is `oops`"),
        ("t,v\n0.1,1\n0.2,,\n0.3,1\n", "line 3"),
        ("t,v\n0.1,1\n0.2,2,3\n0.3,1\n", "line 3 has 3 columns"),
        ("1\n2\n#N/A\n4\n", "line 3, column 1 is `#N/A`"),
        ("t,v\n,7\n0.2,2\n0.3,1\n0.4,1\n", "line 2, column 1 is empty"),
        ("t,v\n(0.1),7\n0.2,2\n0.3,1\n0.4,1\n", "line 2, column 1"),
        ("adc\nn/a\n2\n3\n", "line 2, column 1 is `n/a`"),
        ("1\n2\nnan\n", "line 3, column 1 is NaN"),
        ("1\n2\n9.9E+37\n", "line 3"),
        ("time,volts\n", "no rows of numbers"),
        ("\n \n", "empty"),
        ("1\n2\n".encode("utf-32"), "not .*text"),
    ],
)
def test_what_is_bad_or_ambiguous_is_named(tmp_path, text, cause):
    with pytest.raises(PulsegateError, match=cause):
        table_of(tmp_path, text)


def test_a_total_below_the_numbers_is_left_out_with_a_note(tmp_path):
    table = table_of(tmp_path, "e,n\n0.5,3\n1.5,4\n2.5,5\nTotal,12\n")
    assert table.values[:, 1].tolist() == [3, 4, 5] and "`Total`" in table.notes[0]


def test_a_long_file_loses_no_row_and_counts_its_lines(tmp_path):
    text = "n;v\n" + "".join(f"{i};{i},5\n" for i in range(60_000))
    assert np.array_equal(table_of(tmp_path, text).values[:, 1], np.arange(60_000) + 0.5)
    with pytest.raises(PulsegateError, match="line 60002, column 2"):
        table_of(tmp_path, text + "1;x\n")
