// One channel's edge and level triggers. The edge is a fast running average less a slow one.
//
// From rest the edge fires at its level. On an earlier pulse it is far from 0, and fires when it
// has risen by the rebound from its last low. That low leaks upwards faster than a tail recovers.
// This is a part of `trigger`.
#ifndef PG_TES_DETECTOR_HPP
#define PG_TES_DETECTOR_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

struct detector {
  static const int FRACTION = 12, EDGE_FRACTION = 4;
  typedef ap_uint<16 + FRACTION> average_t;
  typedef ap_int<17 + EDGE_FRACTION> edge_t;
  // In a RAM of its own, so that the comparisons are no part of the averages' feedback loops.
  typedef ap_uint<edge_t::width + 2> course_t;
  average_t fast, slow;
  edge_t extreme;  // the edge's top while it is rising, and else its last low
  bool rising, level_armed;

  static detector unpack(average_t fast, average_t slow, course_t course) {
#pragma HLS INLINE
    return {fast, slow, course >> 2, course[1], course[0]};
  }
  course_t course() const {
#pragma HLS INLINE
    return concat(extreme, concat(ap_uint<1>(rising), ap_uint<1>(level_armed)));
  }
  static average_t follow(average_t average, code_t code, ap_uint<4> shift) {
#pragma HLS INLINE
    return known<average_t>(average + ((shl<FRACTION>(code) - average) >> shift));
  }

  // A trigger that has fired is armed again once its signal has fallen by the edge's level.
  // The averages start at a channel's first code.
  void take(code_t code, bool first, const channel_settings& set, bool& edge_fires,
            bool& level_fires) {
#pragma HLS INLINE
    fast = follow(fast, code, first ? ap_uint<4>(0) : set.fast_shift());
    slow = follow(slow, code, first ? ap_uint<4>(0) : set.slow_shift());
    const code_t smooth = code_t(fast >> FRACTION) ^ code_t(set.negative() ? 0xffff : 0);
    const bool high = smooth >= set.level();
    level_fires = set.on_level() && level_armed && high;
    level_armed = smooth + code_t(set.edge_level() >> 4) < set.level() || (level_armed && !high);

    const edge_t edge = (set.negative() ? slow - fast : fast - slow) >> (FRACTION - EDGE_FRACTION);
    const bool steep = edge >= to_signed(set.edge_level());
    const bool rebounds = apart(edge - set.rebound()) >= extreme;
    const bool falls = apart(edge + set.edge_level()) < extreme, lower = edge < extreme;
    edge_fires = set.on_edge() & !rising & (rebounds | (steep & (extreme <= 0)));
    const bool fires = edge_fires | level_fires;
    const edge_t leaked = extreme - (extreme >> set.leak_shift());
    const edge_t held = !rising & (extreme < 0) ? leaked : extreme;
    extreme = (rising ? falls | !lower : fires | lower) ? edge : held;
    rising = rising ? !falls : fires;
  }
};

}  // namespace tes
}  // namespace pg
#endif
