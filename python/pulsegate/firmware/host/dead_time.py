"""What the driver of a triggered core gains. Its text is copied into that driver."""

from typing import Any


class DeadTime:
    def dead_time(self: Any, name: str = "events") -> dict[str, int]:
        """Since reset: the `samples`, those that were `dead`, and events `accepted` and `dropped`.

        The true rate of events is `accepted / (samples - dead)` a sample.
        """

        def wide(register: str) -> int:
            while True:  # the low half may wrap between the reads
                high, low = self.get(f"{register}_high"), self.get(register)
                if self.get(f"{register}_high") == high:
                    return high << 32 | low

        counts = {key: self.get(f"{name}_{key}") for key in ("accepted", "dropped")}
        return counts | {key: wide(f"{name}_{key}") for key in ("dead", "samples")}
