from pulsegate.tools import nextpnr
from support.cores import tiny_core


def test_rerouting_meets_a_goal_within_reach_and_gives_up_on_one_beyond():
    quick = nextpnr.measure_timing(tiny_core())
    goal = round(0.9 * quick.fmax_mhz)
    careful = nextpnr._reroute(quick.log.parent, 8, goal)
    assert careful.fmax_mhz > 0.98 * goal  # the router's own delays differ a little
    assert careful.resources == quick.resources
    assert nextpnr._reroute(quick.log.parent, 8, 2 * goal) is None
