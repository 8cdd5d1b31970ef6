"""The self-contained HTML page and the summary.json that `compare` writes."""

from .layers import layer_table
from .page import REPORT_FILES, Page

__all__ = ["REPORT_FILES", "Page", "layer_table"]
