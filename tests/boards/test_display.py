import numpy as np
import pytest

from pulsegate.boards.display import Display, spectrum_lines


@pytest.mark.parametrize(("bins", "width"), [(1024, 80), (1000, 200), (30, 80), (16384, 40)])
def test_a_line_stands_at_its_energy_and_fits_the_terminal(bins, width):
    counts = np.full(bins, -0.01)  # a corrected spectrum can be negative
    counts[bins // 3] = 5000
    *rows, axis = spectrum_lines(counts, 0, bins, "keV", width)
    assert max(map(len, [*rows, axis])) <= width
    plot = rows[0].partition("│")[2]
    assert axis.split() == ["0", str(bins), "keV"]
    assert plot.strip() == "█"
    assert abs(plot.index("█") - len(plot) / 3) <= 1


def test_a_new_flag_is_logged_at_once_and_a_known_one_is_not(caplog, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    display = Display()
    display.show_progress("12 samples")
    for count in (1, 2):
        display.show_flags({"decay_lost": count})
    assert caplog.messages == ["FLAGGED: 1 decay_lost; 12 samples"]


def test_a_terminal_is_drawn_on_and_a_log_is_not(capsys, monkeypatch):
    for terminal in ("0", "1"):
        monkeypatch.setenv("TTY_COMPATIBLE", terminal)
        monkeypatch.setenv("TERM", "xterm")
        display = Display()
        display.show_spectrum(np.arange(100), 0, 50, "keV")
        display.show_progress("12 samples")
        display.close()
        shown = capsys.readouterr()
        assert not shown.out
        assert ("█" in shown.err and "12 samples" in shown.err) == (terminal == "1")
