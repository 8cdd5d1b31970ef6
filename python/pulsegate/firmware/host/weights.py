"""What the driver of a core with weights in RAM gains. It is copied, so it may use only NumPy."""

from typing import Any

import numpy as np


class WeightLoading:
    """Loads weights while the core runs."""

    REGISTERS: Any
    _mmio: Any
    get: Any

    def load(self, **changes: int) -> None:
        """As in any core, but not with the weights of another design, which has the same ID."""
        for network in self._networks():
            self._wait_until_idle(network)
            name = f"{network}weights_checksum"
            booted = not self.get(f"{network}loads_accepted")
            if booted and self.get(name) != self.REGISTERS[name].value:
                raise RuntimeError(
                    "the core was built with other weights than this driver: call `load_weights`"
                )
        super().load(**changes)  # type: ignore[misc]

    def load_weights(
        self, weights: Any, channel: "int | None" = None, network: "str | None" = None
    ) -> None:
        """Give one channel, or every channel, new weights from its next item on.

        `weights` is a weights.npy from `pulsegate hls` or `pulsegate weights`, or the array in it.
        One with a row for each channel loads them all. `network` names one of a core's several.
        Raises ValueError if the core refuses a load; its old weights stay in use.
        """
        loads = weights if isinstance(weights, np.ndarray) else np.load(weights)
        if loads.dtype != np.uint16 or loads.ndim not in ((1, 2) if channel is None else (1,)):
            raise ValueError("the weights must be the 16-bit words of a weights.npy")
        if channel is not None and not 0 <= channel < 0xFFFF:
            raise ValueError(f"there is no channel {channel}")
        named = [own for own in self._networks() if network is None or own == f"{network}_"]
        if len(named) != 1:
            raise ValueError(f"name a network: {', '.join(n[:-1] for n in self._networks())}")
        if loads.ndim == 1:
            self._send_load(named[0], loads, 0xFFFF if channel is None else channel)
        for number, row in enumerate(loads if loads.ndim == 2 else ()):
            self._send_load(named[0], row, number)

    def _networks(self) -> "list[str]":
        return [
            name[: -len("weights_word")] for name in self.REGISTERS if name.endswith("weights_word")
        ]

    def _send_load(self, network: str, pieces: Any, bank: int) -> None:
        def counts() -> "list[int]":
            return [self.get(f"{network}loads_{name}") for name in ("accepted", "refused")]

        self._wait_until_idle(network)
        self._write_pieces(network, [1 << 16 | bank, *pieces.tolist()])
        before = counts()  # a load that was cut off has been counted by now
        self._write_pieces(network, [2 << 16 | bank])
        self._wait_for(lambda: counts() != before, "the load has not been taken")
        if counts()[0] == before[0]:
            raise ValueError(
                "the core refused the weights: they are short, damaged, for another core or for a "
                "channel that it lacks"
            )

    def _write_pieces(self, network: str, pieces: "list[int]") -> None:
        name = f"{network}weights_word"
        offset, toggle = self.REGISTERS[name].offset, self.get(name) & 1 << 18
        for piece in pieces:
            toggle ^= 1 << 18
            self._mmio.write(offset, toggle | piece)

    def _wait_until_idle(self, network: str) -> None:
        self._wait_for(lambda: self.get(f"{network}loader_ready"), "the last load has not ended")

    def _wait_for(self, done: Any, failure: str) -> None:
        # A read takes four clocks or more, and the slowest load about a million.
        if not any(done() for _ in range(1_000_000)):
            raise RuntimeError(f"{failure}: is an output blocked, or an item half sent?")
