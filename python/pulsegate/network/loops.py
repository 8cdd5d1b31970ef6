"""The feedback loops of recurrent layers, whose latency sets their pace."""

from dataclasses import dataclass

from .graph import Graph, Stage

_STAGE_CLOCKS = 9  # through a kernel, its FIFO and any fork
_TURNS_A_MATRIX = 3  # of the time that a stage is given: its input, its sums and its output


@dataclass(frozen=True)
class Loop:
    rows: int  # the time steps of an item, times its interleaved channels
    channels: int
    depth: int  # the most stages from the old state to the new
    matrices: int  # of those

    def stage_clocks(self, clocks: float) -> float:
        """What each stage may take for an item, if the whole loop is to take `clocks`."""
        spare = self.channels * clocks - self.rows * self.depth * _STAGE_CLOCKS
        return min(clocks, max(self.rows, spare / (_TURNS_A_MATRIX * self.matrices + 1)))


def loops_of(network: Graph) -> dict[str, Loop]:
    """For each stage that lies between an old state and a new one, by its output's name."""
    loops: dict[str, Loop] = {}
    for layer in dict.fromkeys(stage.layer for stage in network.stages if stage.kernel == "carry"):
        stages = [stage for stage in network.stages if stage.layer == layer]
        paths: dict[str, list[Stage]] = {}
        for stage in stages:
            ways = [paths[tensor.name] for tensor in stage.inputs if tensor.name in paths]
            if stage.kernel == "carry":
                paths[stage.output.name] = [stage]
            elif ways and stage.kernel != "crop":
                paths[stage.output.name] = [*max(ways, key=len), stage]
        carry, *_ = longest = max(paths.values(), key=len)
        matrices = sum(stage.kernel == "matvec" for stage in longest)
        loop = Loop(carry.output.shape[0], carry.constants["FIRST"], len(longest), matrices)
        loops |= dict.fromkeys(paths, loop)
    return loops
