"""A folder of channels in place of a file: in parallel, past a bad one, and resumable."""

from .array import process_array
from .channels import (
    any_design,
    channel_design,
    channel_files,
    is_array_design,
    is_one_channel,
    whole_array,
)

__all__ = [
    "any_design",
    "channel_design",
    "channel_files",
    "is_array_design",
    "is_one_channel",
    "process_array",
    "whole_array",
]
