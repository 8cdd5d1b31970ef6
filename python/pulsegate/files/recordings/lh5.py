"""What h5py alone cannot read of LEGEND's LH5: encoded waveforms, and compression such as zstd.

The libraries for these are an extra, and take seconds to import, so only a file that needs them
loads them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.spooling import spool

from .reading import check_length, extra_library, require_all_equal
from .recording import row_slices


def load_filters(dataset: Any) -> Any:
    """The dataset, with whatever decompresses it loaded."""
    from h5py import h5z

    settings = dataset.id.get_create_plist()
    if not all(h5z.filter_avail(settings.get_filter(i)[0]) for i in range(settings.get_nfilters())):
        extra_library("hdf5plugin", "lh5", f"the compression of {dataset.name} needs a plug-in")
    return dataset


class CodedWaveforms:
    """A waveform table's `values`, where that is a group: encoded, or a vector of vectors."""

    ndim = 2

    def __init__(self, group: Any) -> None:
        self.name, self.parent, self.shape = group.name, group.parent, group.parent["dt"].shape[:1]

    def decoded(self) -> np.ndarray:
        if not self.shape or not self.shape[0]:
            raise PulsegateError(f"no samples: {self.name} is empty")
        return spool(self._chunks())

    def _chunks(self) -> Iterator[np.ndarray]:
        group = self.parent["values"]
        if "decoded_size" in group:
            lengths = np.atleast_1d(load_filters(group["decoded_size"])[()])
        elif "cumulative_length" in group:
            ends = load_filters(group["cumulative_length"])[()]
            lengths = np.diff(ends.astype(np.int64), prepend=0)
        else:
            raise PulsegateError(f"{self.name} is neither an array nor encoded as LH5 does it")
        require_all_equal(lengths, "samples")
        lh5 = extra_library("lh5", "lh5", f"{self.name} is encoded")
        length = check_length(int(lengths[0]))
        for rows in row_slices(self.shape[0], length):
            try:
                part = lh5.read(self.name, group.file, rows.start, rows.stop - rows.start)
            except Exception as error:  # its own classes derive from nothing narrower
                raise PulsegateError(f"{self.name} cannot be decoded: {error}") from error
            flat = getattr(part, "flattened_data", part).nda
            yield flat.reshape(rows.stop - rows.start, length)
