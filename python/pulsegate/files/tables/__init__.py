"""Tables of numbers as instruments and spreadsheets save them, and CSV as they read it."""

from .damage import rises_evenly
from .reading import Table, open_text, read_table, text_blocks

__all__ = ["Table", "open_text", "read_table", "rises_evenly", "text_blocks"]
