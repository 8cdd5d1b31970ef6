"""Moved to `files.results`."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from pulsegate.files import results
from pulsegate.files.inputs import Source
from pulsegate.files.results import Columns, ResultTable

__all__ = ["Columns", "ResultTable", "result_table"]


def result_table(
    out: Path | None, inputs: Sequence[Source], formats: Mapping[str, str] | None = None
) -> AbstractContextManager[ResultTable]:
    return results.result_table(out, inputs)
