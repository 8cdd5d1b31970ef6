"""What a TES core's driver gains. This text is copied into it, so it may use only NumPy."""

from typing import Any

import numpy as np


class WeightLoader:
    """Loads the weights that `pulsegate train` wrote, while the core runs."""

    REGISTERS: Any
    _mmio: Any
    get: Any
    set: Any

    def load_weights(self, weights: Any, channel: "int | None" = None) -> None:
        """Give one channel, or every channel, new weights from its next record on.

        `weights` is a design's weights.npy, or the array in it. One with a row for each channel
        loads them all. Raises ValueError if the core refuses a load; its old weights stay in use.
        """
        pieces = weights if isinstance(weights, np.ndarray) else np.load(weights)
        if pieces.dtype != np.uint16 or pieces.ndim not in ((1, 2) if channel is None else (1,)):
            raise ValueError("the weights must be the 16-bit words of a weights.npy")
        if channel is not None and not 0 <= channel < 0xFFFF:
            raise ValueError(f"there is no channel {channel}")
        if pieces.ndim == 2:
            for number, row in enumerate(pieces):
                self.load_weights(row, number)
            return
        self._wait_for(lambda: not self.get("loader_busy"), "the last load has not ended")
        accepted = self.get("loads_accepted")
        target = 0xFFFF if channel is None else channel
        self._write_pieces([1 << 16 | target, *pieces.tolist()])
        refused = self.get("loads_refused")  # a load that was cut off has been counted by now
        self._write_pieces([2 << 16 | target])
        self._wait_for(
            lambda: self.get("loads_accepted") != accepted or self.get("loads_refused") != refused,
            "the load has not been taken",
        )
        if self.get("loads_accepted") == accepted:
            raise ValueError(
                "the core refused the weights: they are short, damaged, for another record layout "
                "or for a channel that it lacks"
            )
        if "threshold" in self.REGISTERS:  # a core for one channel has these as registers
            low, high, flat_span, switches = pieces[-16:-12].tolist()
            offset = 32768 * self.REGISTERS["low_code"].signed
            threshold = int(pieces[-6]) | int(pieces[-5]) << 16
            self.set(threshold=threshold, negative=switches & 1, flat_span=flat_span,
                     low_code=low - offset, high_code=high - offset)  # fmt: skip

    def _write_pieces(self, pieces: "list[int]") -> None:
        offset, toggle = self.REGISTERS["weights_word"].offset, self.get("weights_word") & 1 << 18
        for piece in pieces:
            toggle ^= 1 << 18
            self._mmio.write(offset, toggle | piece)

    def _wait_for(self, done: Any, failure: str) -> None:
        # A read takes four clocks or more, and the slowest load about a million.
        if not any(done() for _ in range(1_000_000)):
            raise RuntimeError(f"{failure}: is `results` blocked while it is lossless?")


class ChannelCounters:
    """Reads an array's counters for one channel."""

    get: Any
    set: Any
    _wait_for: Any

    def channel_counters(self, channel: int) -> "dict[str, int]":
        """Its records, the triggers that it missed while busy, and its live frames."""
        if not 0 <= channel < self.get("channels"):
            raise ValueError(f"there is no channel {channel}")
        self.set(counted_channel=channel)
        self._wait_for(lambda: self.get("counters_of") == channel, "the counters do not come")
        return {name: self.get(f"channel_{name}") for name in ("records", "missed", "live_frames")}
