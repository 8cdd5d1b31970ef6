"""The table of a network's error and saturation, layer by layer."""

from collections.abc import Mapping, Sequence
from typing import Any

from .page import Page


def layer_table(page: Page, layers: Sequence[Mapping[str, Any]]) -> None:
    """`layers` are the rows of `network.diagnosis.layer_errors`."""
    rows = [
        {
            "Layer": row["layer"],
            "Format": row["format"],
            "RMS error": row["rms_error"],
            "Greatest error": row["max_error"],
            "Saturated (%)": 100 * row["saturated"],
        }
        for row in layers
    ]
    page.table(rows, "A value is saturated if it is at an end of its range, other than zero.")
