"""One look for every plot, drawn without pyplot so that no display or global state is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH_INCHES = 10.0
_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.25,
    "legend.fontsize": "small",
    "lines.linewidth": 1.1,
    "savefig.dpi": 120,
}


@contextmanager
def styled_figure(height: float) -> Iterator["Figure"]:
    """A figure to draw on and save within the block."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        yield Figure((WIDTH_INCHES, height), layout="constrained")


def keep_labels_plain(figure: "Figure") -> None:
    """Stop a `$` in a file's name being read as mathematics. Log axes' ticks still need that."""
    from matplotlib.text import Text

    labels = [*figure.texts]
    for axes in figure.axes:
        labels += [axes.xaxis.label, axes.yaxis.label]
        labels += [child for child in axes.get_children() if isinstance(child, Text)]
    for legend in [*figure.legends, *(axes.get_legend() for axes in figure.axes)]:
        labels += legend.get_texts() if legend else []
    for label in labels:
        label.set_parse_math(False)
