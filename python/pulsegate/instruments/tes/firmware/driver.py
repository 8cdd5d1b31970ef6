"""What a TES core's driver gains. This text is copied into it, so it may use only NumPy."""

from typing import Any

import numpy as np


class LoadedSettings:
    """A core for one channel has its threshold and rails as registers. A load sets those too."""

    REGISTERS: Any
    set: Any

    def load_weights(self, weights: Any, channel: "int | None" = None) -> None:
        """Give the core new weights from its next record on, with their threshold and rails.

        `weights` is a weights.npy from `pulsegate hls` or `pulsegate weights`, or the array in it.
        Raises ValueError if the core refuses them; its old weights stay in use.
        """
        pieces = weights if isinstance(weights, np.ndarray) else np.load(weights)
        super().load_weights(pieces, channel)  # type: ignore[misc]
        low, high, flat_span, switches, *_, lower, upper = pieces.ravel()[:12].tolist()
        offset = 32768 * self.REGISTERS["low_code"].signed
        self.set(threshold=lower | upper << 16, negative=switches & 1, flat_span=flat_span,
                 low_code=low - offset, high_code=high - offset)  # fmt: skip


class ChannelCounters:
    """Reads an array's counters for one channel."""

    get: Any
    set: Any
    _wait_for: Any

    def channel_counters(self, channel: int) -> "dict[str, int]":
        """Its records, the triggers that it had no room for, and its live frames."""
        if not 0 <= channel < self.get("channels"):
            raise ValueError(f"there is no channel {channel}")
        self.set(counted_channel=channel)
        self._wait_for(lambda: self.get("counters_of") == channel, "the counters do not come")
        return {name: self.get(f"channel_{name}") for name in ("records", "missed", "live_frames")}
