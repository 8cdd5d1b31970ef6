"""The FPGA that a core is built for."""

from pydantic import Field

from pulsegate.files.keys import Section


class Target(Section):
    """The FPGA, and the pace the core must keep on it.

    Parameters
    ----------
    part : str, default "xc7z020clg400-1"
        AMD's name for the part.
    clock_mhz : float, default 100
        The core's clock.
    sample_rate_hz : float, optional
        The samples a second to keep up with. If it is not given, one a clock.
    """

    part: str = Field("xc7z020clg400-1", pattern=r"^[A-Za-z0-9-]+$", description="AMD part name")
    clock_mhz: float = Field(100.0, gt=0, le=1000, description="the core's clock")
    sample_rate_hz: float | None = Field(
        None, ge=1, le=1e11, description="samples a second to keep up with; one a clock if unset"
    )

    @property
    def clocks_per_sample(self) -> float:
        return self.clock_mhz * 1e6 / self.sample_rate_hz if self.sample_rate_hz else 1.0
