"""Tables of numbers as instruments and spreadsheets save them."""

from .damage import rises_evenly
from .reading import Table, read_table

__all__ = ["Table", "read_table", "rises_evenly"]
